// The memory that pointers may belong to, sorted by address. The caller of each function holds the lock.
#pragma once

#include "abi/check.h"
#include "capture/layout.h"

struct object {
    struct allocation_record record;
    uint64_t reach;                    // the bytes from its start that nothing else can have
    uint64_t padding;                  // of those, the ones that cuwhy asked for
    uint64_t cost;                     // the GPU memory that this takes
    uint64_t copied_begin, copied_end; // under --init: around all that copies and memsets have written
    enum hold {
        HOLD_NONE,
        HOLD_MEMORY,   // freed by the program, but not given back to the driver
        HOLD_ADDRESSES // given back, and its addresses reserved
    } hold;
};

// No two in a set overlap.
struct object_set {
    struct slot {
        uint64_t address;
        struct object *object;
    } * slots;
    size_t count, capacity;
    uint64_t version;         // changes with anything in it
    uint64_t live_size, cost; // sums over those not freed
};

// What the driver gave, live or freed; and the live pieces that PyTorch has cut from that.
extern struct object_set blocks, tensors;

static inline uint64_t object_end(const struct object *object) {
    return object->record.address + object->record.size;
}

// The index of the first that starts above the value.
size_t objects_after(const struct object_set *set, uint64_t value);
// The one within whose reach the value lies, or NULL.
struct object *object_reaching(const struct object_set *set, uint64_t value);
struct object *object_starting(const struct object_set *set, uint64_t address);

// Replaces those that it overlaps.
void objects_add(struct object_set *set, struct object object);
// Removes those that overlap the range.
void objects_remove(struct object_set *set, uint64_t address, uint64_t size);
void objects_mark_freed(struct object_set *set, struct object *object, const struct allocation_record *freed);
void objects_end_context(uint32_t context);

// The search for the object behind a report's bounds.
struct recollection {
    struct check_bounds bounds;
    int64_t address;
    uint64_t pointer; // 0 if it is not known
    uint64_t time;    // of the launch
    struct allocation_record best;
    int score; // 0 while there is none
};

// Considers one object, which is taken to have been in the state that the bounds tell of.
void recollection_consider(struct recollection *search, const struct allocation_record *record);
// Considers those of that time, including the ones removed lately.
void objects_recall(struct recollection *search);
// The tensor or else the buffer that held the address at the launch (now, if that is not known), or zeros.
struct allocation_record objects_recall_at(uint64_t address, const struct launch_record *launch);
