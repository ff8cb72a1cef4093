// A stand-in driver for `cuwhy check`. Its memory is the host's, and is given out as a real driver does it:
// tightly packed, and the lowest free address first. Its kernels are those of kernels.cu, done in C; one that
// has been rewritten keeps the contract of abi/check.h.
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct CUfunc_st {
    char name[32];
    struct CUmod_st *module;
    size_t added_size; // of the parameter that the rewriter added, or 0
    bool checks_races;
};

// What a kernel is run with.
struct arguments {
    uint64_t pointer;
    int64_t index;
    uint64_t added[16];
};

struct arguments take_arguments(CUfunction function, void **each, void **extra);
void run_kernel(CUfunction function, const struct arguments *arguments);
void run_racing_kernel(CUfunction function, const struct arguments *arguments);

// While the GPU is busy, a kernel waits for the host, and so does each call that waits for the GPU.
extern volatile bool gpu_is_busy, gpu_is_awaited;
CUresult wait_for_gpu(void);

bool is_allocated(uint64_t address, uint64_t size);
