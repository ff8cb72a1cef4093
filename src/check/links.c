// A program that links with the driver's linker loads only the cubin. This remembers what went into it.
#include "agent/map.h"
#include "check/compile.h"
#include "check/layer.h"
#include "check/sources.h"
#include "formats/embedded_ptx.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    MOST_REMEMBERED = 64 // a cubin is loaded soon after it is made
};

struct link {
    struct link *prev, *next;
    uint64_t state; // 0 once it is complete
    uint64_t cubin; // a hash
    bool has_other_input;
    struct sources sources;
};

static struct link *links;

// The caller holds the lock.
static struct link *link_of(uint64_t state) {
    struct link *link;
    DL_SEARCH_SCALAR(links, link, state, state);
    return link;
}

static void forget(struct link *link) {
    DL_DELETE(links, link);
    sources_deinit(&link->sources);
    free(link);
}

static CUresult create(struct call *call) {
    CUresult result = pass_down(call);
    struct link *link = result == CUDA_SUCCESS ? calloc(1, sizeof *link) : NULL, *other;
    if (!link)
        return result;
    link->state = *ARGUMENT(call, 3, uint64_t *);
    LOCKED;
    if ((other = link_of(link->state)))
        forget(other);
    DL_APPEND(links, link);
    size_t count;
    DL_COUNT(links, other, count);
    if (count > MOST_REMEMBERED)
        forget(links);
    return result;
}

static bool copy_units(struct sources *to, const struct sources *from) {
    bool are_all_added = true;
    for (size_t i = 0; i < from->count; i++)
        are_all_added &= sources_add_text(to, strdup(from->units[i]), &(struct error){0});
    return are_all_added;
}

// `detail` is set if the input is a file. A library gives only what is called, and then relinking fails.
static CUresult add(struct call *call) {
    CUresult result = pass_down(call);
    CUjitInputType type = ARGUMENT(call, 1, CUjitInputType);
    if (result != CUDA_SUCCESS || type == CU_JIT_INPUT_LIBRARY)
        return result;
    struct sources input = {0};
    struct error error;
    const char *data = ARGUMENT(call, 2, const char *);
    bool is_read = !DETAIL(call) && (type == CU_JIT_INPUT_PTX
                                         ? sources_add_text(&input, strndup(data, call->argument[3]), &error)
                                         : type <= CU_JIT_INPUT_FATBINARY &&
                                               sources_add(&input, data, compile_target(), &error));
    LOCKED;
    struct link *link = link_of(call->argument[0]);
    if (link)
        link->has_other_input |= !is_read || !copy_units(&link->sources, &input);
    sources_deinit(&input);
    return result;
}

// The hash is of what the header spans, since a cubin is loaded without its size.
static CUresult complete(struct call *call) {
    CUresult result = pass_down(call);
    if (result != CUDA_SUCCESS || !call->argument[1])
        return result;
    struct bytes cubin = cubin_in_memory(*ARGUMENT(call, 1, void **));
    LOCKED;
    struct link *link = link_of(call->argument[0]);
    if (link && !link->has_other_input) {
        link->state = 0;
        link->cubin = hash_bytes(0, cubin.data, cubin.size);
    }
    return result;
}

bool sources_add_linked(struct sources *sources, struct bytes cubin) {
    if (!links)
        return false;
    uint64_t hash = hash_bytes(0, cubin.data, cubin.size);
    LOCKED;
    struct link *link;
    DL_SEARCH_SCALAR(links, link, cubin, hash);
    return link && link->sources.count && copy_units(sources, &link->sources);
}

const struct hook link_hooks[] = {
    {"cuLinkCreate", 5050, create},         {"cuLinkAddData", 5050, add, false},
    {"cuLinkAddFile", 5050, add, true},     {"cuLinkCreate_v2", 6050, create},
    {"cuLinkAddData_v2", 6050, add, false}, {"cuLinkAddFile_v2", 6050, add, true},
    {"cuLinkComplete", 5050, complete},     {0}};
