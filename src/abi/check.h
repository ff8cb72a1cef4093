// What rewritten kernels and the host hand each other. Device addresses are plain integers.
//
// Device code has no policy: it finds which pointer an address came from, and tests the access against
// the bounds that the host gave for that pointer's value. Who owns a pointer in a gap is the host's choice.
#pragma once

#include <stdint.h>

// An access passes if begin <= address and address + size <= end, compared as signed numbers. For a value
//   in a live object      that object
//   in a gap              its neighbour; if it may belong to both, from one's begin to the other's end
//   in a freed object     begin == end == the object's start, so that nothing passes; likewise (with any
//                         begin) for host memory that the GPU cannot reach
//   below CHECK_NULL_END  CHECK_NULL, always: such a value may well be an index
//   anywhere else         CHECK_UNKNOWN
// Code cannot always tell which term of a sum is the pointer. Then the terms with an end below CHECK_NO_END
// decide; if there are several, the access may lie anywhere from the lowest begin to the highest end. But
// several may cancel, so where a term is subtracted, a positive one with CHECK_UNKNOWN outweighs them.
struct check_bounds {
    int64_t begin, end;
};

#define CHECK_NULL_END (INT64_C(1) << 32)
#define CHECK_NO_END (INT64_C(1) << 62)
#define CHECK_NULL ((struct check_bounds){CHECK_NULL_END, CHECK_NO_END})
#define CHECK_UNKNOWN ((struct check_bounds){0, CHECK_NO_END})

// The table, in device memory, gives bounds to pointers that were loaded from memory or passed to a device
// function. It divides the whole address space: a value gets the bounds of the last range whose `from` is
// not above it (unsigned). Ranges are sorted, the first has `from` 0, and there is at least one. A table
// must not change while a launch that was given it may run.
struct check_range {
    struct check_bounds bounds;
    uint64_t from, unused;
};

struct check_table {
    uint32_t count, unused[7];
    struct check_range ranges[];
} __attribute__((aligned(32)));

// The one parameter that is appended to every rewritten kernel.
struct check_launch {
    uint64_t reports; // the module's `struct check_report[]`, indexed by site, as the device sees it
    uint64_t table;   // a `struct check_table`; with 0, every pointer that needs it is CHECK_UNKNOWN
    uint64_t id;      // the host's name for this launch, copied into reports
    struct check_bounds bounds[]; // one for each of the kernel's pointer offsets, in their order
};

// After the bounds comes each pointer's room: how many bytes from its value onwards are good, so that one
// comparison passes most accesses. 0 is always safe, and only slower.
static inline uint32_t check_launch_bytes(uint32_t pointer_count) {
    return sizeof(struct check_launch) + pointer_count * (sizeof(struct check_bounds) + sizeof(uint32_t)) +
           pointer_count % 2 * sizeof(uint32_t);
}

enum {
    CHECK_ROOM_ALIGNMENT = 16,
    CHECK_MAX_ROOM = INT32_MAX - 1024
};

// Call it whenever bounds[index] has been set.
static inline void check_set_room(struct check_launch *launch, uint32_t pointer_count, uint32_t index,
                                  int64_t value) {
    struct check_bounds bounds = launch->bounds[index];
    int64_t room =
        value % CHECK_ROOM_ALIGNMENT || value < bounds.begin || value > bounds.end ? 0 : bounds.end - value;
    ((uint32_t *)&launch->bounds[pointer_count])[index] = room < CHECK_MAX_ROOM ? room : CHECK_MAX_ROOM;
}

enum {
    CHECK_COUNT_LIMIT = 100000
};

// One for each site, zeroed, in mapped host memory. The site's first bad access since the module was loaded
// fills it in, and sets `ready` last, after a system-wide fence. The access is then skipped (a load or an
// atomic gives 0) and the thread goes on. If the access lies within the bounds, it was misaligned.
struct check_report {
    uint32_t ready;
    uint32_t count;  // bad accesses so far; it stops at CHECK_COUNT_LIMIT
    uint64_t launch; // check_launch.id
    // Generic addresses. But at a site that names a shared, local or constant object, `address` is the
    // signed offset into that object, and the bounds are 0 and its size.
    int64_t address;
    struct check_bounds bounds;
    uint32_t thread[3], block[3];
};

// Element 0 of the reports belongs to no site. Its `ready` is set after any other's, so that the host has
// one word to poll.
enum {
    CHECK_FIRST_SITE = 1
};
