#include "check/kernels.h"

#include "agent/fault.h"
#include "agent/kernels.h"
#include "agent/map.h"
#include "check/choice.h"
#include "check/layer.h"
#include "check/unwritten.h"

#include <stdlib.h>
#include <utlist.h>

struct known_handle {
    struct known_handle *next;
    struct known_kernel kernel;
    bool is_in_coverage;
};

static struct known_handle *handles;
static struct map by_handle;

static struct coverage_record in_graphs[CAPACITY_kernels];
static bool graphs_have_news;
bool graphs_exist;

void known_kernels_forget(void) {
    LOCKED;
    struct known_handle *known, *following;
    LL_FOREACH_SAFE (handles, known, following)
        free(known);
    handles = NULL;
    map_clear(&by_handle);
}

void known_kernel_set(uint64_t handle, struct known_kernel kernel) {
    LOCKED;
    struct known_handle *known = (struct known_handle *)map_get(&by_handle, handle);
    if (!known && (known = calloc(1, sizeof *known))) {
        LL_PREPEND(handles, known);
        map_put(&by_handle, handle, (uintptr_t)known);
    }
    if (known)
        known->kernel = kernel;
}

static struct known_kernel find_in(struct program *program, const char *name) {
    static const enum check_level levels[] = {[PTX_EXACT] = LEVEL_EXACT,
                                              [PTX_PARTIAL] = LEVEL_PARTIAL,
                                              [PTX_UNCHANGED] = LEVEL_COARSE,
                                              [PTX_SKIPPED] = LEVEL_SKIPPED};
    for (const struct ptx_description *unit = NULL;
         program->build && (unit = build_next_unit(program->build, unit));)
        for (const struct ptx_kernel *kernel = ptx_kernels(unit);
             kernel < ptx_kernels(unit) + unit->kernel_count; kernel++)
            if (strcmp(ptx_text(unit, kernel->name), name) == 0)
                return (struct known_kernel){program, unit, kernel->coverage <= PTX_PARTIAL ? kernel : NULL,
                                             ptx_text(unit, kernel->reason), levels[kernel->coverage]};
    return (struct known_kernel){
        program, .reason = program->reason ? program->reason : "its module's PTX does not have it",
        LEVEL_COARSE};
}

// The handles that a graph gives back lead to no module. The added parameter still gives a kernel away.
static struct known_kernel find_anywhere(uint64_t handle, bool is_function, const char *name) {
    size_t count = 0, offset, size, last_size = 0;
    while (driver_call(is_function ? driver.cuFuncGetParamInfo : driver.cuKernelGetParamInfo,
                       WORDS(handle, count, &offset, &size, 0, 0)) == CUDA_SUCCESS)
        count++, last_size = size;
    LOCKED;
    for (struct program *program = programs_first(); program; program = program->next) {
        struct known_kernel found = find_in(program, name);
        if (found.checked && found.checked->parameter_count + 1 == count &&
            found.checked->launch_bytes == last_size)
            return found;
    }
    return (struct known_kernel){.reason = "cuwhy could not tell where its code came from", LEVEL_COARSE};
}

static __attribute__((cold, noinline)) struct known_kernel identify(uint64_t handle) {
    const char *name = NULL;
    uint64_t parent = 0;
    bool is_function = !handle || !ASK(cuKernelGetName, &name, handle);
    if (!handle || (is_function && !ASK(cuFuncGetName, &name, handle)) || !name)
        return (struct known_kernel){.reason = "the driver does not tell its name", LEVEL_COARSE};
    (void)(is_function ? ASK(cuFuncGetModule, &parent, handle) : ASK(cuKernelGetLibrary, &parent, handle));
    struct known_kernel kernel = {0};
    {
        LOCKED;
        if (program_of(parent))
            kernel = find_in(program_of(parent), name);
    }
    if (!kernel.program)
        kernel = find_anywhere(handle, is_function, name);
    if (!kernel.checked && !is_chosen(name))
        kernel.level = LEVEL_SKIPPED;
    known_kernel_set(handle, kernel);
    return kernel;
}

struct known_kernel known_kernel(uint64_t handle) {
    {
        LOCKED;
        const struct known_handle *known = (const struct known_handle *)map_get(&by_handle, handle);
        if (known)
            return known->kernel;
    }
    return identify(handle);
}

// The caller holds the lock.
static void set_in_coverage(uint64_t handle, bool is_in_coverage) {
    struct known_handle *known = (struct known_handle *)map_get(&by_handle, handle);
    if (known)
        known->is_in_coverage = is_in_coverage;
}

static struct coverage_record coverage_of(const struct known_kernel *kernel) {
    const struct ptx_kernel *checked = kernel->checked;
    return (struct coverage_record){
        kernel->level, recorder_string(kernel->reason), checked && checked->checks_races,
        checked && checked->race_reason ? recorder_string(ptx_text(kernel->unit, checked->race_reason)) : 0};
}

// The caller holds the lock.
static void enter(uint32_t row, struct coverage_record record) {
    if (!row)
        note_loss(LOST_KERNELS);
    else if (record.level > recording->coverage[row].level)
        recording->coverage[row] = record;
    if (row >= recording->used.coverage)
        recording->used.coverage = row + 1;
}

struct known_kernel launched_kernel(uint64_t handle, struct coverage_entry *entry) {
    {
        LOCKED;
        const struct known_handle *known = (const struct known_handle *)map_get(&by_handle, handle);
        if (__builtin_expect(known && known->is_in_coverage, true))
            return known->kernel;
    }
    watch_reports();
    struct known_kernel kernel = known_kernel(handle);
    uint32_t row = kernel_of(handle);
    LOCKED;
    set_in_coverage(handle, true);
    *entry = (struct coverage_entry){handle, row, recording->coverage[row]};
    if (handle)
        enter(row, coverage_of(&kernel));
    return kernel;
}

CUresult launch_ended(const struct coverage_entry *entry, CUresult result) {
    // A fatal error may be the kernel's own fault, under CUDA_LAUNCH_BLOCKING.
    if (entry->row && result != CUDA_SUCCESS && !is_fatal(result)) {
        LOCKED;
        set_in_coverage(entry->handle, false);
        recording->coverage[entry->row] = entry->before;
    }
    return result;
}

struct known_kernel graph_kernel(uint64_t handle) {
    watch_reports();
    struct known_kernel kernel = known_kernel(handle);
    uint32_t row = kernel_of(handle);
    LOCKED;
    graphs_exist = true;
    if (handle && kernel.level > in_graphs[row].level) {
        in_graphs[row] = coverage_of(&kernel);
        __atomic_store_n(&graphs_have_news, true, __ATOMIC_RELAXED);
    }
    return kernel;
}

void graph_kernels_launched(void) {
    unwritten_note_unseen();
    graphs_exist = true; // though it may have no kernel
    if (!__atomic_load_n(&graphs_have_news, __ATOMIC_RELAXED))
        return;
    LOCKED;
    graphs_have_news = false;
    for (uint32_t row = 0; row < CAPACITY_kernels; row++)
        if (in_graphs[row].level)
            enter(row, in_graphs[row]);
}

bool checking_hides_parameter(uint64_t handle, size_t index) {
    const struct ptx_kernel *checked = known_kernel(handle).checked;
    return checked && index >= checked->parameter_count;
}

static CUresult get_parameter(struct call *call) {
    return checking_hides_parameter(call->argument[0], call->argument[1]) ? CUDA_ERROR_INVALID_VALUE
                                                                          : pass_down(call);
}

static CUresult count_parameters(struct call *call) {
    CUresult result = pass_down(call);
    size_t *count = ARGUMENT(call, 1, size_t *);
    while (result == CUDA_SUCCESS && *count && checking_hides_parameter(call->argument[0], *count - 1))
        --*count;
    return result;
}

static CUresult get_function(struct call *call) {
    CUresult result = pass_down(call);
    if (result == CUDA_SUCCESS)
        known_kernel_set(*ARGUMENT(call, 0, uint64_t *), known_kernel(call->argument[1]));
    return result;
}

const struct hook handle_hooks[] = {
    {"cuFuncGetParamInfo", 12040, get_parameter},     {"cuKernelGetParamInfo", 12040, get_parameter},
    {"cuFuncGetParamCount", 13020, count_parameters}, {"cuKernelGetParamCount", 13020, count_parameters},
    {"cuKernelGetFunction", 12000, get_function},     {0}};
