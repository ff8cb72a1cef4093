#include "agent/fences.h"

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/recorder.h"
#include "agent/streams.h"
#include "base/prefix.h"

enum {
    MOST_FENCES = 256
};

// One for each stream that has had a launch.
struct fence {
    uint64_t key; // 0 if the slot is free
    uint32_t context;
    bool is_blocking; // it waits for the legacy stream
    volatile bool is_owed;
    volatile int being_paid;
    CUstream stream;
    CUevent event;
};

static struct fence fences[MOST_FENCES];
static size_t fence_count;
// Held for reading while a fence is put in a stream, which another thread could be about to destroy.
static pthread_rwlock_t streams_stay = PTHREAD_RWLOCK_INITIALIZER;

int what_call_reveals(const char *name) {
    // By prefix: the first that fits.
    static const struct {
        const char *name;
        int reveals;
    } calls[] = {{"cuMemcpyAsync", 3},
                 {"cuMemcpyHtoDAsync", 3},
                 {"cuMemcpyDtoHAsync", 3},
                 {"cuMemcpyDtoDAsync", 3},
                 {"cuMemcpyHtoAAsync", 4},
                 {"cuMemcpyAtoHAsync", 4},
                 {"cuMemcpyPeerAsync", 5},
                 {"cuMemcpy2DAsync", 1},
                 {"cuMemcpy3DAsync", 1},
                 {"cuMemcpy3DPeerAsync", 1},
                 {"cuMemcpyWithAttributesAsync", 4},
                 {"cuMemcpy3DWithAttributesAsync", 2},
                 {"cuMemcpyBatch", REVEALS_ALL},
                 {"cuMemcpy3DBatch", REVEALS_ALL},
                 {"cuMemcpy", REVEALS_DEFAULT_STREAM},
                 {"cuMemsetD8Async", 3},
                 {"cuMemsetD16Async", 3},
                 {"cuMemsetD32Async", 3},
                 {"cuMemsetD2D8Async", 5},
                 {"cuMemsetD2D16Async", 5},
                 {"cuMemsetD2D32Async", 5},
                 {"cuMemset", REVEALS_DEFAULT_STREAM},
                 {"cuStreamSynchronize", 0},
                 {"cuStreamQuery", 0},
                 {"cuStreamAddCallback", 0},
                 {"cuLaunchHostFunc", 0},
                 {"cuStreamWriteValue", 0},
                 {"cuStreamBatchMemOp", 0},
                 {"cuSignalExternalSemaphoresAsync", 3},
                 {"cuEventRecord", 1},
                 // These hold up a stream, and a fence put in the legacy stream later would wait behind them.
                 {"cuStreamWait", 0},
                 {"cuWaitExternalSemaphoresAsync", 3},
                 {"cuMemFreeAsync", REVEALS_NOTHING},
                 {"cuMemFree", REVEALS_ALL},
                 {"cuMemHostUnregister", REVEALS_ALL},
                 {"cuCtxSynchronize", REVEALS_ALL},
                 {"cuCtxRecordEvent", REVEALS_ALL},
                 {"cuGreenCtxRecordEvent", REVEALS_ALL},
                 {"cuStreamDestroy", ENDS_STREAM},
                 {"cuStreamBeginCapture", ENDS_STREAM},
                 {"cuStreamBeginRecapture", ENDS_STREAM},
                 {"cuCtxDestroy", ENDS_CONTEXT},
                 {"cuCtxDetach", ENDS_CONTEXT},
                 {"cuGreenCtxDestroy", ENDS_CONTEXT},
                 {"cuDevicePrimaryCtxRelease", ENDS_CONTEXT},
                 {"cuDevicePrimaryCtxReset", ENDS_CONTEXT}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (starts_with(name, calls[i].name))
            return calls[i].reveals;
    return REVEALS_NOTHING;
}

static bool is_legacy(const struct fence *fence) {
    return fence->stream == CU_STREAM_LEGACY;
}

static bool is_due(const struct fence *fence) {
    return fence->key && (fence->is_owed || fence->being_paid);
}

// A thread that finds another paying pays too, rather than wait for it or go on ahead of its fence.
static __attribute__((noinline)) void pay(const struct call *call, struct fence *fence, uint32_t context) {
    if (!is_due(fence))
        return;
    // The default streams can be named only from their own context and thread. The legacy one waits for all.
    bool is_default = is_legacy(fence) || fence->stream == CU_STREAM_PER_THREAD;
    bool is_anothers =
        is_default && !is_legacy(fence) && fence->key != stream_key(call, (uintptr_t)fence->stream);
    if ((is_default && fence->context != context) || (is_anothers && streams_are_being_captured()))
        return;
    pthread_rwlock_rdlock(&streams_stay);
    __atomic_add_fetch(&fence->being_paid, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(&fence->is_owed, false, __ATOMIC_SEQ_CST);
    if (fence->key)
        (void)ASK(cuEventRecord, fence->event, is_anothers ? CU_STREAM_LEGACY : fence->stream);
    __atomic_sub_fetch(&fence->being_paid, 1, __ATOMIC_SEQ_CST);
    pthread_rwlock_unlock(&streams_stay);
}

static void remove_fence(struct fence *fence) {
    pthread_rwlock_wrlock(&streams_stay);
    CUevent event = fence->key ? fence->event : NULL;
    __atomic_store_n(&fence->key, 0, __ATOMIC_RELEASE);
    pthread_rwlock_unlock(&streams_stay);
    if (event)
        (void)ASK(cuEventDestroy_v2, event);
}

__attribute__((noinline)) void fence_before(const struct call *call) {
    int reveals = call->entry->reveals;
    bool ends = reveals == ENDS_STREAM || reveals == ENDS_CONTEXT, has_debts = ends;
    for (size_t i = 0; i < fence_count; i++)
        has_debts |= is_due(&fences[i]);
    if (!has_debts || stopped_with)
        return;
    uint64_t key = stream_key(call, reveals < REVEALS_NOTHING ? call->argument[reveals]
                                    : reveals == ENDS_STREAM  ? call->argument[0]
                                                              : 0);
    bool is_for_all = reveals == REVEALS_ALL || reveals == ENDS_CONTEXT,
         is_for_legacy = key == (uintptr_t)CU_STREAM_LEGACY;
    bool fences_itself = !is_for_all && records_timed_event(call);
    uint32_t context = context_current();
    for (struct fence *fence = fences; fence < fences + fence_count; fence++) {
        bool is_named = fence->key == key && (!is_legacy(fence) || fence->context == context);
        if (is_named && fences_itself)
            continue; // and stays owed, in case the call fails
        if (is_for_all || is_named || is_legacy(fence) || (is_for_legacy && fence->is_blocking))
            pay(call, fence, context);
        if (fence->key && (reveals == ENDS_CONTEXT || (ends && is_named)))
            remove_fence(fence);
    }
}

static __attribute__((cold, noinline)) struct fence *add_fence(const struct call *call, uint64_t stream,
                                                               uint32_t context) {
    struct fence added = {0, context, .stream = stream_meant(call, stream)};
    unsigned flags = 0;
    if (!ASK(cuStreamGetFlags, added.stream, &flags) || !ASK(cuEventCreate, &added.event, CU_EVENT_DEFAULT))
        return NULL;
    added.is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    static size_t victim;
    while (true) {
        {
            LOCKED;
            struct fence *fence = fences;
            while (fence < fences + fence_count && fence->key)
                fence++;
            if (fence < fences + MOST_FENCES) {
                *fence = added;
                __atomic_store_n(&fence->key, stream_key(call, stream), __ATOMIC_RELEASE);
                fence_count += fence == fences + fence_count;
                return fence;
            }
        }
        struct fence *oldest = &fences[victim++ % MOST_FENCES];
        if (oldest->stream != CU_STREAM_PER_THREAD)
            pay(call, oldest, context);
        remove_fence(oldest);
    }
}

struct fence *fence_prepare(const struct call *call, uint64_t stream, uint32_t context) {
    if (recording->process->dump_state != DUMP_ENABLED)
        return NULL;
    uint64_t key = stream_key(call, stream);
    struct fence *own = NULL, *legacy = NULL;
    for (struct fence *fence = fences; fence < fences + fence_count; fence++) {
        if (fence->key == key && fence->context == context)
            own = fence;
        else if (fence->key == (uintptr_t)CU_STREAM_LEGACY && fence->context == context)
            legacy = fence;
    }
    own = own ? own : add_fence(call, stream, context);
    // Paid later, the legacy stream's fence would wait for this kernel and hold up other streams.
    if (legacy && (!own || own->is_blocking))
        pay(call, legacy, context);
    return own;
}

CUresult fence_owe(const struct call *call, struct fence *fence) {
    fence->is_owed = true;
    if (__builtin_expect(!recording->process->has_blocking_launches, true))
        return CUDA_SUCCESS;
    pay(call, fence, fence->context); // the launch is its own wait
    return driver_call(driver.cuEventSynchronize, WORDS(fence->event, 0, 0, 0, 0, 0, 0));
}
