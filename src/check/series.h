// The launches that are queued in parts: their memory, how far they have got, and what became of them.
#pragma once

#include "capture/layout.h"

enum {
    // A launch waits once about 1,000 are queued, unless the driver takes `run`'s wish for more room.
    // The parts in a context take no more than half of that.
    QUEUE_ROOM = MOST_PARTS
};

struct survey {
    uint32_t room; // in the queue; 0 if there is no row for another series
    // Of the launches up to the horizon. The first falls whenever one gets on, and is 0 when all are over.
    uint32_t left;
    bool is_running;
};

// Also retires those that have finished. `horizon` is a launch's sequence.
struct survey series_survey(uint32_t context, uint64_t horizon);

// Gets the memory for the series of the current context, if it has none yet.
bool series_prepare(uint32_t context);

// Gives the series a row, with empty logs; `first` gets the addresses of its first log and of the cell before
// its first. NULL if there is no room for its parts.
struct series_record *series_open(uint32_t context, struct series_record series, struct slice_launch *first);

// The log of a part that has begun, else NULL.
const struct slice_log *series_log(const struct series_record *series, uint32_t part);

void series_end_context(uint32_t context);

void outcome_set(uint64_t sequence, const char *reason);
// The launch has finished. Zeros if it is forgotten.
struct outcome_record outcome_take(const struct launch_record *launch);
