// The stand-in's side of abi/races.h. Under --races, `poke` says its serial, and races with itself at
// index 7.
#include "driver.h"

#include "abi/check.h"
#include "abi/races.h"

#include <stdio.h>

enum {
    RACE_SITE = CHECK_FIRST_SITE + 1 // after that of its bounds
};

void run_racing_kernel(CUfunction function, const struct arguments *arguments) {
    const struct check_launch *launch = (const void *)arguments->added;
    const struct race_launch *races =
        (const struct race_launch *)((const char *)launch + function->added_size) - 1;
    printf("serial %lu\n", races->serial);
    if (!races->shadow)
        return;
    const struct race_shadow *shadow = (const struct race_shadow *)races->shadow;
    if (!is_allocated(races->shadow, sizeof *shadow) || shadow->block_fences[(1 << RACE_FENCE_BITS) - 1])
        abort();
    struct race_report *reports = (struct race_report *)launch->reports;
    uint32_t kind =
        arguments->index >= 7 && arguments->index < 7 + RACE_SKIPPED_BARRIER ? arguments->index - 6 : 0;
    if (kind && !reports[RACE_SITE].count++)
        reports[RACE_SITE] = (struct race_report){true,
                                                  1,
                                                  races->serial,
                                                  kind,
                                                  arguments->pointer + 28,
                                                  7,
                                                  3,
                                                  5,
                                                  kind < RACE_OTHER_BARRIER ? 1 : 3,
                                                  RACE_SITE,
                                                  4,
                                                  2,
                                                  2,
                                                  2};
    if (arguments->index < 0)
        reports->count = RACE_TOO_MANY_BLOCKS | RACE_TOO_MANY_BARRIERS;
    __atomic_store_n(&reports->ready, true, __ATOMIC_RELEASE);
}
