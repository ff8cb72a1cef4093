// What checked kernels report, from the host memory that they write to the recording.
#pragma once

#include "capture/layout.h"
#include "check/programs.h"

// In a program's `violations`: the site has reported, and nothing is kept of it.
#define NO_ROW UINT32_MAX

// The GPU's address of the program's reports, or 0.
uint64_t reports_open(struct program *program);
// Takes a last look at them. The program has been unloaded.
void reports_close(struct program *program);
// A context has ended, and its mappings with it.
void reports_end_context(void);

static inline bool reports_are_waiting(const struct program *program) {
    return program->reports && __atomic_load_n(&program->reports->ready, __ATOMIC_ACQUIRE);
}

// For damage that the host has found.
void reports_add_guard(struct violation_record violation);
