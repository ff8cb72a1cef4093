// The last lines of a run that was called as compute-sanitizer is. Scripts and CTest read that tool's
// summary, so they get one in its form.
#pragma once

#include "monitor/monitor.h"

struct summary_options {
    int descriptor;     // 0 if none is wanted
    const char *prefix; // of each line
    bool is_of_hazards, has_leaks, is_quiet;
};

// Writes it and closes the descriptor. `status` is the program's wait status.
void summary_write(const struct summary_options *options, const struct findings *findings,
                   struct verdict verdict, int status);
