// Tells the host.
#pragma once

#include "ptx/detector/gpu.h"

INLINE bool has_reported_enough(uint32_t site) {
    return load_cached_word(&module_counts()[site]) >= RACE_COUNT_LIMIT;
}

INLINE void wake_host(struct race_report *reports) {
    fence_system();
    store_word(&reports->ready, 1);
    fence_system();
}

// `who` and `other` are as a record has them.
APART void __cuwhy_race_report(uint32_t serial, uint32_t site, uint32_t kind, uint64_t address, uint32_t who,
                               uint32_t other, uint32_t other_site) {
    if (has_reported_enough(site))
        return;
    uint32_t before = count_up(&module_counts()[site]);
    if (before >= RACE_COUNT_LIMIT)
        return;
    struct race_report *reports = module_reports(), *report = &reports[site];
    count_up(&report->count);
    if (before)
        return;
    store_word(&report->serial, serial);
    store_word(&report->kind, kind);
    store_word((uint32_t *)&report->address, address);
    store_word((uint32_t *)&report->address + 1, address >> 32);
    store_word(&report->thread, who % (1 << RACE_THREAD_BITS));
    store_word(&report->block, who >> RACE_THREAD_BITS);
    store_word(&report->other_thread, other % (1 << RACE_THREAD_BITS));
    store_word(&report->other_block, other >> RACE_THREAD_BITS);
    // The two are sites of one kernel, so they lie near each other.
    int32_t distance = (int32_t)((other_site - site) << (32 - RACE_SITE_BITS)) >> (32 - RACE_SITE_BITS);
    store_word(&report->other_site, site + distance);
    store_word(&report->block_width, SPECIAL("ntid.x"));
    store_word(&report->block_height, SPECIAL("ntid.y"));
    store_word(&report->grid_width, SPECIAL("nctaid.x"));
    store_word(&report->grid_height, SPECIAL("nctaid.y"));
    fence_system();
    store_word(&report->ready, 1);
    wake_host(reports);
}

// The count of the site that is none remembers that this was done.
INLINE void report_limit(enum race_limit limit) {
    if (load_word(module_counts()) & limit)
        return;
    __asm__ volatile("red.global.or.b32 [%0], %1;" ::"l"(module_counts()), "r"(limit));
    store_word(&module_reports()->count, load_word(module_counts()) | limit);
    wake_host(module_reports());
}
