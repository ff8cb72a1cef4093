// What the race detector needs from the host, and what it reports.
#pragma once

#include "abi/races.h"
#include "check/kernels.h"

static inline struct race_launch *race_launch_in(const struct ptx_kernel *kernel,
                                                 struct check_launch *launch) {
    return (struct race_launch *)((char *)launch + kernel->launch_bytes) - 1;
}

// A kernel in a graph is not checked until a replay supplies it: two runs with one serial would seem to race.
static inline void races_withhold(const struct ptx_kernel *kernel, struct check_launch *launch) {
    if (kernel->checks_races)
        *race_launch_in(kernel, launch) = (struct race_launch){0};
}
