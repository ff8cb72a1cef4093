// The launches that are queued in parts: their memory, how far they have got, and what became of them.
#pragma once

#include "capture/layout.h"

enum {
    // A launch waits once about 1,000 are queued. The parts in a context take no more than half of that.
    QUEUE_ROOM = MOST_PARTS
};

struct survey {
    uint32_t room;     // in the queue; 0 if there is no row for another series
    uint64_t progress; // changes whenever a part begins
};

// Also retires those that have finished.
struct survey series_survey(uint32_t context);

// Gives the series a row, with empty logs; `first` gets the addresses of its first log and of the cell before
// its first. NULL if there is no row or no memory. `context` is the current one.
struct series_record *series_open(uint32_t context, struct series_record series, struct slice_launch *first);

// The log of a part that has begun, else NULL.
const struct slice_log *series_log(const struct series_record *series, uint32_t part);

void series_end_context(uint32_t context);

void outcome_set(uint64_t sequence, const char *reason);
// The launch has finished. Zeros if it is forgotten.
struct outcome_record outcome_take(const struct launch_record *launch);
