#include "check/forecasts.h"

#include "agent/recorder.h"
#include "agent/watcher.h"

#include <stdlib.h>

enum {
    DOUBTED_LAUNCHES = 4, // a kernel's first ones
    WATCHED_WORDS = 256,  // of the arguments
    GROWTH = 2,           // a grid or an argument that grows by less is no surprise
    MARGIN = 4            // a short launch fits into a slice this many times
};

// In seconds: what it costs to ready a launch, by itself and for each of its blocks.
#define READYING 5e-4
#define READYING_A_BLOCK 1.5e-8
#define AFFORDABLE_SHARE 0.01
// How much of a long launch is remembered after each short one.
#define MEMORY 0.9

struct forecast {
    double seconds, sampled_at;
    double trusted_seconds; // of the GPU's time since then, which may lie far ahead of the host's
    uint64_t awaited;       // the last launch that was larger than those before, until its time is in
    double largest_grid;
    uint32_t largest[WATCHED_WORDS];
};

// Graphs share the row of no kernel.
static struct forecast *forecasts[CAPACITY_kernels];
static uint32_t forecast_count;

// Any argument may be a count of steps, so each is taken for one.
static bool has_grown(struct forecast *forecast, const struct launch_record *launch) {
    const uint8_t *arguments = recording->arguments + launch->arguments % CAPACITY_arguments;
    bool is_larger = blocks_of(launch) > GROWTH * forecast->largest_grid;
    if (is_larger)
        forecast->largest_grid = blocks_of(launch);
    const struct kernel_record *kernel = &recording->kernels[launch->kernel];
    uint32_t *largest = forecast->largest;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) { // not the padding between them
        struct parameter_record place = recording->parameters[kernel->first_parameter + i];
        uint32_t end = place.offset + place.size;
        for (uint32_t at = place.offset;
             at < end && end <= launch->arguments_size && largest < forecast->largest + WATCHED_WORDS;
             at += 4, largest++) {
            uint32_t word = 0;
            end - at < 4 ? memcpy(&word, arguments + at, end - at) : memcpy(&word, arguments + at, 4);
            if (word > (uint64_t)GROWTH * *largest)
                *largest = word, is_larger = true;
        }
    }
    return is_larger;
}

bool forecast_is_short(const struct launch_record *launch) {
    LOCKED;
    struct forecast **known = &forecasts[launch->kernel];
    if (!*known && (*known = calloc(1, sizeof **known)))
        forecast_count++;
    struct forecast *forecast = *known;
    if (!forecast)
        return false;
    if (has_grown(forecast, launch))
        forecast->awaited = launch->sequence;
    // Data in memory may change a kernel's time too, so as many launches are doubted as can be afforded.
    double now = clock_seconds(CLOCK_MONOTONIC_COARSE),
           period = (READYING + READYING_A_BLOCK * blocks_of(launch)) * forecast_count / AFFORDABLE_SHARE;
    forecast->trusted_seconds += forecast->seconds;
    if (launch->ordinal > DOUBTED_LAUNCHES && !forecast->awaited &&
        forecast->seconds * MARGIN < recording->watch->slice && now - forecast->sampled_at < period &&
        forecast->trusted_seconds < period)
        return true;
    forecast->sampled_at = now;
    forecast->trusted_seconds = 0;
    return false;
}

double forecast_seconds(const struct launch_record *launch) {
    LOCKED;
    const struct forecast *forecast = forecasts[launch->kernel];
    return forecast && !forecast->awaited ? forecast->seconds : 0;
}

void forecast_learn(const struct launch_record *launch, double seconds) {
    LOCKED;
    struct forecast *forecast = forecasts[launch->kernel];
    if (!forecast)
        return;
    forecast->seconds = seconds > MEMORY * forecast->seconds ? seconds : MEMORY * forecast->seconds;
    if (launch->sequence >= forecast->awaited)
        forecast->awaited = 0;
}
