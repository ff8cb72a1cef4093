#include "check/quarantine.h"

#include "agent/contexts.h"
#include "agent/streams.h"
#include "check/canaries.h"
#include "check/layer.h"
#include "check/objects.h"
#include "check/transfers.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    MIB = 1 << 20,
    GRANULE = 2 * MIB,
    MOST_HELD = 4096
};

struct held {
    uint64_t address, size;
    uint32_t context;
    bool is_pinned;
    CUevent event; // of a stream-ordered free
    struct held *prev, *next;
};

struct queue {
    uint64_t limit;
    bool (*release)(const struct held *item); // false if it cannot yet
    struct held *oldest;
    uint64_t size, count;
};

static bool release_memory(const struct held *item) {
    canaries_release(item->address);
    (void)(item->is_pinned ? ASK(cuMemFreeHost, item->address) : ASK(cuMemFree_v2, item->address));
    return true;
}

static bool release_pooled(const struct held *item) {
    CUstream stream = item->context == context_current() ? transfers_stream(item->context) : NULL;
    if (!stream || !ASK(cuEventQuery, item->event))
        return false;
    (void)ASK(cuMemFreeAsync, item->address, stream);
    (void)ASK(cuEventDestroy_v2, item->event);
    return true;
}

static bool release_addresses(const struct held *item) {
    (void)ASK(cuMemAddressFree, item->address, item->size);
    return true;
}

static struct queue memory = {64 * MIB, release_memory}, pooled = {40 * MIB, release_pooled},
                    addresses = {UINT64_C(1) << 41, release_addresses};

static void set_hold(uint64_t address, enum hold hold) {
    LOCKED;
    struct object *object = object_starting(&blocks, address);
    if (object)
        object->hold = hold;
    blocks.version++;
}

void checking_hide_held(struct side *side) {
    LOCKED;
    const struct object *object = object_reaching(&blocks, side->address);
    if (object && object->hold)
        side->is_readable = side->is_known_to_driver = false;
}

// Releases the oldest until `size` more bytes fit. No lock is held meanwhile, since a free waits for the GPU.
static bool make_room(struct queue *queue, uint64_t size) {
    while (true) {
        struct held *item;
        {
            LOCKED;
            if (!(item = queue->oldest) || (queue->size + size <= queue->limit && queue->count < MOST_HELD))
                return true;
            DL_DELETE(queue->oldest, item);
            queue->size -= item->size;
            queue->count--;
            set_hold(item->address, HOLD_NONE);
        }
        if (queue->release(item)) {
            free(item);
            continue;
        }
        LOCKED;
        DL_PREPEND(queue->oldest, item);
        queue->size += item->size;
        queue->count++;
        set_hold(item->address, HOLD_MEMORY);
        return false;
    }
}

static bool hold(struct queue *queue, struct held given) {
    struct held *item = malloc(sizeof *item);
    if (!item)
        return false;
    *item = given;
    LOCKED;
    DL_APPEND(queue->oldest, item);
    queue->size += item->size;
    queue->count++;
    set_hold(item->address, queue == &addresses ? HOLD_ADDRESSES : HOLD_MEMORY);
    return true;
}

// All zeros if there is none.
static struct object object_freed_by(const struct call *call) {
    LOCKED;
    const struct object *object = object_starting(&blocks, call->argument[0]);
    return object && (!object->record.freed || object->hold) ? *object : (struct object){0};
}

// Large buffers have granules of their own. Those are given back, and only the addresses are kept.
static CUresult free_and_reserve(const struct call *call, const struct object *object) {
    struct held item = {object->record.address, round_up(object->reach, GRANULE)};
    uint64_t reserved = 0;
    CUresult result = pass_down(call);
    if (result != CUDA_SUCCESS || item.address % GRANULE || !make_room(&addresses, item.size) ||
        !ASK(cuMemAddressReserve, &reserved, item.size, 0, item.address, 0))
        return result;
    if (reserved != item.address || !hold(&addresses, item))
        (void)ASK(cuMemAddressFree, reserved, item.size);
    return result;
}

// By context: the launches that were submitted up to this tick had ended at a free.
static uint64_t drained_until[CAPACITY_contexts];

static bool drain(uint32_t context) {
    uint64_t began = clock_tick();
    if (context != context_current() || streams_are_being_captured() || !ASK(cuCtxSynchronize, 0))
        return false;
    __atomic_store_n(&drained_until[context], began, __ATOMIC_RELAXED);
    return true;
}

// `detail` is set if the call frees page-locked host memory.
CUresult quarantine_free(struct call *call) {
    struct object object = object_freed_by(call);
    if (object.hold)
        return CUDA_ERROR_INVALID_VALUE;
    uint32_t kind = object.record.kind;
    bool is_on_device = kind == ALLOCATION_DEVICE || kind == ALLOCATION_MANAGED;
    if (DETAIL(call) ? kind != ALLOCATION_PINNED : !is_on_device && kind != ALLOCATION_POOLED)
        return pass_down(call);
    // A free waits for the GPU, and programs rely on that.
    bool has_waited = drain(object.record.context);
    canaries_release(object.record.address);
    struct held item = {object.record.address,
                        object.reach > GRANULE / 2 ? round_up(object.reach, GRANULE) : object.reach,
                        object.record.context, DETAIL(call)};
    if (has_waited && item.size <= memory.limit / 2 && make_room(&memory, item.size) && hold(&memory, item))
        return CUDA_SUCCESS;
    return object.reach <= GRANULE / 2 || !is_on_device ? pass_down(call) : free_and_reserve(call, &object);
}

CUresult quarantine_free_in_stream(struct call *call) {
    struct object object = object_freed_by(call);
    if (object.hold)
        return CUDA_ERROR_INVALID_VALUE;
    canaries_release(object.record.address);
    struct held item = {object.record.address, object.reach, object.record.context};
    if (object.record.kind != ALLOCATION_POOLED || item.size > pooled.limit / 2 ||
        streams_are_being_captured() || item.context != context_current() || !make_room(&pooled, item.size) ||
        !ASK(cuEventCreate, &item.event, CU_EVENT_DISABLE_TIMING))
        return pass_down(call);
    if (ASK(cuEventRecord, item.event, stream_meant(call, call->argument[1])) && hold(&pooled, item))
        return CUDA_SUCCESS;
    (void)ASK(cuEventDestroy_v2, item.event);
    return pass_down(call);
}

static bool kernels_may_be_running(void) {
    for (const struct launch_record *launch = recording->launches;
         launch < recording->launches + CAPACITY_launches && launch->began; launch++)
        if (!launch->result && (!launch->submitted || launch->submitted > drained_until[launch->context]) &&
            !launch_is_finished(launch, recording->streams, CAPACITY_streams))
            return true;
    return false;
}

bool quarantine_empty(bool may_wait) {
    uint64_t before = memory.count + pooled.count;
    if (!before || streams_are_being_captured())
        return false;
    if (memory.count && (may_wait || !kernels_may_be_running()))
        make_room(&memory, memory.limit + 1);
    uint64_t pooled_before = pooled.count;
    make_room(&pooled, pooled.limit + 1);
    if (pooled.count < pooled_before)
        (void)ASK(cuStreamSynchronize, transfers_stream(context_current()));
    return memory.count + pooled.count < before;
}

// Stream-ordered memory outlives its context, whose work has all ended.
void quarantine_end_context(uint32_t context) {
    struct held *ended = NULL, *item, *following;
    struct queue *const queues[] = {&memory, &pooled};
    for (size_t i = 0; i < 2; i++) {
        LOCKED;
        DL_FOREACH_SAFE (queues[i]->oldest, item, following)
            if (item->context == context) {
                DL_DELETE(queues[i]->oldest, item);
                queues[i]->size -= item->size;
                queues[i]->count--;
                LL_PREPEND(ended, item);
            }
    }
    LL_FOREACH_SAFE (ended, item, following) {
        if (item->event)
            (void)ASK(cuMemFree_v2, item->address);
        free(item);
    }
}
