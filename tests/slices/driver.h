#pragma once

#include <stdbool.h>
#include <stdint.h>

// The one argument of the stand-in's kernels. A wave of blocks takes that long from `first_slow` on.
struct spin {
    uint32_t *counts; // of each block's runs
    uint32_t microseconds, first_slow;
};

extern _Atomic bool gpu_is_held; // as by a kernel that waits for the host
extern uint64_t kernel_launches;
