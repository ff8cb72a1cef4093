// The parts of a record.
#pragma once

#include "ptx/detector/gpu.h"

#define GOLDEN 0x9e3779b1U

enum {
    // In `when`, above the clock.
    STRENGTH_SHIFT = 28,
    // In `what`, above the site.
    VALUE_SHIFT = RACE_SITE_BITS,
    VALUE = ((1 << RACE_VALUE_BITS) - 1) << VALUE_SHIFT, // a hash of what a write stored
    // A marked write changed nothing. After a marked read, another thread's is in `second_reads`.
    MARK = 1 << (VALUE_SHIFT + RACE_VALUE_BITS),
    KEY_SHIFT = 24 // eight more bits of the key
};

#define IS_OPAQUE (UINT32_C(1) << 31) // in `when`: what the write stored is not known

INLINE struct race_record new_record(uint32_t serial, uint32_t tag, uint32_t site, uint32_t state,
                                     uint32_t who) {
    return (struct race_record){(serial >> (32 - KEY_SHIFT)) * GOLDEN + tag, who, state & RACE_CLOCK,
                                serial << KEY_SHIFT | site % (1 << RACE_SITE_BITS)};
}

INLINE uint32_t site_of(struct race_record record) {
    return record.what % (1 << RACE_SITE_BITS);
}

INLINE uint32_t strength_of(struct race_record record) {
    return record.when >> STRENGTH_SHIFT & 7;
}

INLINE uint32_t block_of(uint32_t who) {
    return who >> RACE_THREAD_BITS;
}

INLINE bool same_place(struct race_record one, struct race_record other) {
    return one.key == other.key && (one.what ^ other.what) < 1 << KEY_SHIFT;
}

INLINE bool same_block(struct race_record one, struct race_record other) {
    return (one.who ^ other.who) < 1 << RACE_THREAD_BITS;
}

INLINE bool same_warp(struct race_record one, struct race_record other) {
    return (one.who ^ other.who) < 32;
}

INLINE bool clocks_differ(struct race_record one, struct race_record other, uint32_t part) {
    return (one.when ^ other.when) & part;
}

// A write as `last_writers` has it: its key, its value, and a hash of its thread.
enum {
    WRITER_IS_STRONG = 1 << (VALUE_SHIFT - 1),
    WRITER_IS_OPAQUE = MARK
};

INLINE uint64_t writer_of(struct race_record write) {
    uint32_t thread = (write.who + block_of(write.who) * 7) % WRITER_IS_STRONG;
    return (uint64_t)write.key << 32 | (write.what & ~MARK) >> VALUE_SHIFT << VALUE_SHIFT |
           (write.when & IS_OPAQUE ? WRITER_IS_OPAQUE : 0) |
           (strength_of(write) == RACE_DEVICE ? WRITER_IS_STRONG : 0) | thread;
}

INLINE bool write_one_value(uint64_t one, uint64_t other) {
    return !((one ^ other) >> VALUE_SHIFT) && !(one & WRITER_IS_OPAQUE);
}
