#include "check/programs.h"

#include "agent/map.h"
#include "agent/modules.h"
#include "base/file.h"
#include "check/kernels.h"
#include "check/layer.h"
#include "check/linker.h"
#include "check/objects.h"
#include "check/reports.h"

#include <elf.h>
#include <stdlib.h>
#include <utlist.h>

enum form {
    FROM_FILE = 1,
    IS_LIBRARY = 2,
    HAS_OPTIONS = 4
};

static struct program *programs;
static struct map by_handle, libraries; // the second, from a library's module to the library

struct program *programs_first(void) {
    return programs;
}

struct program *program_of(uint64_t handle) {
    uint64_t library = map_get(&libraries, handle);
    return (struct program *)map_get(&by_handle, library ? library : handle);
}

void program_release(struct program *program) {
    if (--program->references)
        return;
    free(program->build);
    free(program->reason);
    free(program);
}

const char *const nvidias_libraries[] = {
    "/libcublas",   "/libcudnn",    "/libcufft", "/libcurand", "/libcusolver",
    "/libcusparse", "/libcutensor", "/libcudss", "/libcufile", "/libcustatevec",
    "/libcupti",    "/libnccl",     "/libnpp",   "/libnv",     NULL};

// Their licence forbids changing them.
static bool is_nvidias(uint32_t module) {
    const char *file = strrchr(recording->strings + recording->modules[module].path, '/');
    for (const char *const *name = nvidias_libraries; file && *name; name++)
        if (strstr(file, *name))
            return true;
    return false;
}

static bool gpus_differ(void) {
    int count = 0;
    (void)ASK(cuDeviceGetCount, &count);
    while (count-- > 1)
        if (architecture_of(count) != architecture_of(0))
            return true;
    return false;
}

struct jit_options {
    unsigned count;
    const CUjit_option *options;
    void **values;
};

static struct jit_options options_of(const struct call *call) {
    const uint64_t *a = call->argument;
    struct jit_options given =
        DETAIL(call) & IS_LIBRARY    ? (struct jit_options){a[4], (void *)a[2], (void *)a[3]}
        : DETAIL(call) & HAS_OPTIONS ? (struct jit_options){a[2], (void *)a[3], (void *)a[4]}
                                     : (struct jit_options){0};
    return given.options && given.values ? given : (struct jit_options){0};
}

static struct original original_of(const struct call *call, const void *image) {
    struct original original = {image};
    struct jit_options given = options_of(call);
    for (unsigned i = 0; i < given.count; i++)
        if (given.options[i] == CU_JIT_MAX_REGISTERS)
            original.max_registers = (uintptr_t)given.values[i];
    return original;
}

static struct build *build_for(const struct call *call, const void *image, struct error *error) {
    struct placement places[2];
    modules_place((uintptr_t[]){(uintptr_t)image, *call->return_slot}, 2, places);
    struct sources sources = {0};
    struct original original = original_of(call, image);
    struct build *build = NULL;
    if (is_nvidias(places[0].module) || is_nvidias(places[1].module))
        fail(error, "it is NVIDIA's own");
    else if (!driver.cuFuncGetParamInfo)
        fail(error, "the driver is older than CUDA 12.4");
    else if (DETAIL(call) & IS_LIBRARY && gpus_differ())
        fail(error, "the GPUs are of different architectures; CUDA_VISIBLE_DEVICES can leave one");
    else if (sources_add(&sources, image, compile_target(), error))
        build = compile(&sources, &original, error);
    sources_deinit(&sources);
    return build;
}

// With a NUL after it. NULL if it cannot be read.
static void *read_image(const char *path) {
    struct bytes file;
    if (!file_map(path, &file, &(struct error){0}))
        return NULL;
    void *image = file.size ? calloc(1, file.size + sizeof(Elf64_Ehdr)) : NULL;
    if (image)
        memcpy(image, file.data, file.size);
    file_unmap(&file);
    return image;
}

// With none of the program's own options to the compiler, so its logs are left empty.
static CUresult load_checked(const struct call *call, const struct build *build) {
    struct jit_options given = options_of(call);
    for (unsigned i = 0; i < given.count; i++)
        if ((given.options[i] == CU_JIT_INFO_LOG_BUFFER || given.options[i] == CU_JIT_ERROR_LOG_BUFFER) &&
            given.values[i])
            *(char *)given.values[i] = 0;
    const uint64_t *a = call->argument;
    struct load_options *own = load_options();
    uint64_t image = (uintptr_t)build + build->image_at, options = (uintptr_t)own->options,
             values = (uintptr_t)own->values;
    return DETAIL(call) & IS_LIBRARY
               ? driver_call(
                     driver.cuLibraryLoadData,
                     (uint64_t[MOST_ARGUMENTS]){a[0], image, options, values, own->count, a[5], a[6], a[7]})
               : driver_call(driver.cuModuleLoadDataEx, WORDS(a[0], image, own->count, options, values, 0));
}

static struct program *unlist(uint64_t handle) {
    LOCKED;
    struct program *program = (struct program *)map_get(&by_handle, handle);
    if (program) {
        map_put(&by_handle, handle, 0);
        DL_DELETE(programs, program);
    }
    return program;
}

// The caller holds the lock.
static void list(uint64_t handle, struct program *program) {
    DL_PREPEND(programs, program);
    map_put(&by_handle, handle, (uintptr_t)program);
    map_put(&libraries, handle, 0);
}

static void finish(struct program *program) {
    if (!program)
        return;
    known_kernels_forget();
    reports_close(program);
    LOCKED;
    program_release(program);
}

static CUresult load(struct call *call) {
    static const char *const makers_of_starts[] = {"/cuda_utils.", NULL}; // Triton
    struct program *program = call->argument[0] && call->argument[1] ? calloc(1, sizeof *program) : NULL;
    if (!program)
        return pass_down(call);
    void *file = DETAIL(call) & FROM_FILE ? read_image(ARGUMENT(call, 1, const char *)) : NULL;
    const void *image = DETAIL(call) & FROM_FILE ? file : ARGUMENT(call, 1, const void *);
    struct error error = {"its file could not be read"};
    struct build *build = image ? build_for(call, image, &error) : NULL;
    free(file);
    bool is_swapped = build && build->image_size;
    CUresult result = is_swapped ? load_checked(call, build) : pass_down(call);
    if (is_swapped && result != CUDA_SUCCESS) {
        fail(&error, "the driver could not load the rewritten code (error %d)", result);
        free(build);
        build = NULL;
        result = pass_down(call);
    }
    *program = (struct program){.references = 1, build, build ? NULL : strdup(error.message)};
    program->takes_only_starts = build && caller_among(call, makers_of_starts);
    uint64_t handle = result == CUDA_SUCCESS ? *ARGUMENT(call, 0, uint64_t *) : 0;
    finish(unlist(handle)); // one that went with its context
    LOCKED;
    if (handle)
        list(handle, program);
    else
        program_release(program);
    return result;
}

static CUresult get_module(struct call *call) {
    CUresult result = pass_down(call);
    LOCKED;
    if (result == CUDA_SUCCESS)
        map_put(&libraries, *ARGUMENT(call, 0, uint64_t *), call->argument[1]);
    return result;
}

static CUresult unload(struct call *call) {
    // First, since another thread may be given the same handle as soon as the driver has let go of it.
    struct program *program = unlist(call->argument[0]);
    CUresult result = pass_down(call);
    if (result != CUDA_SUCCESS) {
        LOCKED;
        if (program)
            list(call->argument[0], program);
        return result;
    }
    finish(program);
    // Nothing tells which of the variables that the program has looked up were this module's.
    LOCKED;
    for (size_t i = blocks.count; i--;)
        if (blocks.slots[i].object->record.kind == ALLOCATION_VARIABLE)
            objects_remove(&blocks, blocks.slots[i].address, 1);
    return result;
}

const struct hook load_hooks[] = {{"cuModuleLoad", 2000, load, FROM_FILE},
                                  {"cuModuleLoadData", 2000, load},
                                  {"cuModuleLoadDataEx", 2010, load, HAS_OPTIONS},
                                  {"cuModuleLoadFatBinary", 2000, load},
                                  {"cuLibraryLoadData", 12000, load, IS_LIBRARY},
                                  {"cuLibraryLoadFromFile", 12000, load, IS_LIBRARY | FROM_FILE},
                                  {"cuLibraryGetModule", 12000, get_module},
                                  {"cuModuleUnload", 2000, unload},
                                  {"cuLibraryUnload", 12000, unload},
                                  {0}};
