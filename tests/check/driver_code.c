#include "driver.h"

#include "abi/check.h"
#include "abi/unwritten.h"

#include <elf.h>
#include <stdio.h>

// NOLINTBEGIN(misc-unused-parameters)

enum {
    KERNELS = 3
};

// What this linker makes: an ELF header in front of the PTX that it was given.
struct CUlinkState_st {
    Elf64_Ehdr header;
    char text[1 << 20];
};

struct CUmod_st {
    struct CUfunc_st functions[KERNELS];
};

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state) {
    *state = calloc(1, sizeof **state);
    (*state)->header = (Elf64_Ehdr){ELFMAG "\2", ET_LOPROC, EM_CUDA, .e_shoff = sizeof **state};
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                       unsigned count, CUjit_option *options, void **values) {
    strncat(state->text, data, size);
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size) {
    *cubin = state;
    *size = sizeof *state;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state) {
    free(state);
    return CUDA_SUCCESS;
}

// The added parameter is the only array in a kernel's list.
static size_t added_size(const struct CUlinkState_st *image, const char *name) {
    char head[48];
    snprintf(head, sizeof head, ".entry %s(", name);
    const char *list = strstr(image->header.e_type == ET_LOPROC ? image->text : (const char *)image, head);
    const char *array = list ? strpbrk(list, "[)") : NULL;
    return array && *array == '[' ? strtoul(array + 1, NULL, 10) : 0;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    static const char *const names[] = {"poke", "poke_through", "poke_shared"};
    *module = calloc(1, sizeof **module);
    for (size_t i = 0; i < KERNELS; i++) {
        (*module)->functions[i] = (struct CUfunc_st){"", *module, added_size(image, names[i]),
                                                     strstr(image, "__cuwhy_race") != NULL};
        snprintf((*module)->functions[i].name, sizeof(*module)->functions[i].name, "%s", names[i]);
    }
    return CUDA_SUCCESS;
}

// Only checked code comes this way.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
    const char *newest = getenv("FAKE_PTX_VERSION"), *version = strstr(image, ".version ");
    if (newest && version && strtod(version + strlen(".version "), NULL) > strtod(newest, NULL))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_JIT_SPLIT_COMPILE && getenv("FAKE_TELL_THREADS"))
            printf("threads %zu\n", (size_t)values[i]);
    return getenv("FAKE_REFUSE") ? CUDA_ERROR_INVALID_PTX : cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return cuModuleLoadData(module, &(Elf64_Ehdr){0});
}

CUresult cuModuleUnload(CUmodule module) {
    free(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    for (*function = module->functions; strcmp((*function)->name, name) != 0;)
        ++*function;
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *options, void **values,
                           unsigned count, CUlibraryOption *library_options, void **library_values,
                           unsigned library_count) {
    return cuModuleLoadData((CUmodule *)library, image);
}

CUresult cuLibraryUnload(CUlibrary library) {
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 16 : 1024;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    *value = function->added_size && getenv("FAKE_HUNGRY") ? 512 : 1024;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    static char endless[5 << 20];
    bool is_endless = getenv("FAKE_ENDLESS_NAME") && strcmp(function->name, "poke_through") == 0;
    *name = is_endless ? memset(endless, 'k', sizeof endless - 1) : function->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function) {
    *module = function->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    *offset = 8 * index;
    *size = index < 2 ? 8 : function->added_size;
    return index < 3 && *size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

struct arguments take_arguments(CUfunction function, void **each, void **extra) {
    struct arguments arguments = {0};
    if (!each && *(size_t *)extra[3] != 16 + function->added_size)
        abort();
    if (!each)
        return *(struct arguments *)memcpy(&arguments, extra[1], 16 + function->added_size);
    arguments = (struct arguments){*(uint64_t *)each[0], *(int64_t *)each[1]};
    if (function->added_size)
        memcpy(arguments.added, each[2], function->added_size);
    return arguments;
}

static struct check_bounds look_up(const struct check_table *table, uint64_t value) {
    size_t index = table ? table->count : 0;
    while (index && table->ranges[index - 1].from > value)
        index--;
    return index ? table->ranges[index - 1].bounds : CHECK_UNKNOWN;
}

static bool passes(const struct check_launch *launch, size_t site, struct check_bounds bounds,
                   int64_t address) {
    if (address >= bounds.begin && address + 4 <= bounds.end && address % 4 == 0)
        return true;
    struct check_report *reports = (struct check_report *)launch->reports;
    if (!reports)
        abort();
    if (!reports[site].count++)
        reports[site] = (struct check_report){true, 1, launch->id, address, bounds, {7, 0, 0}, {3, 0, 0}};
    __atomic_store_n(&reports->ready, true, __ATOMIC_RELEASE);
    return false;
}

// Under --init, the load of `poke_through` has these sites after the two of its bounds. The index chooses
// what it reports: one of its first two sites, or a copy to shared memory without and with a use from there,
// or such a copy of a lone word.
static void report_unwritten(const struct check_launch *launch, const struct arguments *arguments) {
    struct check_report *reports = (struct check_report *)launch->reports;
    if (!reports)
        abort();
    struct check_report *own = reports + 4;
    struct check_report report = {
        true,        1, launch->id, (int64_t)arguments->pointer, {UNWRITTEN_USED, 7 | 2 << READER_AXIS_BITS},
        .block = {3}};
    int64_t site = arguments->index < UNWRITTEN_STAGED ? arguments->index : UNWRITTEN_STAGED;
    report.bounds.begin = site == UNWRITTEN_STAGED ? UNWRITTEN_TILED : UNWRITTEN_USED;
    report.bounds.end |=
        site == UNWRITTEN_POSSIBLE || arguments->index == UNWRITTEN_STAGED + 2 ? 0 : READER_IS_CERTAIN;
    own[site] = report;
    report.bounds =
        (struct check_bounds){UNWRITTEN_USED, READER_IS_CERTAIN | READER_IN_SHARED | READER_IS_CARRIED};
    if (arguments->index == UNWRITTEN_STAGED + 1)
        own[UNWRITTEN_CERTAIN] = report;
    __atomic_store_n(&reports->ready, true, __ATOMIC_RELEASE);
}

void run_kernel(CUfunction function, const struct arguments *arguments) {
    const struct check_launch *launch = function->added_size ? (const void *)arguments->added : NULL;
    if (function->checks_races) {
        run_racing_kernel(function, arguments);
        return;
    }
    if (strcmp(function->name, "poke_shared") == 0) {
        if (launch)
            passes(launch, 4, (struct check_bounds){0, 64}, 4 * arguments->index);
        return;
    }
    bool is_direct = strcmp(function->name, "poke") == 0;
    uint64_t base = is_direct ? arguments->pointer : *(uint64_t *)arguments->pointer;
    if (launch && !is_direct && (uint32_t)base == POISON) {
        report_unwritten(launch, arguments);
        return;
    }
    int64_t address = (int64_t)(base + 4 * arguments->index);
    // Sites are numbered through the module, without those of a kernel that was left alone.
    size_t site = is_direct ? 1 : function[-1].added_size ? 3 : 2;
    // The first pointer's room comes after the bounds of all.
    size_t count = (function->added_size - sizeof *launch) / (sizeof *launch->bounds + sizeof(uint32_t));
    uint32_t room = 0;
    if (launch && is_direct)
        memcpy(&room, &launch->bounds[count], sizeof room);
    if (!launch || (arguments->index >= 0 && 4 * arguments->index + 4 <= room) ||
        passes(launch, site, is_direct ? launch->bounds[0] : look_up((const void *)launch->table, base),
               address))
        *(int *)address = 42;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **each, void **extra) {
    if (!grid_x)
        return CUDA_ERROR_INVALID_VALUE;
    struct arguments arguments = take_arguments(function, each, extra);
    run_kernel(function, &arguments);
    return CUDA_SUCCESS;
}
// NOLINTEND(misc-unused-parameters)
