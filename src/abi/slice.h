// What a kernel that was rewritten for `run --slice` and the host hand each other.
//
// The blocks of a launch are numbered in a row, x fastest. The host queues a series of parts, each a launch
// with a one-dimensional grid. A part takes up the blocks where the one before it stopped, and admits no more
// once its time is up. So the GPU finds the cuts by itself, and the host needs no estimate.
#pragma once

#include <stdint.h>

#define SLICE_CLOSED (UINT32_C(1) << 31) // a grid must have fewer blocks than this

// One for each part, zeroed, in device memory. The cell before a part's own is that of the part before it.
struct slice_cell {
    uint64_t began; // %globaltimer, when its first block came
    // All blocks below it have run or will run in this part. Once SLICE_CLOSED is set, it stays as it is.
    uint32_t front, unused;
};

// One for each part, zeroed, in mapped host memory. Its first block writes it, in one piece.
struct slice_log {
    uint64_t began;
    uint32_t first;  // the number of its block 0; if that is past the last, the part has nothing to do
    uint32_t blocks; // its own grid
} __attribute__((aligned(16)));

// The parameter that is appended to each such kernel.
struct slice_launch {
    uint64_t cell; // 0 for a launch that is not cut: then nothing else is read
    uint64_t log;
    int64_t nanoseconds;
    uint32_t grid[3], blocks; // as the program gave them
};
