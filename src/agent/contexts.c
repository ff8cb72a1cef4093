#include "agent/contexts.h"

#include "agent/allocations.h"
#include "agent/driver.h"
#include "agent/intercept.h"
#include "agent/kernels.h"
#include "agent/recorder.h"
#include "agent/tracks.h"

static CUcontext handles[CAPACITY_contexts];

uint32_t context_known(CUcontext handle) {
    for (uint32_t index = recording->used.contexts; handle && index--;)
        if (handles[index] == handle)
            return index;
    return 0;
}

static __attribute__((cold, noinline)) uint32_t record_context(CUcontext handle) {
    struct context_record context = {0};
    char name[128] = "", pci[32] = "";
    if (recording->used.contexts == CAPACITY_contexts || !ASK(cuCtxGetDevice, &context.ordinal))
        return 0;
    (void)ASK(cuDeviceGetUuid_v2, context.uuid, context.ordinal);
    (void)ASK(cuDeviceGetName, name, sizeof name - 1, context.ordinal);
    (void)ASK(cuDeviceGetAttribute, &context.reaches_pageable_memory,
              CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, context.ordinal);
    (void)ASK(cuDeviceGetPCIBusId, pci, sizeof pci - 1, context.ordinal);
    int has_watchdog = 0;
    (void)ASK(cuDeviceGetAttribute, &has_watchdog, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, context.ordinal);
    LOCKED;
    context.name = recorder_string(name);
    context.pci = recorder_string(pci);
    uint32_t index = context_known(handle);
    if (!index && (index = RESERVE(contexts, 1))) {
        recording->contexts[index] = context;
        tracks_add_context(index, has_watchdog);
        handles[index] = handle;
    }
    return index;
}

uint32_t context_current(void) {
    CUcontext handle = NULL;
    ((CUresult(*)(CUcontext *))driver.cuCtxGetCurrent)(&handle);
    uint32_t index = context_known(handle);
    return index || !handle ? index : record_context(handle);
}

enum ending_call {
    DESTROY,
    RESET,
    RELEASE
};

// By device. A primary context keeps its handle through a reset.
static CUcontext primary_handles[CAPACITY_contexts];

static CUresult retain_primary(struct call *call) {
    if (stopped_with == CUDA_ERROR_DEVICE_UNAVAILABLE)
        return stopped_with;
    CUresult result = forward(call);
    if (result == CUDA_SUCCESS && ARGUMENT(call, 1, uint32_t) < CAPACITY_contexts)
        primary_handles[ARGUMENT(call, 1, uint32_t)] = *ARGUMENT(call, 0, CUcontext *);
    return result;
}

static CUresult end_context(struct call *call) {
    enum ending_call kind = call->entry->hook->detail;
    if (stopped_with) {    // a real driver lets these succeed after a fault
        if (kind == RESET) // and then makes no new context
            stopped_with = CUDA_ERROR_DEVICE_UNAVAILABLE;
        return CUDA_SUCCESS;
    }
    CUresult result = forward(call);
    kernels_forget_handles();
    if (result != CUDA_SUCCESS || recording->process->fatal_error)
        return result;
    uint32_t index =
        context_known(kind == DESTROY ? ARGUMENT(call, 0, CUcontext)
                                      : primary_handles[ARGUMENT(call, 0, uint32_t) % CAPACITY_contexts]);
    CHECKING(checking_end_context(index, kind == RELEASE));
    if (index && kind != RELEASE) {
        allocations_free_context(call, index);
        tracks_end_context(index);
    }
    if (kind == DESTROY)
        handles[index] = NULL;
    return result;
}

const struct hook context_hooks[] = {{"cuCtxDestroy", 2000, end_context, DESTROY},
                                     {"cuCtxDestroy_v2", 4000, end_context, DESTROY},
                                     {"cuDevicePrimaryCtxRetain", 7000, retain_primary},
                                     {"cuDevicePrimaryCtxReset", 7000, end_context, RESET},
                                     {"cuDevicePrimaryCtxReset_v2", 11000, end_context, RESET},
                                     {"cuDevicePrimaryCtxRelease", 7000, end_context, RELEASE},
                                     {"cuDevicePrimaryCtxRelease_v2", 11000, end_context, RELEASE},
                                     {0}};
