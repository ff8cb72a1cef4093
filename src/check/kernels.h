// From a kernel's handle to what was done to its code.
#pragma once

#include "capture/layout.h"
#include "check/programs.h"

#include <cuda.h>

struct known_kernel {
    struct program *program;
    const struct ptx_description *unit;
    const struct ptx_kernel *checked; // NULL if it takes no added parameter
    const char *reason;
    enum check_level level;
};

// For a CUfunction or a CUkernel.
struct known_kernel known_kernel(uint64_t handle);

// What it takes to strike a kernel from the coverage again. Starts as zeros.
struct coverage_entry {
    uint64_t handle;
    uint32_t row;
    struct coverage_record before;
};

// For one that is about to run. It enters the coverage now, since the launch may never return, and leaves it
// in launch_ended() if the driver refused. That returns the result.
struct known_kernel launched_kernel(uint64_t handle, struct coverage_entry *entry);
CUresult launch_ended(const struct coverage_entry *entry, CUresult result);

// For one that is put into a graph. It enters the coverage when any graph is next launched, since the driver
// does not tell all that a graph holds.
struct known_kernel graph_kernel(uint64_t handle);
void graph_kernels_launched(void);
extern bool graphs_exist;

// The handle has turned out to be this kernel's.
void known_kernel_set(uint64_t handle, struct known_kernel kernel);
// Code was unloaded, so a handle may come to mean another kernel.
void known_kernels_forget(void);
