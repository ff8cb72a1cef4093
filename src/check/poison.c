// A fill must have ended before the program can write the memory, whatever stream it does that in.
#include "abi/unwritten.h"
#include "agent/contexts.h"
#include "agent/streams.h"
#include "agent/tracks.h"
#include "agent/watcher.h"
#include "check/kernels.h"
#include "check/layer.h"
#include "check/transfers.h"
#include "check/unwritten.h"

#include <sched.h>
#include <wchar.h>

// The host fills managed memory, so all of it becomes resident. A larger buffer may be meant to stay sparse.
#define LARGEST_ON_HOST (UINT64_C(4) << 30)
#define TENSOR_PATIENCE 0.05 // seconds

static bool fill_and_wait(uint64_t address, uint64_t size) {
    RELAXED;
    CUstream stream = transfers_stream(context_current());
    return stream && ASK(cuMemsetD32Async, address, POISON, size / 4, stream) &&
           ASK(cuStreamSynchronize, stream);
}

static bool fill_on_host(uint64_t address, uint64_t size) {
    return size <= LARGEST_ON_HOST && wmemset((wchar_t *)address, (wchar_t)POISON, size / 4);
}

// Elsewhere the host must not touch managed memory while any kernel runs.
static bool host_shares_managed_memory(void) {
    int is_shared = false;
    (void)ASK(cuDeviceGetAttribute, &is_shared, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
              recording->contexts[context_current()].ordinal);
    return is_shared;
}

void poison_allocation(const struct call *call, CUstream stream, uint64_t size, uint64_t padding) {
    const char *name = call->entry->name;
    bool is_pinned = strstr(name, "Host"), is_managed = strstr(name, "Managed");
    bool is_on_host = is_pinned || is_managed; // where a byte of the poison would prove nothing
    bool is_mapped = strcmp(name, "cuMemHostAlloc") == 0 && call->argument[2] & CU_MEMHOSTALLOC_DEVICEMAP;
    if ((is_pinned && !is_mapped) || size < (is_on_host ? 4 : 1) || caller_among(call, nvidias_libraries))
        return;
    uint64_t address = *ARGUMENT(call, 0, uint64_t *);
    size = padding >= POISON_RUN ? round_up(size, POISON_RUN) : size;
    bool is_filled =
        stream ? !stream_is_capturing(stream) && ASK(cuMemsetD32Async, address, POISON, size / 4, stream)
        : is_managed ? host_shares_managed_memory() && fill_on_host(address, size)
        : is_pinned  ? fill_on_host(address, size)
                     : fill_and_wait(address, size);
    if (!is_filled)
        note_loss(LOST_POISON);
}

// The stream may be waiting for this very thread, so the wait has an end.
static bool becomes_idle(CUstream stream) {
    static __thread CUstream stuck;
    double deadline = clock_seconds(CLOCK_MONOTONIC) + (stream == stuck ? 0 : TENSOR_PATIENCE);
    CUresult result;
    while ((result = driver_call(driver.cuStreamQuery, WORDS(stream, 0, 0, 0, 0, 0, 0))) ==
               CUDA_ERROR_NOT_READY &&
           clock_seconds(CLOCK_MONOTONIC) < deadline)
        sched_yield();
    stuck = result == CUDA_SUCCESS ? NULL : stream;
    return result == CUDA_SUCCESS;
}

// PyTorch tells of the live tensors of a graph as if they were new, whenever it restores the state of their
// pool.
void poison_tensor(const struct allocation_record *tensor, CUstream stream) {
    if (graphs_exist || streams_are_being_captured() || !thread_self() || recording->process->fatal_error ||
        tensor->context != context_current() || !becomes_idle(stream ?: CU_STREAM_LEGACY) ||
        !fill_and_wait(tensor->address, round_up(tensor->size, POISON_RUN)))
        note_loss(LOST_POISON);
}
