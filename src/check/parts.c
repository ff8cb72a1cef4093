#include "check/parts.h"

#include "agent/fault.h"
#include "agent/timings.h"
#include "agent/watcher.h"
#include "check/forecasts.h"
#include "check/layer.h"
#include "check/series.h"

#include <unistd.h>

enum {
    FEWEST_PARTS = 120, // unless the grid has fewer waves
    LONGEST_STRETCH = 7,
    BYTES_PER_PLACE = 4096 // of arguments, in the queue
};

// In seconds. While no part runs, a long slice is no reason for a long wait.
#define PATIENCE 2.0
#define LONGEST_IDLE_SLICE 1.0

// The series that last got no further. They are not waited for again until they do.
static struct stall {
    uint64_t horizon;
    uint32_t left;
} stalls[CAPACITY_contexts];

static uint64_t last_finished;

static uint32_t least(double one, double other) {
    return (uint32_t)(one < other ? one : other);
}

// Each part takes at least one wave of blocks, unless the GPU is shared.
static double useful_parts(const struct cut *cut) {
    return blocks_of(&cut->launch) / cut->wave + 2;
}

static uint32_t weight_of(const struct cut *cut) {
    return 1 + (cut->launch.arguments_size + BYTES_PER_PLACE / 2) / BYTES_PER_PLACE;
}

void parts_note_finished(const struct launch_record *launch) {
    __atomic_store_n(&last_finished, launch->sequence, __ATOMIC_RELAXED);
}

static double patience(bool is_running) {
    double slice = recording->watch->slice;
    return PATIENCE +
           LONGEST_STRETCH * (is_running || slice < LONGEST_IDLE_SLICE ? slice : LONGEST_IDLE_SLICE);
}

static bool is_worth_a_wait(uint32_t context, uint64_t horizon, struct survey found, double still_for) {
    LOCKED;
    struct stall *stall = &stalls[context];
    if (still_for > patience(found.is_running))
        *stall = (struct stall){horizon, found.left};
    return found.left > (series_survey(context, stall->horizon).left == stall->left ? stall->left : 0);
}

// Returns the room. The GPU may be held up until this very thread goes on, and other threads may launch for
// ever. So only the launches that are there already are waited for, and each further round asks for less.
static uint32_t await_room(uint32_t context, uint32_t needed) {
    uint64_t horizon = __atomic_load_n(&recording->process->launch_count, __ATOMIC_RELAXED),
             seen_finished = 0;
    double since = clock_seconds(CLOCK_MONOTONIC);
    for (uint32_t seen_left = 0;; usleep(100)) {
        struct survey found = series_survey(context, horizon);
        if (found.room >= needed || stopped_with)
            return found.room;
        timings_collect();
        uint64_t finished = __atomic_load_n(&last_finished, __ATOMIC_RELAXED);
        double now = clock_seconds(CLOCK_MONOTONIC);
        if (found.left != seen_left || (finished != seen_finished && finished <= horizon))
            since = now;
        seen_left = found.left;
        seen_finished = finished;
        if (!is_worth_a_wait(context, horizon, found, now - since)) {
            needed /= 2;
            horizon = __atomic_load_n(&recording->process->launch_count, __ATOMIC_RELAXED);
            since = now;
        }
    }
}

void parts_await_room(struct cut *cut) {
    uint32_t weight = weight_of(cut), fitting = QUEUE_ROOM / weight, most = least(useful_parts(cut), fitting);
    uint32_t needed = least(most, FEWEST_PARTS + 2 * cut->expected_seconds / recording->watch->slice);
    uint32_t room = await_room(cut->launch.context, needed * weight) / weight;
    // Of a launch that nothing is known of, expect the worst.
    uint32_t wanted = !cut->expected_seconds && room / 2 > needed ? room / 2 : needed;
    cut->parts = least(least(wanted, most), room);
    if (cut->parts < 2) {
        cut->parts = 0;
        outcome_set(cut->launch.sequence, "earlier launches filled the GPU's queue and did not get on");
    }
}

// A block that finds nothing to do still takes time. If n parts have not sufficed, the next is unlikely to
// get through much more than an nth of the grid. The last must be able to take all that is left.
static uint32_t blocks_of_part(const struct cut *cut, uint32_t on_time, uint32_t part) {
    double all = blocks_of(&cut->launch), share = (part < on_time ? 2.0 : LONGEST_STRETCH) / (part + 1);
    return part + 1 == cut->parts ? (uint32_t)all : least(all, share * all + 2.0 * cut->wave);
}

// When parts are running out, longer ones are better than one that takes all the rest.
static int64_t time_of_part(const struct cut *cut, uint32_t on_time, uint32_t part) {
    if (part + 1 >= cut->parts)
        return INT64_MAX;
    double stretch = part < on_time ? 0 : (LONGEST_STRETCH - 1.0) * (part - on_time) / (cut->parts - on_time);
    return (int64_t)(recording->watch->slice * 1e9 * (1 + stretch));
}

// The driver has refused the launch. Its cells are free once the stream is past their clearing, which a log
// then shows as a part would have.
static bool give_back(const struct cut *cut, struct series_record *series, uint64_t log) {
    series->blocks = 0;
    return ASK(cuStreamWriteValue32_v2, cut->stream, log, 1, 0);
}

static CUresult queue(const struct cut *cut, struct series_record *series, struct slice_launch part,
                      part_launcher *launch, void *context) {
    uint64_t first_log = part.log;
    uint32_t queued = 0, seen = 0;
    CUresult result = CUDA_SUCCESS;
    for (bool is_last = false; !is_last && result == CUDA_SUCCESS; queued += result == CUDA_SUCCESS) {
        is_last = queued == cut->parts;
        // A short launch is over before many parts are queued.
        for (const struct slice_log *log; (log = series_log(series, seen)); seen++)
            is_last |= log->first >= series->blocks;
        part.cell += sizeof(struct slice_cell);
        part.nanoseconds = time_of_part(cut, series->on_time, queued);
        result = launch(&part, is_last ? 1 : blocks_of_part(cut, series->on_time, queued), context);
        part.log += sizeof(struct slice_log);
    }
    bool is_given_back = !queued && !is_fatal(result) && give_back(cut, series, first_log);
    LOCKED;
    series->queued = queued + is_given_back;
    series->is_open =
        result != CUDA_SUCCESS && !is_given_back; // for good: nothing will tell when its cells are free
    return result;
}

static struct series_record *open_series(const struct cut *cut, struct slice_launch *first) {
    const struct launch_record *whole = &cut->launch;
    *first = (struct slice_launch){.blocks = (uint32_t)blocks_of(whole)};
    struct series_record wanted = {whole->sequence, whole->kernel, .blocks = first->blocks,
                                   .queued = cut->parts + 1, .weight = weight_of(cut)};
    wanted.on_time = cut->parts + 1 > useful_parts(cut) ? cut->parts : cut->parts * 3 / 4;
    memcpy(first->grid, whole->grid, sizeof first->grid);
    memcpy(wanted.grid, whole->grid, sizeof wanted.grid);
    return series_open(whole->context, wanted, first);
}

bool parts_queue(struct cut *cut, part_launcher *launch, void *context, CUresult *result) {
    struct series_record *series = NULL;
    struct slice_launch part;
    // Another thread may have taken the room.
    while (cut->parts && series_prepare(cut->launch.context) && !(series = open_series(cut, &part)))
        parts_await_room(cut);
    size_t words = (cut->parts + 2) * sizeof(struct slice_cell) / sizeof(uint32_t);
    if (series && ASK(cuMemsetD32Async, part.cell, 0, words, cut->stream)) {
        outcome_set(cut->launch.sequence, "one of its parts was too long all the same");
        *result = queue(cut, series, part, launch, context);
        return true;
    }
    LOCKED;
    if (series)
        series->sequence = 0;
    if (cut->parts)
        outcome_set(cut->launch.sequence, "there was no memory for cuwhy's record of its parts");
    return false;
}
