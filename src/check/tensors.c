#include "check/tensors.h"

#include "agent/python.h"
#include "base/file.h"
#include "base/prefix.h"
#include "check/layer.h"
#include "check/objects.h"
#include "check/unwritten.h"

#include <dlfcn.h>
#include <link.h>

enum {
    ROUNDING = 512,
    MOST_METHODS = 96
};

// The start of PyTorch's TraceEntry, as it has been since 2.2.
struct trace_entry {
    enum {
        ACTION_ALLOCATE,
        ACTION_FREE_REQUESTED,
        ACTION_FREE_COMPLETED
    } action;
    uint64_t address;
    void *context[2], *stream;
    uint64_t size; // as asked for
};

// libstdc++'s std::function, here with nothing to copy or destroy.
struct function {
    void *state[2];
    bool (*manage)(void **to, const void *from, int operation);
    void (*invoke)(const void *state, const struct trace_entry *entry);
};

static bool manage(void **to, const void *from __attribute__((unused)),
                   int operation __attribute__((unused))) {
    *to = NULL;
    return false;
}

// An entry that does not fit its block shows another layout, and is ignored. Returns a new tensor, or zeros.
static struct allocation_record follow(const struct trace_entry *entry) {
    LOCKED;
    if (entry->action == ACTION_FREE_COMPLETED) {
        objects_remove(&tensors, entry->address, 1);
        return (struct allocation_record){0};
    }
    const struct object *block = object_reaching(&blocks, entry->address);
    if (!block || !entry->size || entry->size > object_end(block) - entry->address)
        return (struct allocation_record){0};
    struct allocation_record record = {entry->address,
                                       entry->size,
                                       clock_tick(),
                                       .allocated_at = {0, python_stack()},
                                       .kind = ALLOCATION_TENSOR,
                                       .context = block->record.context};
    objects_add(&tensors, (struct object){record, round_up(entry->size, ROUNDING)});
    recording->check->has_tensors = true;
    return record;
}

// Runs under the allocator's lock.
static void listen_to(const void *state __attribute__((unused)), const struct trace_entry *entry) {
    if (!recording || (entry->action != ACTION_ALLOCATE && entry->action != ACTION_FREE_COMPLETED))
        return;
    struct allocation_record tensor = follow(entry);
    if (tensor.size && recording->check->wants_init)
        poison_tensor(&tensor, entry->stream);
}

// The method is virtual and not exported, and its slot moves between releases. The full symbol table has it.
static uint64_t find_symbol(struct bytes file, const char *part) {
    Elf64_Ehdr header;
    struct bytes table, symbols, names;
    if (file.size < sizeof header)
        return 0;
    memcpy(&header, file.data, sizeof header);
    if (header.e_shoff % 8 || !bytes_slice(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), &table))
        return 0;
    const Elf64_Shdr *sections = (const void *)table.data;
    for (const Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++) {
        if (section->sh_type != SHT_SYMTAB || section->sh_link >= header.e_shnum || section->sh_offset % 8 ||
            !bytes_slice(file, section->sh_offset, section->sh_size, &symbols) ||
            !bytes_slice(file, sections[section->sh_link].sh_offset, sections[section->sh_link].sh_size,
                         &names))
            continue;
        for (size_t i = 0; i < symbols.size / sizeof(Elf64_Sym); i++) {
            const Elf64_Sym *symbol = (const Elf64_Sym *)symbols.data + i;
            const char *name = bytes_string(names, symbol->st_name);
            if (name && starts_with(name, part) && !strchr(name, '.'))
                return symbol->st_value;
        }
    }
    return 0;
}

static void attach(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void **allocator = library ? dlsym(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE") : NULL;
    struct link_map *object;
    struct bytes file;
    if (allocator && *allocator && dlinfo(library, RTLD_DI_LINKMAP, &object) == 0 &&
        file_map(path, &file, &(struct error){0})) {
        uint64_t offset =
            find_symbol(file, "_ZN3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator"
                              "27attachAllocatorTraceTrackerESt8function");
        file_unmap(&file);
        // Only if it is a method of the allocator in use.
        void (*const *methods)(void *self, struct function *tracker) = *(void **)*allocator;
        for (size_t i = 0; offset && i < MOST_METHODS && (i < 2 || methods[i]); i++)
            if ((uintptr_t)methods[i] == object->l_addr + offset) {
                methods[i](*allocator, &(struct function){{0}, manage, listen_to});
                break;
            }
    }
    dlerror();
}

bool tensors_notice(const struct call *call) {
    static const char *const pools[] = {"/libc10_cuda.so", "/cupy/",         "/librmm",
                                        "/xla_cuda",       "/libtensorflow", NULL};
    static bool has_tried;
    uint32_t pool = caller_among(call, pools);
    if (!pool)
        return false;
    const char *path = recording->strings + pool;
    bool is_pytorch = strstr(path, pools[0]);
    if (!is_pytorch || !recording->check->pool)
        recording->check->pool = pool;
    if (is_pytorch && !__atomic_exchange_n(&has_tried, true, __ATOMIC_RELAXED))
        attach(path);
    return is_pytorch;
}
