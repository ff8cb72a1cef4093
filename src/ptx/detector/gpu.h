// The instructions that C has no word for.
#pragma once

#include "abi/races.h"

#include <stdbool.h>

#define INLINE static inline __attribute__((always_inline))

// Such a function's registers are needed only while it runs.
#define APART __attribute__((noinline))

#define SPECIAL(name)                                              \
    ({                                                             \
        uint32_t value;                                            \
        __asm__ volatile("mov.u32 %0, %%" name ";" : "=r"(value)); \
        value;                                                     \
    })

#define LOAD_RECORD(kind, record, at)                                                                   \
    __asm__ volatile("ld" kind ".global.v4.u32 {%0, %1, %2, %3}, [%4];"                                 \
                     : "=r"((record).key), "=r"((record).who), "=r"((record).when), "=r"((record).what) \
                     : "l"(at))

// A block's own records are up to date in its multiprocessor's cache.
INLINE struct race_record load_record(const struct race_record *at, bool may_be_cached) {
    struct race_record record;
    if (may_be_cached)
        LOAD_RECORD("", record, at);
    else
        LOAD_RECORD(".volatile", record, at);
    return record;
}

#define STORE_RECORD(kind, record, at)                                                       \
    __asm__ volatile("st" kind ".global.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"((record).key), \
                     "r"((record).who), "r"((record).when), "r"((record).what), "l"(at))

INLINE void store_record(struct race_record *at, struct race_record record, bool is_own) {
    if (is_own)
        STORE_RECORD("", record, at);
    else
        STORE_RECORD(".volatile", record, at);
}

struct wide {
    uint64_t low, high;
};

INLINE struct wide load_wide(uint64_t at) {
    struct wide value;
    __asm__ volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(value.low), "=l"(value.high)
                     : "l"(at));
    return value;
}

INLINE uint64_t load_long(const uint64_t *at) {
    uint64_t value;
    __asm__ volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(value) : "l"(at));
    return value;
}

INLINE uint32_t load_word(const uint32_t *at) {
    uint32_t value;
    __asm__ volatile("ld.volatile.global.u32 %0, [%1];" : "=r"(value) : "l"(at));
    return value;
}

INLINE uint32_t load_cached_word(const uint32_t *at) {
    uint32_t value;
    __asm__ volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(at));
    return value;
}

INLINE void store_word(uint32_t *at, uint32_t value) {
    __asm__ volatile("st.volatile.global.u32 [%0], %1;" ::"l"(at), "r"(value));
}

INLINE uint64_t exchange(uint64_t *at, uint64_t value) {
    __asm__ volatile("atom.global.exch.b64 %0, [%1], %0;" : "+l"(value) : "l"(at));
    return value;
}

INLINE uint64_t replace_cached(uint64_t *at, uint64_t value) {
    uint64_t old;
    __asm__ volatile("ld.global.u64 %0, [%1]; st.global.u64 [%1], %2;" : "=&l"(old) : "l"(at), "l"(value));
    return old;
}

INLINE void raise_to(uint64_t *at, uint64_t value) {
    __asm__ volatile("red.global.max.u64 [%0], %1;" ::"l"(at), "l"(value));
}

// Returns the number before.
INLINE uint32_t count_up(uint32_t *at) {
    uint32_t value;
    __asm__ volatile("atom.global.add.u32 %0, [%1], 1;" : "=r"(value) : "l"(at));
    return value;
}

INLINE void fence_system(void) {
    __asm__ volatile("membar.sys;");
}

// The rewriter defines both: a count for each site, and room for the address of the reports.
INLINE uint32_t *module_counts(void) {
    uint32_t *at;
    __asm__("mov.u64 %0, __cuwhy_race_counts;" : "=l"(at));
    return at;
}

INLINE struct race_report *module_reports(void) {
    struct race_report *reports;
    __asm__ volatile("ld.global.u64 %0, [__cuwhy_race_reports];" : "=l"(reports));
    return reports;
}

INLINE void set_module_reports(struct race_report *reports) {
    __asm__ volatile("st.global.u64 [__cuwhy_race_reports], %0;" ::"l"(reports));
}
