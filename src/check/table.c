#include "check/table.h"

#include "agent/streams.h"
#include "agent/tracks.h"
#include "agent/watcher.h"
#include "check/bounds.h"
#include "check/layer.h"
#include "check/transfers.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    ARENA_SIZE = 16 << 20,
    EDGES_PER_OBJECT = 7,
    PATIENCE = 2, // seconds, with another thread
    GPU_PATIENCE = 5
};

static struct arena {
    uint64_t address, used;
    uint64_t version; // of the blocks, plus one
    struct table current;
    CUevent backlog; // the work that outlasted the last wait, if any did
} arenas[CAPACITY_contexts];

// Held for reading from choosing a table until its launch is queued; for writing, to reuse an arena.
static pthread_rwlock_t in_use = PTHREAD_RWLOCK_INITIALIZER;
static __thread bool is_using;
static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;

static int ascending(const void *left, const void *right) {
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

// The values at which the bounds may change. The caller holds the lock.
static size_t list_edges(uint64_t *edges) {
    size_t count = 0;
    edges[count++] = 0;
    edges[count++] = NULL_PAGES;
    edges[count++] = CHECK_NULL_END;
    for (size_t i = 0; i < blocks.count; i++) {
        const struct object *object = blocks.slots[i].object;
        uint64_t start = object->record.address, end = object_end(object);
        const uint64_t own[EDGES_PER_OBJECT] = {
            start - LARGEST_BIAS, start - NEAR, start, start + 1, end, end + 1, start + object->reach};
        memcpy(edges + count, own, sizeof own);
        count += EDGES_PER_OBJECT;
    }
    qsort(edges, count, sizeof *edges, ascending);
    return count;
}

static struct check_table *build(uint32_t context, uint64_t *version) {
    LOCKED;
    *version = blocks.version + 1;
    size_t most = 3 + blocks.count * EDGES_PER_OBJECT;
    uint64_t *edges = malloc(most * sizeof *edges);
    struct check_table *table =
        edges ? aligned_alloc(sizeof *table, sizeof *table + most * sizeof *table->ranges) : NULL;
    size_t count = table ? list_edges(edges) : 0;
    if (table)
        memset(table, 0, sizeof *table);
    for (size_t i = 0; i < count; i++) {
        struct check_bounds bounds = bounds_in_table(edges[i], context);
        if (!table->count || memcmp(&bounds, &table->ranges[table->count - 1].bounds, sizeof bounds) != 0)
            table->ranges[table->count++] = (struct check_range){bounds, edges[i]};
    }
    free(edges);
    return table;
}

// False if the arena is too full.
static bool refresh(struct arena *arena, uint32_t context) {
    static uint64_t serial;
    arena->current = (struct table){0};
    if (arena->backlog)
        return false;
    if (!arena->address) {
        RELAXED;
        if (!ASK(cuMemAlloc_v2, &arena->address, ARENA_SIZE))
            arena->address = 0;
    }
    uint64_t version;
    struct check_table *table = build(context, &version);
    size_t size = table ? sizeof *table + table->count * sizeof *table->ranges : 0;
    bool is_possible = table && arena->address && size <= ARENA_SIZE, fits = size <= ARENA_SIZE - arena->used;
    if (is_possible && fits && transfer_to_device(context, arena->address + arena->used, table, size)) {
        arena->current = (struct table){arena->address + arena->used, ++serial};
        arena->used += round_up(size, 256);
    }
    free(table);
    if (is_possible && !fits)
        return false;
    arena->version = version;
    return true;
}

static bool is_pending(CUevent event) {
    return driver_call(driver.cuEventQuery, WORDS(event, 0, 0, 0, 0, 0)) == CUDA_ERROR_NOT_READY;
}

// A kernel may be waiting for this very thread, so the wait has an end. True too if the driver cannot tell.
static bool work_ends_soon(struct arena *arena) {
    if (arena->backlog && is_pending(arena->backlog))
        return false;
    CUcontext context;
    CUevent event = arena->backlog;
    if (!event && !ASK(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING))
        return true;
    bool is_busy = ASK(cuCtxGetCurrent, &context) && ASK(cuCtxRecordEvent, context, event);
    double limit = clock_seconds(CLOCK_MONOTONIC) + GPU_PATIENCE;
    while ((is_busy = is_busy && is_pending(event)) && clock_seconds(CLOCK_MONOTONIC) < limit)
        usleep(100);
    if (!is_busy)
        (void)ASK(cuEventDestroy_v2, event);
    arena->backlog = is_busy ? event : NULL;
    return !is_busy;
}

bool table_when_idle(uint32_t context, void (*action)(uint32_t context)) {
    pthread_rwlock_wrlock(&in_use);
    bool is_idle =
        !streams_are_being_captured() && work_ends_soon(&arenas[context]) && ASK(cuCtxSynchronize, 0);
    if (is_idle)
        action(context);
    pthread_rwlock_unlock(&in_use);
    return is_idle;
}

static void recycle(uint32_t context) {
    arenas[context] = (struct arena){arenas[context].address};
}

// A thread that recycles waits for the GPU, and the GPU may be waiting for the launch that this one is
// making.
static bool begin_use(void) {
    if (pthread_rwlock_tryrdlock(&in_use) == 0)
        return true;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += PATIENCE;
    return pthread_rwlock_timedrdlock(&in_use, &limit) == 0;
}

struct table table_acquire(uint32_t context) {
    struct arena *arena = &arenas[context];
    for (bool may_recycle = true;;) {
        is_using = begin_use();
        if (!is_using)
            return (struct table){0};
        pthread_mutex_lock(&building);
        bool is_settled = !context ||
                          arena->version == __atomic_load_n(&blocks.version, __ATOMIC_RELAXED) + 1 ||
                          refresh(arena, context);
        struct table table = arena->current;
        pthread_mutex_unlock(&building);
        if (is_settled || !may_recycle)
            return table;
        pthread_rwlock_unlock(&in_use);
        may_recycle = table_when_idle(context, recycle);
    }
}

bool table_is_acquired(void) {
    return is_using;
}

void table_release(void) {
    if (is_using)
        pthread_rwlock_unlock(&in_use);
}

void table_end_context(uint32_t context) {
    pthread_mutex_lock(&building);
    arenas[context] = (struct arena){0};
    pthread_mutex_unlock(&building);
}
