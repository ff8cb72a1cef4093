// The functions that a kernel calls when it is checked for races. They are compiled to PTX, which the
// rewriter puts into each module.
#include "ptx/detector/accesses.h"

enum {
    RESIDENT_THREADS = 1 << 19, // more than any GPU holds at once
    MEETINGS_PER_BLOCK = 8
};

// Returns the thread's state, and then its block's number and its own.
uint64_t __cuwhy_race_begin(struct race_shadow *shadow, struct race_report *reports) {
    uint64_t row = SPECIAL("ctaid.z") * SPECIAL("nctaid.y") + SPECIAL("ctaid.y");
    uint64_t block = row * SPECIAL("nctaid.x") + SPECIAL("ctaid.x");
    uint32_t thread =
        (SPECIAL("tid.z") * SPECIAL("ntid.y") + SPECIAL("tid.y")) * SPECIAL("ntid.x") + SPECIAL("tid.x");
    if (!shadow)
        return (uint64_t)RACE_IS_OFF << 32;
    if (module_reports() != reports)
        set_module_reports(reports);
    if (!(block >> RACE_BLOCK_BITS))
        return block << RACE_THREAD_BITS | thread;
    report_limit(RACE_TOO_MANY_BLOCKS);
    return (uint64_t)RACE_IS_OFF << 32;
}

// Where the block's cells for shared memory start. Blocks that are not resident together share them, which
// keeps them in the cache.
uint32_t __cuwhy_race_first_cell(uint32_t serial, uint32_t who, uint32_t granule) {
    uint32_t threads = SPECIAL("ntid.x") * SPECIAL("ntid.y") * SPECIAL("ntid.z");
    uint32_t slots = RESIDENT_THREADS >> (32 - __builtin_clz((threads - 1) | 63));
    uint32_t cells = ((SPECIAL("total_smem_size") >> granule) + 7) & ~7U; // whole lines of the cache
    return serial % 8 * (RACE_SHARED_CELLS / 8) + (block_of(who) & (slots - 1)) * cells;
}

// It comes before the fence itself, which so publishes the entries too. Returns the new state.
uint32_t __cuwhy_race_fence(struct race_shadow *shadow, uint32_t serial, uint32_t state, uint32_t who,
                            uint32_t is_device_wide) {
    if (state & RACE_IS_OFF)
        return state;
    state += (state & RACE_FENCES) != RACE_FENCES;
    uint64_t time = (uint64_t)serial << 32 | (state & RACE_CLOCK);
    raise_to(warp_fence(shadow, who), time);
    if (is_device_wide)
        raise_to(block_fence(shadow, who), time);
    return state | RACE_HAS_FENCED;
}

INLINE struct race_record *meeting_place(struct race_shadow *shadow, uint32_t serial, uint32_t who,
                                         uint32_t slot) {
    return &shadow->meetings[((serial * 4099 + block_of(who)) * MEETINGS_PER_BLOCK + slot) % RACE_MEETINGS];
}

// Warps that come at the same moment all find no record. An exchange by a lane of each sorts them out.
INLINE struct race_record settle_arrival(uint64_t *place, struct race_record mine) {
    // Not by GOLDEN, as the serial is: a later launch would then have the key of an earlier one's barrier.
    uint32_t key = mine.key + (mine.when & RACE_BARRIERS) * 0x85ebca6bU,
             thread = mine.who % (1 << RACE_THREAD_BITS);
    uint64_t word = (uint64_t)key << 32 | mine.what | thread << RACE_SITE_BITS, other = exchange(place, word);
    if ((other ^ word) >> KEY_SHIFT)
        return mine;
    return (struct race_record){
        .who = mine.who - thread + (other >> RACE_SITE_BITS) % (1 << RACE_THREAD_BITS), .what = other};
}

INLINE void arrive(THREAD) {
    struct race_record *place = meeting_place(shadow, serial, who, 0);
    struct race_record mine = new_record(serial, block_of(who), site, state, who),
                       first = load_record(place, true);
    if (!same_place(first, mine) || clocks_differ(first, mine, RACE_BARRIERS)) {
        store_record(place, mine, true);
        first = who % 32 ? mine : settle_arrival(&shadow->arrivals[place - shadow->meetings], mine);
    }
    if (site_of(first) != site_of(mine))
        __cuwhy_race_report(serial, site, RACE_OTHER_BARRIER, 0, who, first.who, site_of(first));
}

// Before a barrier of the whole block; `site` is 0 if threads may wait at different ones. Returns the new
// state.
uint32_t __cuwhy_race_barrier(THREAD) {
    if (state & RACE_IS_OFF)
        return state;
    if (site)
        arrive(SAME_THREAD);
    state |= state & RACE_KERNEL_LISTENS ? RACE_HAS_LISTENED : 0;
    if ((state & RACE_BARRIERS) != RACE_BARRIERS)
        return (state | RACE_WARP_SYNCS | RACE_FENCES) + 1;
    report_limit(RACE_TOO_MANY_BARRIERS);
    return state | RACE_IS_OFF;
}

// At a site that runs once at most, and that all threads should reach after the same number of barriers.
void __cuwhy_race_join(THREAD, uint32_t last_barrier) {
    if (state & RACE_IS_OFF)
        return;
    // The key tells the block, which leaves room for the barrier.
    uint32_t thread = who % (1 << RACE_THREAD_BITS);
    struct race_record *place = meeting_place(shadow, serial, who, 1 + site % (MEETINGS_PER_BLOCK - 1));
    struct race_record mine =
        new_record(serial, block_of(who), site, state, last_barrier << RACE_THREAD_BITS | thread);
    struct race_record first = load_record(place, true);
    if (!same_place(first, mine) || site_of(first) != site_of(mine)) {
        // Lanes that come together may bring different clocks.
        store_record(place, mine, true);
        first = load_record(place, false);
    }
    if (!same_place(first, mine) || site_of(first) != site_of(mine) ||
        !clocks_differ(first, mine, RACE_BARRIERS))
        return;
    uint32_t other = who - thread + first.who % (1 << RACE_THREAD_BITS);
    bool has_skipped = mine.when < first.when;
    __cuwhy_race_report(serial, site, RACE_SKIPPED_BARRIER, 0, has_skipped ? who : other,
                        has_skipped ? other : who, has_skipped ? block_of(first.who) : last_barrier);
}
