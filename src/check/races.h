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

// Gives a launch whose `id` is set the shadow of its context, which is current, and a new serial. With
// context 0 it only notes that the launch is not checked. Call table_acquire() or races_keep_shadow() first.
void races_supply(const struct ptx_kernel *kernel, struct check_launch *launch, uint32_t context);
// A kernel in a graph will run again with the serial that it had, so its reports no longer count.
void races_disown(uint64_t serial);
// A graph has its address from now on.
void races_keep_shadow(uint32_t context);
// Frees the current context's shadow for a program that is out of memory. The next launch asks for it again.
bool races_give_back(void);
void races_end_context(uint32_t context);

// The id of the launch that had the serial; 0 if that is forgotten. False if it was disowned.
bool races_launch_id(uint32_t serial, uint64_t *id);

// race_reports.c. The caller holds the lock.
void races_note_losses(const struct program *program);
// For a site that has reported. Returns whether there is a new row.
bool races_collect(struct program *program, const struct ptx_description *unit, uint32_t index);

static inline bool reports_races(const struct ptx_site *site) {
    return site->role >= PTX_ROLE_PLAIN && site->role <= PTX_ROLE_MEETING;
}
