#include "check/canaries.h"

#include "agent/contexts.h"
#include "agent/map.h"
#include "agent/watcher.h"
#include "check/layer.h"
#include "check/objects.h"
#include "check/reports.h"
#include "check/transfers.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    CANARY_SIZE = 256,
    PATTERN = 0xa5,
    REST_FACTOR = 100 // the time between two rounds, over that of one
};

struct canary {
    struct canary *prev, *next;
    struct allocation_record allocation;
    uint64_t address, size;
    // The last launch that was given the buffer since the pattern was known to be whole, if there is one.
    struct launch_record suspect;
    uint32_t argument;
    bool is_due, has_other_suspects;
};

static struct canary *canaries;
static struct map by_allocation;
static bool any_is_due;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool paint(const struct canary *canary, uint32_t context) {
    uint8_t pattern[CANARY_SIZE];
    memset(pattern, PATTERN, sizeof pattern);
    return transfer_to_device(context, canary->address, pattern, canary->size);
}

// Managed and stream-ordered memory may not be there yet, or not for the GPU alone.
static bool find_place(uint64_t value, struct canary *canary) {
    const struct object *object = object_reaching(&blocks, value);
    if (!object || object->record.kind != ALLOCATION_DEVICE ||
        (object->record.freed ? object->hold != HOLD_MEMORY : !object->padding))
        return false;
    uint64_t from_start = object->record.freed ? value - object->record.address : object->record.size;
    canary->allocation = object->record;
    canary->address = object->record.address + from_start;
    canary->size = object->record.size + object->padding - from_start;
    canary->size = canary->size < CANARY_SIZE ? canary->size : CANARY_SIZE;
    return from_start < object->record.size + object->padding;
}

static struct canary *canary_for(const struct canary *place, uint32_t context) {
    struct canary *canary = (struct canary *)map_get(&by_allocation, place->allocation.address);
    if (canary || place->allocation.context != context || !paint(place, context) ||
        !(canary = malloc(sizeof *canary)))
        return canary;
    *canary = (struct canary){.allocation = place->allocation, place->address, place->size};
    map_put(&by_allocation, canary->allocation.address, (uintptr_t)canary);
    DL_APPEND(canaries, canary);
    return canary;
}

// The offset of the next argument from `offset` on that can have a canary, or the size of all.
static uint32_t next_place(const uint8_t *arguments, uint32_t size, uint32_t offset, struct canary *place) {
    LOCKED;
    uint64_t lowest = blocks.count ? blocks.slots[0].address : 0, value;
    uint64_t span = blocks.count ? object_end(blocks.slots[blocks.count - 1].object) + 1 - lowest : 0;
    for (; offset + sizeof value <= size; offset += sizeof value) {
        memcpy(&value, arguments + offset, sizeof value);
        if (value - lowest < span && value >= CHECK_NULL_END && find_place(value, place))
            return offset;
    }
    return size;
}

void canaries_watch(const struct launch_record *launch, const uint8_t *arguments) {
    if (is_slicing)
        return;
    struct canary place, *canary;
    uint32_t size = launch->arguments_size;
    for (uint32_t offset = 0; (offset = next_place(arguments, size, offset, &place)) < size;
         offset += sizeof(uint64_t)) {
        pthread_mutex_lock(&lock);
        if ((canary = canary_for(&place, launch->context))) {
            canary->has_other_suspects |= canary->suspect.kernel && canary->suspect.kernel != launch->kernel;
            canary->suspect = *launch;
            canary->argument = offset + 1;
            canary->is_due = any_is_due = true;
        }
        pthread_mutex_unlock(&lock);
    }
}

static void report(const struct canary *canary, size_t first) {
    const struct allocation_record *allocation = &canary->allocation;
    reports_add_guard((struct violation_record){
        canary->suspect, *allocation, (int64_t)(canary->address + first), (int64_t)allocation->address,
        (int64_t)(allocation->address + allocation->size), 1,
        VIOLATION_IN_GUARD | (canary->has_other_suspects ? VIOLATION_ONE_OF_SEVERAL : 0),
        allocation->freed ? OWNER_FREED : OWNER_LIVE, .argument = canary->argument});
}

// The caller holds `lock`.
static void verify(struct canary *canary, uint32_t context) {
    struct launch_record suspect = canary->suspect;
    suspect.submitted = suspect.sequence ? suspect.began : 0;
    bool is_finished = launch_is_finished(&suspect, recording->streams, CAPACITY_streams);
    uint8_t found[CANARY_SIZE];
    if (canary->allocation.context != context ||
        !transfer_to_host(context, found, canary->address, canary->size))
        return;
    size_t first = 0;
    while (first < canary->size && found[first] == PATTERN)
        first++;
    if (first < canary->size) {
        report(canary, first);
        paint(canary, context);
    }
    if (is_finished) {
        canary->suspect = (struct launch_record){0};
        canary->is_due = canary->has_other_suspects = false;
        canary->argument = 0;
    }
}

static void verify_many(bool only_due) {
    uint32_t context = context_current();
    struct canary *canary;
    any_is_due = false;
    DL_FOREACH (canaries, canary) {
        if (canary->is_due || !only_due)
            verify(canary, context);
        any_is_due |= canary->is_due;
    }
}

void canaries_verify_due(void) {
    static double rested_at;
    if (!any_is_due || clock_seconds(CLOCK_MONOTONIC) < rested_at || pthread_mutex_trylock(&lock) != 0)
        return;
    double began = clock_seconds(CLOCK_MONOTONIC);
    verify_many(true);
    rested_at = began + (clock_seconds(CLOCK_MONOTONIC) - began) * REST_FACTOR;
    pthread_mutex_unlock(&lock);
}

void canaries_verify_all(void) {
    pthread_mutex_lock(&lock);
    if (canaries)
        verify_many(false);
    pthread_mutex_unlock(&lock);
}

static void forget(struct canary *canary) {
    map_put(&by_allocation, canary->allocation.address, 0);
    DL_DELETE(canaries, canary);
    free(canary);
}

void canaries_release(uint64_t address) {
    pthread_mutex_lock(&lock);
    struct canary *canary = (struct canary *)map_get(&by_allocation, address);
    if (canary) {
        verify(canary, context_current());
        forget(canary);
    }
    pthread_mutex_unlock(&lock);
}

void canaries_end_context(uint32_t context) {
    struct canary *canary, *following;
    pthread_mutex_lock(&lock);
    DL_FOREACH_SAFE (canaries, canary, following)
        if (canary->allocation.context == context)
            forget(canary);
    pthread_mutex_unlock(&lock);
}
