#pragma once

#include <stdbool.h>
#include <stdint.h>

// The one argument of the stand-in's kernels. A wave of blocks takes that long from `first_slow` on.
struct spin {
    uint32_t *counts; // of each block's runs
    uint32_t microseconds, first_slow;
    struct spin *spoilt; // if not NULL, the kernel doubles the time there
};

extern _Atomic bool gpu_is_held; // its default stream, as by a kernel that waits for the host
extern _Atomic unsigned pace;    // real milliseconds for each launch that runs whole
extern _Atomic uint64_t kernel_launches;
extern _Atomic bool was_interleaved; // a kernel ran between the parts of another in its stream

#define SECOND_STREAM ((CUstream)0x100) // it is never held
