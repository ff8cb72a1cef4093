// Enters a read or a write in its cell, and holds it against those that are there. Each first stores its own
// record and then loads the other kind's, so that of two that come together one sees the other.
#pragma once

#include "ptx/detector/order.h"
#include "ptx/detector/report.h"

// What is known of a pair of accesses, above its `enum race_kind`.
enum {
    KIND = 7,
    I_WROTE = 8,
    ONE_READ = 16,
    I_HAVE_LISTENED = 32,
    KERNEL_HAS_FENCES = 64
};

struct event {
    struct race_shadow *shadow;
    uint32_t serial, site, cell, facts;
    uint64_t address;
    struct race_record record;
    bool is_shared;
    // The assembler lets a warp's lanes part at an atomic or a volatile load, which old code that runs them
    // in step through volatile shared memory does not survive. Its writes do without.
    bool is_in_step;
};

// For a conflict that no barrier orders. `writer` is the write's, if the other access is a read.
APART void __cuwhy_race_judge(struct race_shadow *shadow, uint32_t serial, uint32_t site, uint32_t cell,
                              uint32_t facts, uint64_t address, uint64_t writer, uint32_t who, uint32_t other,
                              uint32_t other_when, uint32_t other_what) {
    struct race_record earlier = {0, other, other_when, other_what};
    bool is_in_my_block = block_of(who) == block_of(other);
    if (facts & I_HAVE_LISTENED) {
        // Whoever draws the last ticket may reset the counter.
        bool is_ticket = strength_of(earlier) >= (is_in_my_block ? RACE_BLOCK : RACE_DEVICE) &&
                         facts & (I_WROTE | KERNEL_HAS_FENCES);
        if (is_ticket || is_published(shadow, serial, earlier, is_in_my_block))
            return;
    }
    // If another thread has stored the same value, the reader may have waited for that one.
    uint64_t last = facts & ONE_READ ? load_long(&shadow->last_writers[cell]) : writer;
    if (last == writer || !write_one_value(last, writer))
        __cuwhy_race_report(serial, site, facts & KIND, address, who, other, site_of(earlier));
}

INLINE void judge(const struct event *event, struct race_record earlier, uint32_t facts, uint64_t writer) {
    __cuwhy_race_judge(event->shadow, event->serial, event->site, event->cell, event->facts | facts,
                       event->address, writer, event->record.who, earlier.who, earlier.when, earlier.what);
}

INLINE enum race_kind suspicion(struct race_record earlier, bool earlier_wrote, struct race_record mine,
                                bool i_write) {
    if (__builtin_expect(!same_place(earlier, mine) || is_plainly_ordered(earlier, mine), true))
        return 0;
    return earlier_wrote ? conflict(earlier, mine, i_write) : conflict(mine, earlier, false);
}

// Two readers are kept, since the thread that writes next may be one of them. Returns whether they were
// there.
INLINE bool keep_reader(const struct event *event) {
    struct race_record *place = &event->shadow->reads[event->cell];
    // One that is out of date costs only a store.
    struct race_record mine = event->record, first = load_record(place, true);
    bool is_over = !same_place(first, mine) || is_before_barrier(first, mine);
    if (!is_over && first.what & MARK)
        return true;
    if (is_over || (clocks_differ(first, mine, RACE_CLOCK) && is_plainly_ordered(first, mine))) {
        store_record(place, mine, event->is_shared);
    } else if (first.who != mine.who) {
        first.what |= MARK;
        store_record(&event->shadow->second_reads[event->cell], mine, event->is_shared);
        store_record(place, first, event->is_shared);
    }
    return false;
}

INLINE void enter_read(const struct event *event) {
    // A write that the cache has not seen yet will itself meet those two readers.
    bool may_be_cached = keep_reader(event) || event->is_shared;
    struct race_record mine = event->record,
                       write = load_record(&event->shadow->writes[event->cell], may_be_cached);
    if (!same_place(write, mine) || is_before_barrier(write, mine))
        return;
    enum race_kind kind = write.what & MARK ? 0 : suspicion(write, true, mine, false);
    if (kind)
        judge(event, write, kind | ONE_READ, writer_of(write));
}

// Stores the write's record, and returns the one before it.
INLINE struct race_record replace_write(struct event *event, uint64_t writer) {
    struct race_record *place = &event->shadow->writes[event->cell], *mine = &event->record;
    uint64_t *last_writer = &event->shadow->last_writers[event->cell];
    uint64_t last = event->is_in_step ? replace_cached(last_writer, writer) : exchange(last_writer, writer);
    if ((last ^ writer) >> KEY_SHIFT) {
        store_record(place, *mine, event->is_shared);
        return (struct race_record){~mine->key};
    }
    struct race_record earlier = load_record(place, event->is_shared);
    bool repeats = write_one_value(last, writer);
    // A thread that stores its own value again has not made the first store harmless.
    if (repeats && same_place(earlier, *mine) && earlier.who == mine->who && last == writer &&
        !clocks_differ(earlier, *mine, RACE_CLOCK))
        mine->what = (mine->what & ~MARK) | (earlier.what & MARK);
    else if (repeats)
        mine->what |= MARK;
    uint32_t must_wait =
        !event->is_in_step && !repeats && !(last & writer & WRITER_IS_STRONG) && writer_of(earlier) != last;
    // The other writer may be a lane of this warp, so those that need not wait go first.
    if (!must_wait)
        store_record(place, *mine, event->is_shared);
    if (event->is_in_step)
        return earlier;
    __asm__ volatile("" : "+r"(must_wait)); // or the compiler would make one branch of the two
    if (must_wait) {
        // Twice, and not in a loop, where the warp's other lanes would be let go.
        earlier = load_record(place, false);
        if (writer_of(earlier) != last)
            earlier = load_record(place, false);
        store_record(place, *mine, event->is_shared);
    }
    return earlier;
}

INLINE void enter_write(struct event *event) {
    uint64_t writer = writer_of(event->record);
    struct race_record other = replace_write(event, writer);
    uint32_t facts = suspicion(other, true, event->record, true);
    if (!facts && !(event->record.what & MARK)) {
        other = load_record(&event->shadow->reads[event->cell], event->is_shared);
        facts = suspicion(other, false, event->record, true);
        // A barrier that has ended the first read has ended the second too, if that is the block's own.
        bool is_over = event->is_shared && clocks_differ(other, event->record, RACE_BARRIERS);
        if (!facts && other.what & MARK && same_place(other, event->record) && !is_over) {
            other = load_record(&event->shadow->second_reads[event->cell], event->is_shared);
            facts = suspicion(other, false, event->record, true);
        }
        facts |= ONE_READ;
    }
    if (facts & KIND)
        judge(event, other, facts | I_WROTE, writer);
}
