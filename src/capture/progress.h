// Evidence of how long kernels run, and of how far the GPU has got. Part of layout.h, whose rules it follows.
#pragma once

#include <stdint.h>

// A shorter wait for the GPU is never remarked on.
#define LONG_WAIT_SECONDS 1.0

struct watch_record {
    double watchdog, hang_after; // the options, in seconds
    uint32_t wants_timings, unused;
    uint32_t has_ended;         // the process; set by the monitor
    uint32_t signal;            // SIGINT or SIGTERM, if one came during this wait
    uint64_t untimed, unmarked; // launches that should have been

    // The longest wait for the GPU that is going on.
    double waited;
    uint64_t launches_before;
    uint32_t is_waiting, has_returned, api;
    uint32_t caught_signals; // a bit for each that is answered with a dump

    uint64_t pipe_token; // names the FIFO that asks for that dump

    double slice; // the option, in seconds
};

// A stream whose launches are marked: the GPU writes to host memory before and after each. Unlike an event,
// a mark can be read after the context has died, and without entering the driver.
struct track_record {
    uint32_t word;      // in `marks`: 2n - 1 once launch n of the track has started, 2n once it has ended
    uint32_t submitted; // the last n
    uint32_t is_broken; // a mark is missing
    uint32_t running_word;
    // While the word stays `running_word`: the launch, and the least time that it has run for.
    double running_for;
    struct launch_record running;
};

// Beside each row of `launches`.
struct position_record {
    uint64_t sequence;
    uint32_t track, number;
    uint32_t has_start_mark, unused;
};

enum {
    RECENT_TIMES = 6
};

// Of a kernel, or of the graphs that are launched from one place. Times are in seconds.
struct timing_record {
    uint32_t kernel, is_graph;
    uint64_t count, over_limit;
    double total;
    float first, recent[RECENT_TIMES]; // a ring
    float longest;
    uint64_t longest_ordinal, longest_blocks;
    struct site longest_site;
    // Under --slice the times above, but for the total, are those of each launch's longest part.
    float longest_whole;
    uint32_t why_long;      // a clause about the longest
    uint64_t sliced, parts; // the launches that ran in several parts, and those
};

enum {
    MARKS_PER_CONTEXT = 1024, // a page, so that each context maps its own
    MARKED_CONTEXTS = 32
};

#define PROGRESS_TABLES(X)                                            \
    X(24, watch, struct watch_record, 1)                              \
    X(25, tracks, struct track_record, MARKS_PER_CONTEXT)             \
    X(26, marks, uint32_t, (MARKED_CONTEXTS + 1) * MARKS_PER_CONTEXT) \
    X(27, timings, struct timing_record, 4096)                        \
    X(74, positions, struct position_record, 1 << 14)
