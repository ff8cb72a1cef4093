// Allocates as large programs do: on one line of a file of its own.
#pragma once

#include <cuda.h>

static inline CUdeviceptr allocate_bytes(__typeof__(cuMemAlloc) *allocate, size_t size) {
    CUdeviceptr address = 0;
    allocate(&address, size); // helper
    return address;
}
