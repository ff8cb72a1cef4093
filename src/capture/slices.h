// What `run --slice` did with the latest launches. Part of layout.h, whose rules it follows.
#pragma once

#include "abi/slice.h"

enum {
    SERIES_CONTEXTS = 8, // each maps its own logs, since a mapping ends with its context
    SERIES_PER_CONTEXT = 8,
    LOGS_PER_PAGE = 4096 / sizeof(struct slice_log),
    LOGS_PER_SERIES = 2 * LOGS_PER_PAGE,
    MOST_PARTS = LOGS_PER_SERIES - 2 // a cell lies before the first, and an empty part ends the last
};

// A launch that is queued as a series of parts.
struct series_record {
    uint64_t sequence; // 0 if the row is free
    uint32_t kernel;
    uint32_t grid[3], blocks;
    uint32_t first_log, queued; // its parts, in `slice_logs`
    uint32_t on_time;           // the parts after these are given longer
    uint32_t weight;            // how many small launches would take as much of the queue as each
    uint32_t is_open;           // more parts may follow
};

// In a ring, for each launch that was not trusted to be short.
struct outcome_record {
    uint64_t sequence;
    uint32_t reason; // a clause: why it, or its longest part, may be long
    uint32_t parts;  // those that had work; 0 if it ran whole or has not finished
    float seconds, longest;
};

#define TAKEN_FOR_SHORT "cuwhy took it for short, as its earlier launches were"

#define SLICE_TABLES(X)                                                      \
    X(50, series, struct series_record, SERIES_CONTEXTS *SERIES_PER_CONTEXT) \
    X(51, slice_logs, struct slice_log,                                      \
      SERIES_CONTEXTS *SERIES_PER_CONTEXT *LOGS_PER_SERIES + LOGS_PER_PAGE)  \
    X(52, outcomes, struct outcome_record, 2048)
