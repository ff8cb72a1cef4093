// Whether two accesses to one cell are a race. Wherever the clocks cannot tell, they count as ordered.
#pragma once

#include "ptx/detector/record.h"

INLINE bool is_before_barrier(struct race_record earlier, struct race_record mine) {
    return same_block(earlier, mine) && clocks_differ(earlier, mine, RACE_BARRIERS);
}

// By the program's order, a barrier or a meeting of the warp.
INLINE bool is_plainly_ordered(struct race_record earlier, struct race_record mine) {
    bool warp_has_met =
        clocks_differ(earlier, mine, RACE_WARP_SYNCS) || (mine.when & RACE_WARP_SYNCS) == RACE_WARP_SYNCS;
    return is_before_barrier(earlier, mine) || earlier.who == mine.who ||
           (same_warp(earlier, mine) && warp_has_met);
}

INLINE bool is_volatile(uint32_t strength) {
    return strength == RACE_VOLATILE || strength == RACE_SIGNAL;
}

// What a write and another access would be if nothing ordered them, or 0.
INLINE enum race_kind conflict(struct race_record write, struct race_record access, bool both_write) {
    uint32_t one = strength_of(write), other = strength_of(access);
    if (both_write && !((write.when | access.when) & IS_OPAQUE) && !((write.what ^ access.what) & VALUE))
        return 0;
    // Such code counts on the lanes running in step.
    if ((is_volatile(one) || is_volatile(other)) && same_warp(write, access))
        return 0;
    if (one == RACE_PLAIN || other == RACE_PLAIN)
        return RACE_UNORDERED;
    if (!same_block(write, access) && (one == RACE_BLOCK || other == RACE_BLOCK))
        return RACE_OUT_OF_SCOPE;
    bool is_data = (is_volatile(one) && is_volatile(other)) ||
                   (both_write && (one == RACE_VOLATILE || other == RACE_VOLATILE));
    return is_data ? RACE_OF_VOLATILES : 0;
}

INLINE uint64_t *warp_fence(struct race_shadow *shadow, uint32_t who) {
    return &shadow->warp_fences[who / 32 * GOLDEN >> (32 - RACE_FENCE_BITS)];
}

INLINE uint64_t *block_fence(struct race_shadow *shadow, uint32_t who) {
    return &shadow->block_fences[block_of(who) * GOLDEN >> (32 - RACE_FENCE_BITS)];
}

// Whether a fence that reaches this thread may have come after the access. Others that share an entry, and
// later launches, only raise it.
INLINE bool is_published(struct race_shadow *shadow, uint32_t serial, struct race_record earlier,
                         bool is_in_my_block) {
    uint32_t clock = earlier.when & RACE_CLOCK;
    if ((clock & RACE_FENCES) == RACE_FENCES || (clock & RACE_WARP_SYNCS) == RACE_WARP_SYNCS)
        clock &= ~RACE_FENCES;
    uint64_t time = (uint64_t)serial << 32 | clock;
    bool by_warp = load_long(warp_fence(shadow, earlier.who)) > time;
    if (is_in_my_block)
        return by_warp;
    uint64_t by_block = load_long(block_fence(shadow, earlier.who)), within = RACE_WARP_SYNCS | RACE_FENCES;
    return by_block > (time | within) || (by_block > (time & ~within) && by_warp);
}
