// What the race detector in a rewritten kernel, the rewriter and the host hand each other. docs/races.md has
// the method.
#pragma once

#include <stdint.h>

enum {
    RACE_THREAD_BITS = 10,
    RACE_BLOCK_BITS = 22, // later blocks are not checked
    RACE_SITE_BITS = 14,  // a record keeps only these of a site's number
    RACE_MAX_SITES = 1 << (RACE_SITE_BITS - 1),
    RACE_VALUE_BITS = 9,
    RACE_COUNT_LIMIT = 1000
};

// A thread's state. Its clock counts the block's barriers, the warp's meetings since, and its own fences
// since. A count that is full stays so, and then tells nothing.
enum {
    RACE_FENCES = 0xf,
    RACE_WARP_SYNCS = 0x3f << 4, // also filled by a meeting of only some lanes
    RACE_BARRIERS = 0x3ffff << 10,
    RACE_CLOCK = RACE_BARRIERS | RACE_WARP_SYNCS | RACE_FENCES,
    RACE_HAS_LISTENED = 1 << 28, // it may have seen another thread's signal
    RACE_HAS_FENCED = 1 << 29,
    RACE_IS_OFF = 1 << 30
};
// Some thread may listen, and pass on what it has heard at a barrier or a meeting of its warp.
#define RACE_KERNEL_LISTENS (UINT32_C(1) << 31)

enum race_strength {
    RACE_PLAIN,
    RACE_VOLATILE, // a store, or a load whose value decides nothing
    RACE_SIGNAL,   // a volatile store by a thread that has fenced or listened, such as opens a lock
    RACE_BLOCK,    // atomic within its block
    RACE_DEVICE
};

// The constant that tells the detector of an access.
union race_form {
    struct {
        uint32_t bytes : 16;  // a bit for each, from the address on
        uint32_t granule : 3; // a cell of the shadow stands for 1 << granule bytes
        uint32_t strength : 3;
        uint32_t is_opaque : 1; // the value that it stores is not known
        uint32_t kernel_has_fences : 1;
        uint32_t forgives_reads : 1;
    };
    uint32_t word;
};

// One access, or one arrival at a barrier. It is always loaded and stored whole; detector/record.h takes it
// apart.
struct race_record {
    uint32_t key; // a hash of the launch, and of the part of the place that the cell's number leaves open
    uint32_t who; // the block's number, and then the thread's
    uint32_t when, what;
};

enum {
    RACE_GLOBAL_BITS = 22,
    RACE_GLOBAL_CELLS = 1 << RACE_GLOBAL_BITS,
    RACE_SHARED_CELLS = 1 << 21,
    RACE_CELLS = RACE_GLOBAL_CELLS + RACE_SHARED_CELLS,
    RACE_MEETINGS = 1 << 17,
    RACE_FENCE_BITS = 18
};

// One for each context, zeroed once. Addresses share cells, so a record can be lost, but not mistaken.
struct race_shadow {
    struct race_record writes[RACE_CELLS], reads[RACE_CELLS], second_reads[RACE_CELLS];
    uint64_t last_writers[RACE_CELLS]; // exchanged atomically, so that no two writers miss each other
    struct race_record meetings[RACE_MEETINGS];
    uint64_t arrivals[RACE_MEETINGS];
    // The highest serial << 32 | clock of any fence by a warp, and of a device-wide one by a block.
    uint64_t warp_fences[1 << RACE_FENCE_BITS], block_fences[1 << RACE_FENCE_BITS];
};

// It ends the added parameter of a kernel that is checked for races. With no shadow, nothing is checked.
struct race_launch {
    uint64_t shadow;
    uint64_t serial; // from 1 and below 1 << 32; higher in each launch, and in each replay of a graph
};

enum race_kind {
    RACE_UNORDERED = 1,
    RACE_OUT_OF_SCOPE,   // atomics of two blocks, one of which is atomic only within its own
    RACE_OF_VOLATILES,   // neither is plain, and one is volatile
    RACE_OTHER_BARRIER,  // two threads waited at different barriers
    RACE_SKIPPED_BARRIER // this site was reached with and without the other's barrier before it
};

// In the place of a site's check_report, and filled in as that is.
struct race_report {
    uint32_t ready, count; // it stops at RACE_COUNT_LIMIT
    uint32_t serial, kind;
    uint64_t address;
    uint32_t thread, block, other_thread, other_block,
        other_site; // threads and blocks are counted along x first
    uint32_t block_width, block_height, grid_width, grid_height, unused;
};

// Set in the `count` of the report that belongs to no site.
enum race_limit {
    RACE_TOO_MANY_BLOCKS = 1,
    RACE_TOO_MANY_BARRIERS = 2
};
