#include "agent/refusals.h"

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/kernels.h"
#include "agent/launches.h"
#include "agent/recorder.h"
#include "agent/stacks.h"
#include "base/prefix.h"

#include <stdlib.h>

enum {
    LOG_SIZE = 25600 // all that the driver keeps
};

static bool has_prefix(const struct call *call, const char *prefix) {
    return starts_with(call->entry->name, prefix);
}

static bool is_launch(const struct call *call) {
    return has_prefix(call, "cuLaunchKernel") || has_prefix(call, "cuLaunchCooperativeKernel") ||
           has_prefix(call, "cudaLaunchKernel");
}

static enum refusal_kind kind_of(const struct call *call, CUresult result) {
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return REFUSED_CODE;
    if (result == CUDA_ERROR_DEINITIALIZED) // a destructor that ran after the driver's
        return REFUSED_NOTHING;
    if (has_prefix(call, "cuInit"))
        return REFUSED_START;
    if (has_prefix(call, "cuMemAllocHost") || has_prefix(call, "cuMemHostAlloc") ||
        has_prefix(call, "cuMemHostRegister"))
        return result == CUDA_ERROR_OUT_OF_MEMORY || !result ? REFUSED_PINNING : REFUSED_NOTHING;
    if (has_prefix(call, "cuMemAlloc") || has_prefix(call, "cuMemCreate") ||
        result == CUDA_ERROR_OUT_OF_MEMORY)
        return result == CUDA_ERROR_OUT_OF_MEMORY || !result ? REFUSED_ALLOCATION : REFUSED_NOTHING;
    if (is_launch(call))
        return REFUSED_LAUNCH;
    if (has_prefix(call, "cuMemcpy") || has_prefix(call, "cuMemset"))
        return REFUSED_COPY;
    return has_prefix(call, "cuMemFree") ? REFUSED_FREE : REFUSED_NOTHING;
}

static uint64_t size_asked(const struct call *call) {
    if (has_prefix(call, "cuMemAllocPitch"))
        return call->argument[2] * call->argument[3];
    return has_prefix(call, "cuMemAlloc") || has_prefix(call, "cuMemCreate") || has_prefix(call, "cuMemHost")
               ? call->argument[1]
               : 0;
}

// The log ends with the reason, then a line that names the call. Each line starts with fields in brackets.
static uint32_t drivers_reason(const struct call *call) {
    size_t size = LOG_SIZE;
    char *log = calloc(1, size + 1), *lines[2] = {0};
    if (log && ASK(cuLogsDumpToMemory, 0, log, &size, 0))
        for (char *rest = log, *line; (line = strsep(&rest, "\n"));)
            if (*line)
                lines[0] = lines[1], lines[1] = line;
    const char *text = lines[0] && strstr(lines[1], call->entry->name) && !strstr(lines[0], "] Returning ")
                           ? strstr(lines[0], "] ")
                           : NULL;
    uint32_t reason = text ? recorder_string(text + 2) : 0;
    free(log);
    return reason;
}

static uint32_t of_device(CUdevice_attribute attribute, CUdevice device) {
    int value = 0;
    (void)ASK(cuDeviceGetAttribute, &value, attribute, device);
    return value;
}

uint32_t kernel_attribute(CUfunction_attribute attribute, uint64_t handle, CUdevice device) {
    int value = 0;
    (void)(ASK(cuKernelGetAttribute, &value, attribute, handle, device) ||
           ASK(cuFuncGetAttribute, &value, attribute, handle));
    return value;
}

uint32_t resident_blocks(uint64_t handle, const uint32_t block[3], uint32_t shared_size, CUdevice device) {
    int per_processor = 0;
    uint64_t function = handle;
    (void)ASK(cuKernelGetFunction, &function, handle);
    (void)ASK(cuOccupancyMaxActiveBlocksPerMultiprocessor, &per_processor, function,
              block[0] * block[1] * block[2], shared_size);
    return per_processor * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
}

static void describe_launch(const struct call *call, CUdevice device, struct refusal_record *refusal) {
    uint64_t handle = launch_shape(call, refusal->grid, refusal->block, &refusal->shared_size);
    struct limits *limits = &refusal->limits;
    refusal->kernel = kernel_of(handle);
    for (int axis = 0; axis < 3; axis++) {
        limits->block[axis] = of_device(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis, device);
        limits->grid[axis] = of_device(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis, device);
    }
    limits->threads = of_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device);
    limits->registers = of_device(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, device);
    limits->shared = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
    limits->kernel_threads = kernel_attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle, device);
    limits->kernel_registers = kernel_attribute(CU_FUNC_ATTRIBUTE_NUM_REGS, handle, device);
    limits->kernel_static_shared = kernel_attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle, device);
    limits->kernel_dynamic_shared =
        kernel_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, handle, device);
    if (refusal->result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        limits->resident_blocks = resident_blocks(handle, refusal->block, refusal->shared_size, device);
}

static void describe(const struct call *call, struct refusal_record *refusal) {
    refusal->reason = drivers_reason(call);
    // Any current context is not the one that could not be made, and may be another GPU's.
    if (has_prefix(call, "cuCtxCreate") || has_prefix(call, "cuDevicePrimaryCtxRetain"))
        return;
    refusal->context = context_current();
    CUdevice device = (CUdevice)recording->contexts[refusal->context].ordinal;
    if (refusal->context)
        refusal->architecture = 10 * of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) +
                                of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    if (is_launch(call))
        describe_launch(call, device, refusal);
    else if (refusal->kind == REFUSED_COPY)
        describe_copy(call, refusal);
    else if (refusal->kind == REFUSED_FREE)
        refusal->destination = describe_side(SIDE_EITHER, call->argument[0], 0, 0);
    else if (refusal->kind == REFUSED_ALLOCATION || refusal->kind == REFUSED_PINNING)
        refusal->size = size_asked(call);
    else if (has_prefix(call, "cuLibraryGetKernel") && call->argument[2])
        refusal->kernel_name = recorder_string(ARGUMENT(call, 2, const char *));
    if (refusal->kind == REFUSED_ALLOCATION)
        (void)ASK(cuMemGetInfo_v2, &refusal->free_memory, &refusal->total_memory);
    CHECKING(checking_hide_held(&refusal->source); checking_hide_held(&refusal->destination));
}

static bool is_repeat(const struct refusal_record *old, const struct refusal_record *refusal) {
    return old->api == refusal->api && old->result == refusal->result &&
           !memcmp(&old->site, &refusal->site, sizeof old->site);
}

// The row of the same refusal, or else of one that was recovered from, or else a new one; or 0.
static uint32_t find_row(const struct refusal_record *refusal) {
    uint32_t spare = 0;
    for (uint32_t row = 1; row < recording->used.refusals; row++) {
        if (is_repeat(&recording->refusals[row], refusal))
            return row;
        spare = recording->refusals[row].is_recovered ? row : spare;
    }
    return spare ? spare : RESERVE(refusals, 1);
}

__attribute__((cold, noinline)) void refusal_record(const struct call *call, CUresult result) {
    enum refusal_kind kind = kind_of(call, result);
    if (kind == REFUSED_NOTHING || recording->process->fatal_error)
        return;
    struct refusal_record refusal = {.time = clock_tick(),
                                     .count = 1,
                                     .launches_before = recording->process->launch_count,
                                     .kind = kind,
                                     .api = recorder_string(call->entry->name),
                                     .result = result,
                                     .site = site_of(call, 0),
                                     .is_at_exit = recording->process->ending == ENDING_EXIT};
    refusal.first_time = refusal.time;
    // Of repeats the first is kept; but of allocations the last, which is the one that the program gave up
    // on.
    bool is_allocation = kind == REFUSED_ALLOCATION || kind == REFUSED_PINNING;
    {
        LOCKED;
        uint32_t row = call->thread->open_refusal = find_row(&refusal);
        struct refusal_record *old = &recording->refusals[row];
        if (row && is_repeat(old, &refusal) && !old->is_recovered) {
            refusal.count = ++old->count;
            refusal.first_time = old->first_time;
        } else if (row) { // taken now, so that no other thread takes it; with no kind it is not yet evidence
            *old = refusal;
            old->kind = REFUSED_NOTHING;
        }
        if (!row || (refusal.count > 1 && !is_allocation))
            return;
    }
    describe(call, &refusal);
    LOCKED;
    struct refusal_record *row = &recording->refusals[call->thread->open_refusal];
    refusal.count = row->count;
    *row = refusal;
}

void refusal_suspect(const struct call *call, const char *kernel) {
    struct refusal_record refusal = {.time = clock_tick(),
                                     .count = 1,
                                     .launches_before = recording->process->launch_count,
                                     .kind = REFUSED_UNSEEN,
                                     .api = recorder_string(call->entry->name),
                                     .site = site_of(call, 0)};
    LOCKED;
    // Half of the rows are kept for refusals that are certain.
    uint32_t row = recording->used.refusals < CAPACITY_refusals / 2 ? find_row(&refusal) : 0;
    struct refusal_record *old = &recording->refusals[row];
    if (row && is_repeat(old, &refusal)) { // all of a module's kernels are being loaded at once
        old->count++;
    } else if (row) {
        refusal.kernel_name = recorder_string(kernel);
        *old = refusal;
    }
}

// A launch that the runtime refused was recorded from its caller on; one that works has the runtime's frames
// too.
static bool is_same_line(struct site site, const struct refusal_record *refusal) {
    if (site.python)
        return site.python == refusal->site.python;
    const struct frame_record *frames = recording->frames, *refused = &frames[refusal->site.native];
    bool was_by_runtime = strcmp(recording->strings + refusal->api, "cudaLaunchKernel") == 0;
    for (uint32_t frame = site.native; frame && was_by_runtime; frame = frames[frame].caller)
        if (frames[frame].module == refused->module && frames[frame].offset == refused->offset)
            return true;
    return site.native == refusal->site.native;
}

static uint64_t volume(const uint32_t axes[3]) {
    return (uint64_t)axes[0] * axes[1] * axes[2];
}

// The same line asks for less of what was refused; or the same launch comes again, having opted in.
static bool is_launch_mended(const struct call *call, const struct refusal_record *refusal, bool is_retry) {
    uint32_t grid[3], block[3], shared_size;
    if (refusal->kernel != kernel_of(launch_shape(call, grid, block, &shared_size)))
        return false;
    if (shared_size == refusal->shared_size && shared_size > refusal->limits.kernel_dynamic_shared &&
        !memcmp(grid, refusal->grid, sizeof grid) && !memcmp(block, refusal->block, sizeof block))
        return true;
    return is_retry && (shared_size < refusal->shared_size || volume(block) < volume(refusal->block) ||
                        (refusal->result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE &&
                         volume(grid) < volume(refusal->grid)));
}

__attribute__((cold, noinline)) void refusal_follow(const struct call *call) {
    struct refusal_record *refusal = &recording->refusals[call->thread->open_refusal];
    enum refusal_kind kind = kind_of(call, CUDA_SUCCESS);
    if (kind != REFUSED_LAUNCH && kind != refusal->kind)
        return;
    call->thread->open_refusal = 0;
    if (kind != refusal->kind ||
        (kind != REFUSED_LAUNCH && kind != REFUSED_ALLOCATION && kind != REFUSED_PINNING))
        return;
    bool is_retry = is_same_line(site_of(call, 0), refusal);
    refusal->is_recovered = kind == REFUSED_LAUNCH ? is_launch_mended(call, refusal, is_retry) : is_retry;
}
