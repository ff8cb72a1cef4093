// The simulated machine. Each setting is the environment variable SIMULATED_name, a number that is -1 if
// it is not set. Faults are in the last GPU only; their addresses are offsets in its DRAM.
#pragma once

#include "simulator/gpu.h"

#include <stdatomic.h>

#define SETTINGS(X)                                                                     \
    X(gpus)                                                                             \
    X(memory_mib)                                                                       \
    X(free_mib)                                                                         \
    X(largest_mib)  /* the largest allocation that succeeds */                          \
    X(major)        /* compute capability */                                            \
    X(init_error)   /* of cuInit */                                                     \
    X(launch_error) /* of every launch from the hundredth on */                         \
    X(hang)         /* the hundredth launch never ends */                               \
    X(idle_kernels) /* launches succeed and do nothing */                               \
    X(no_nvml)                                                                          \
    X(from_celsius) /* memory faults show only from this temperature on */              \
    X(heating)      /* degrees gained for writing as much as the card holds */          \
    X(stuck_high)   /* bit 3 of this byte */                                            \
    X(stuck_low)                                                                        \
    X(flip_once)      /* bit 3 of this byte flips in the DRAM, once */                  \
    X(flip_mask)      /* or these bits do */                                            \
    X(misread)        /* one in three reads of this byte by an SM has bit 3 wrong */    \
    X(misread_period) /* or one in this many */                                         \
    X(glitch)         /* every this many reads from the DRAM, anywhere, one is wrong */ \
    X(leak)           /* this byte fades to 0 when no kernel runs for a second */       \
    X(range)          /* 64 KiB from here hold noise */                                 \
    X(noise)          /* one word in this many does */                                  \
    X(data_line)      /* this bit of 32 is wrong in a word here and there */            \
    X(address_line)   /* this bit of the address is ignored */                          \
    X(partial_width)  /* some stores of this width spill into the next byte */          \
    X(partial_block)  /* but only from blocks of this width */                          \
    X(sm_reads)       /* the SM that misreads memory */                                 \
    X(sm_shared)                                                                        \
    X(sm_arithmetic)                                                                    \
    X(slow_from) /* from this launch on, each takes an hour */                          \
    X(upload)    /* large copies flip a bit */                                          \
    X(download)                                                                         \
    X(bad_log)       /* small copies to the host flip a bit too */                      \
    X(ecc_corrected) /* counted once the tests have begun */                            \
    X(ecc_uncorrected)                                                                  \
    X(remap_pending)                                                                    \
    X(remap_failed)                                                                     \
    X(throttle_reasons)

struct settings {
#define X(name) int64_t name;
    SETTINGS(X)
#undef X
};

enum {
    SIMULATED_GPUS = 4,
    SIMULATED_SMS = 4,
    CACHE_BYTES = 256 << 10,
    SHARED_BYTES = 16 << 10
};

struct line {
    struct word word;
    uint64_t index;
    bool valid, dirty;
};

struct gpu {
    struct settings settings;
    struct word *dram;
    uint64_t size, allocated, launches, words_written, misreads, dram_reads;
    double last_active;
    bool flipped;
    struct line cache[CACHE_BYTES / WORD_BYTES];
    struct word shared[SHARED_BYTES / WORD_BYTES];
};

extern struct gpu gpus[SIMULATED_GPUS];
extern _Thread_local struct gpu *gpu;
extern _Thread_local int64_t skipped_microseconds;
extern atomic_bool any_gpu_hangs;

#define EXPORTED __attribute__((visibility("default")))

static inline int64_t or_else(int64_t value, int64_t usual) {
    return value < 0 ? usual : value;
}

int64_t setting(const char *variable);
// It rises with the work done.
unsigned temperature_of(const struct gpu *which);
// A read that no SM takes part in.
struct word load_cached(uint64_t address);
void let_cells_leak(void);
