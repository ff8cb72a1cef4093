// Which launches can be trusted to be short. Readying one to be cut costs up to a millisecond, so a program
// of many short launches could not afford it for all.
#pragma once

#include "capture/layout.h"

static inline double blocks_of(const struct launch_record *launch) {
    return (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

// Ask once for each launch. If not, forecast_learn() must be told its time.
bool forecast_is_short(const struct launch_record *launch);
// How long such a launch took lately, or 0 if none like it has finished.
double forecast_seconds(const struct launch_record *launch);
void forecast_learn(const struct launch_record *launch, double seconds);
