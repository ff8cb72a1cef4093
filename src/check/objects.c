#include "check/objects.h"

#include "agent/recorder.h"

#include <stdlib.h>

enum {
    REMEMBERED = 1 << 15 // more than can be removed between an access and the look at its report
};

struct object_set blocks, tensors;

static struct allocation_record removed[REMEMBERED];
static size_t removed_count;

size_t objects_after(const struct object_set *set, uint64_t value) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->slots[middle].address <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct object *object_reaching(const struct object_set *set, uint64_t value) {
    size_t next = objects_after(set, value);
    struct object *object = next ? set->slots[next - 1].object : NULL;
    return object && value - object->record.address < object->reach ? object : NULL;
}

struct object *object_starting(const struct object_set *set, uint64_t address) {
    struct object *object = object_reaching(set, address);
    return object && object->record.address == address ? object : NULL;
}

void objects_mark_freed(struct object_set *set, struct object *object,
                        const struct allocation_record *freed) {
    if (object->record.freed)
        return;
    set->live_size -= object->record.size;
    set->cost -= object->cost;
    set->version++;
    object->record.freed = freed ? freed->freed : clock_tick();
    object->record.freed_at = freed ? freed->freed_at : (struct site){0};
}

static void discard(struct object_set *set, struct object *object) {
    objects_mark_freed(set, object, NULL);
    removed[removed_count++ % REMEMBERED] = object->record;
    set->version++;
    free(object);
}

void objects_remove(struct object_set *set, uint64_t address, uint64_t size) {
    size_t first = objects_after(set, address) - (object_reaching(set, address) != NULL), last = first;
    for (; last < set->count && set->slots[last].address < address + size; last++)
        discard(set, set->slots[last].object);
    if (last > first)
        memmove(set->slots + first, set->slots + last, (set->count - last) * sizeof *set->slots);
    set->count -= last - first;
}

void objects_add(struct object_set *set, struct object object) {
    objects_remove(set, object.record.address, object.reach);
    if (set->count == set->capacity) {
        struct slot *slots = realloc(set->slots, (2 * set->capacity + 64) * sizeof *slots);
        if (!slots)
            return;
        set->slots = slots;
        set->capacity = 2 * set->capacity + 64;
    }
    struct object *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = object;
    size_t index = objects_after(set, object.record.address);
    memmove(set->slots + index + 1, set->slots + index, (set->count++ - index) * sizeof *set->slots);
    set->slots[index] = (struct slot){object.record.address, copy};
    set->live_size += object.record.size;
    set->cost += object.cost;
    set->version++;
}

static void remove_context(struct object_set *set, uint32_t context) {
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct object *object = set->slots[i].object;
        bool outlives_context = !object->record.freed && (object->record.kind == ALLOCATION_POOLED ||
                                                          object->record.kind == ALLOCATION_MAPPED);
        if (object->record.context == context && !outlives_context)
            discard(set, object);
        else
            set->slots[kept++] = set->slots[i];
    }
    set->count = kept;
}

void objects_end_context(uint32_t context) {
    remove_context(&blocks, context);
    remove_context(&tensors, context);
}

// Bounds may span neighbours. Then the object is the pointer's own, or else the one that the access left.
void recollection_consider(struct recollection *search, const struct allocation_record *record) {
    int64_t begin = (int64_t)record->address, end = begin + (int64_t)record->size;
    struct check_bounds bounds = search->bounds;
    int score = 0;
    if (bounds.begin == bounds.end)
        score = begin == bounds.begin && record->freed >= search->best.freed;
    else if (begin >= bounds.begin && end <= bounds.end)
        score = 4 * (begin == bounds.begin && end == bounds.end) +
                2 * (search->pointer - record->address < record->size) +
                (search->address < bounds.begin ? begin == bounds.begin : end == bounds.end);
    if (score > search->score || (score && bounds.begin == bounds.end)) {
        search->best = *record;
        search->score = score;
    }
}

static void consider_if_timely(struct recollection *search, const struct allocation_record *record) {
    bool was_freed = record->freed && record->freed < search->time;
    if (record->allocated < search->time && was_freed == (search->bounds.begin == search->bounds.end) &&
        !(was_freed && record->kind == ALLOCATION_TENSOR))
        recollection_consider(search, record);
}

void objects_recall(struct recollection *search) {
    for (size_t i = 0; i < tensors.count; i++)
        consider_if_timely(search, &tensors.slots[i].object->record);
    for (size_t i = 0; i < blocks.count; i++)
        consider_if_timely(search, &blocks.slots[i].object->record);
    for (size_t i = 0; i < removed_count && i < REMEMBERED; i++)
        consider_if_timely(search, &removed[i]);
}

static void consider_holder(struct allocation_record *best, const struct allocation_record *record,
                            uint64_t address, uint64_t time) {
    if (address - record->address < record->size && record->allocated < time &&
        (!record->freed || record->freed >= time) && record->allocated > best->allocated)
        *best = *record;
}

struct allocation_record objects_recall_at(uint64_t address, const struct launch_record *launch) {
    uint64_t time = launch->sequence ? launch->began : UINT64_MAX;
    struct allocation_record best = {0};
    const struct object *const present[] = {object_reaching(&blocks, address),
                                            object_reaching(&tensors, address)};
    for (size_t i = 0; i < 2; i++)
        if (present[i])
            consider_holder(&best, &present[i]->record, address, time);
    for (size_t i = 0; i < removed_count && i < REMEMBERED; i++)
        consider_holder(&best, &removed[i], address, time);
    return best;
}
