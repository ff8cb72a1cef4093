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

// What the host fills becomes resident there, though the program may have meant it for the GPU alone.
#define MOST_MANAGED (UINT64_C(4) << 30)
#define TENSOR_PATIENCE 0.05 // seconds

enum {
    STUCK_SLOTS = 61
};

static bool fill_and_wait(uint64_t address, uint64_t size) {
    return transfer_fill(context_current(), address, POISON, size);
}

static bool fill_on_host(uint64_t address, uint64_t size) {
    return wmemset((wchar_t *)address, (wchar_t)POISON, size / 4);
}

static bool take_room_on_host(uint64_t size) {
    static uint64_t taken; // frees are noticed only when it seems to be full
    if (size > MOST_MANAGED)
        return false;
    LOCKED;
    if (taken + size > MOST_MANAGED) {
        taken = 0;
        for (size_t i = 0; i < blocks.count; i++) {
            const struct allocation_record *other = &blocks.slots[i].object->record;
            if (other->kind == ALLOCATION_MANAGED && !other->freed && other->size <= MOST_MANAGED)
                taken += other->size;
        }
    }
    taken += size;
    return taken <= MOST_MANAGED;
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
        : is_managed ? host_shares_managed_memory() && take_room_on_host(size) && fill_on_host(address, size)
        : is_pinned  ? fill_on_host(address, size)
                     : fill_and_wait(address, size);
    if (!is_filled)
        note_loss(LOST_POISON);
}

// The stream may be waiting for this very thread, so the wait has an end, and is not repeated until the
// stream has been seen idle.
static bool becomes_idle(CUstream stream) {
    static CUstream stuck_streams[STUCK_SLOTS];
    CUstream *slot = &stuck_streams[((uintptr_t)stream + context_current()) % STUCK_SLOTS];
    bool is_stuck = __atomic_load_n(slot, __ATOMIC_RELAXED) == stream;
    double deadline = clock_seconds(CLOCK_MONOTONIC) + (is_stuck ? 0 : TENSOR_PATIENCE);
    CUresult result;
    while ((result = driver_call(driver.cuStreamQuery, WORDS(stream, 0, 0, 0, 0, 0, 0))) ==
               CUDA_ERROR_NOT_READY &&
           clock_seconds(CLOCK_MONOTONIC) < deadline)
        sched_yield();
    if (is_stuck || result != CUDA_SUCCESS)
        __atomic_store_n(slot, result == CUDA_SUCCESS ? NULL : stream, __ATOMIC_RELAXED);
    return result == CUDA_SUCCESS;
}

// The fill cannot simply be queued in the tensor's stream: a program that knows that stream to be idle may
// write the tensor in another at once, and the fill would race with that.
//
// PyTorch tells of the live tensors of a graph as if they were new, whenever it restores the state of their
// pool.
void poison_tensor(const struct allocation_record *tensor, CUstream stream) {
    if (graphs_exist || streams_are_being_captured() || !thread_self() || recording->process->fatal_error ||
        tensor->context != context_current() || !becomes_idle(stream ?: CU_STREAM_LEGACY) ||
        !fill_and_wait(tensor->address, round_up(tensor->size, POISON_RUN)))
        note_loss(LOST_POISON);
}
