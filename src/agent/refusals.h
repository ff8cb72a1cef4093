// Calls that the driver refused, with the limits and the state that tell why. Libraries provoke many errors
// on purpose, so only those are kept that lose work: copies, launches, allocations, frees, and loading code.
#pragma once

#include "agent/intercept.h"
#include "capture/layout.h"

void refusal_record(const struct call *call, CUresult result);

// The call has looked up this kernel, which counts as refused until it is launched.
void refusal_suspect(const struct call *call, const char *kernel);

// The thread's last refusal is still open, and this call has succeeded: it may be the program's recovery.
void refusal_follow(const struct call *call);

// Of a CUfunction or a CUkernel; 0 if the driver does not say.
uint32_t kernel_attribute(CUfunction_attribute attribute, uint64_t handle, CUdevice device);
uint32_t resident_blocks(uint64_t handle, const uint32_t block[3], uint32_t shared_size, CUdevice device);

// copies.c: false if the call is no copy or memset that it knows.
bool describe_copy(const struct call *call, struct refusal_record *refusal);
struct side describe_side(enum side_kind kind, uint64_t address, uint64_t pitch, uint64_t rows_per_slice);
