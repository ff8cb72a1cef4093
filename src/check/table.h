// The table on the device that gives bounds to the pointers that kernels load from memory. A queued kernel
// must see the allocations of its own time, so each change makes a new table beside the old ones.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct table {
    uint64_t address; // 0 if there is none
    uint64_t serial;  // unlike the address, never reused
};

// The table stays in place for what is launched before table_release(). `context` is the current one.
struct table table_acquire(uint32_t context);
void table_release(void);

// Other memory that launches are given is kept in place by the same two calls; with context 0 they do only
// that. This tells whether the last table_acquire() could.
bool table_is_acquired(void);
// Calls `action` while no launch is queued, running or being made. False if the GPU stays busy.
bool table_when_idle(uint32_t context, void (*action)(uint32_t context));

void table_end_context(uint32_t context);
