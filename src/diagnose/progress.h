// Kernels that take too long: by a watchdog's measure, or for ever.
#pragma once

#include "diagnose/inquiry.h"
#include "symbols/running_grids.h"

enum {
    ERROR_LAUNCH_TIMEOUT = 702
};

// timeout.c: a real timeout. False if no marks show where the GPU was.
bool diagnose_timeout(struct capture *capture, struct findings *findings);
// What --watchdog predicts, and the table of --timings.
void diagnose_timings(struct capture *capture, struct findings *findings);

// slices.c: the first two are for a finding of a timeout. Each says nothing where it does not apply.
void advise_slicing(const struct capture *capture, json_t *finding, double blocks, double limit);
void explain_unsliced(const struct capture *capture, json_t *finding, const char *reason);
const char *why_unsliced(const struct capture *capture, const struct launch_record *launch);
void note_slices(struct capture *capture, const struct timing_record *timing, struct findings *findings);

// hang.c
void diagnose_hangs(struct capture *capture, struct findings *findings);

// waiting_threads.c
struct place busiest_place(const struct running_grid *grid);
void explain_threads(struct inquiry *inquiry, const struct running_grid *grid);

// unfinished.c: what these share.
enum stage {
    STAGE_UNKNOWN, // it has no marks
    STAGE_QUEUED,
    STAGE_NEXT, // the first of its stream with no end mark, and it has no start mark
    STAGE_RUNNING,
    STAGE_ENDED
};

enum stage launch_stage(const struct capture *capture, const struct launch_record *launch);
// Whether the track's `running` launch still is.
bool track_is_running(const struct capture *capture, const struct track_record *track);

// An inquiry with no fault, and no suspects yet.
void unfinished_init(struct inquiry *inquiry, struct capture *capture);
void unfinished_deinit(struct inquiry *inquiry);
// Sets `kernel` if all the suspects are of one.
void settle_kernel(struct inquiry *inquiry);

// "kernel solve" or "a graph": `symbol` may be "".
struct phrase subject_phrase(const char *symbol, bool is_graph);
void kernel_facts(json_t *finding, const char *symbol);
void gpu_fact(const struct capture *capture, json_t *finding, uint32_t context); // none for context 0
// Says which launch it was, and where it was made.
void explain_call(struct inquiry *inquiry, const struct launch_record *call);
