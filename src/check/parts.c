#include "check/parts.h"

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

#define PATIENCE_SECONDS 2.0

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

// Returns the room. The GPU may be held up by a kernel that waits for this very thread: that costs one wait.
static uint32_t await_room(uint32_t context, uint32_t needed) {
    static uint64_t stalled_at[CAPACITY_contexts]; // the progress then, plus one
    double patience = PATIENCE_SECONDS + LONGEST_STRETCH * recording->watch->slice, since = 0;
    for (uint64_t seen = UINT64_MAX;; usleep(100)) {
        struct survey found = series_survey(context);
        double now = clock_seconds(CLOCK_MONOTONIC);
        since = found.progress == seen ? since : now;
        seen = found.progress;
        if (now - since > patience)
            __atomic_store_n(&stalled_at[context], seen + 1, __ATOMIC_RELAXED);
        if (found.room >= needed || stopped_with ||
            __atomic_load_n(&stalled_at[context], __ATOMIC_RELAXED) == seen + 1)
            return found.room;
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

static CUresult queue(const struct cut *cut, struct series_record *series, struct slice_launch part,
                      part_launcher *launch, void *context) {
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
    LOCKED;
    series->queued = queued;
    series->is_open = result != CUDA_SUCCESS; // for good: nothing will tell when its cells are free
    return result;
}

bool parts_queue(const struct cut *cut, part_launcher *launch, void *context, CUresult *result) {
    const struct launch_record *whole = &cut->launch;
    struct slice_launch part = {.blocks = (uint32_t)blocks_of(whole)};
    struct series_record wanted = {whole->sequence, whole->kernel, .blocks = part.blocks,
                                   .queued = cut->parts + 1, .weight = weight_of(cut)};
    wanted.on_time = cut->parts + 1 > useful_parts(cut) ? cut->parts : cut->parts * 3 / 4;
    memcpy(part.grid, whole->grid, sizeof part.grid);
    memcpy(wanted.grid, whole->grid, sizeof wanted.grid);
    struct series_record *series = series_open(whole->context, wanted, &part);
    size_t words = (cut->parts + 2) * sizeof(struct slice_cell) / sizeof(uint32_t);
    if (series && ASK(cuMemsetD32Async, part.cell, 0, words, cut->stream)) {
        outcome_set(whole->sequence, "one of its parts was too long all the same");
        *result = queue(cut, series, part, launch, context);
        return true;
    }
    LOCKED;
    if (series)
        series->sequence = 0;
    outcome_set(whole->sequence, "there was no memory for cuwhy's record of its parts");
    return false;
}
