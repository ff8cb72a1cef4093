#include "agent/timings.h"

#include "agent/driver.h"
#include "agent/launches.h"
#include "agent/map.h"
#include "agent/recorder.h"
#include "agent/streams.h"
#include "agent/tracks.h"
#include "agent/watcher.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    COLLECT_EVERY = 64
};

// A launch call that takes longer has done more than queue the kernel.
#define SLOW_CALL_SECONDS 200e-6

struct timer {
    struct timer *prev, *next;
    CUevent start, end;
    double host_time; // between the events, but not the kernel's
    struct launch_record launch;
};

bool timings_are_wanted(void) {
    return recording->watch->wants_timings || recording->watch->watchdog > 0 || recording->watch->slice > 0;
}

// A launch counts as untimed until its time is in, so that the count is right however the process ends.
static void count_untimed(int change) {
    __atomic_add_fetch(&recording->watch->untimed, change, __ATOMIC_RELAXED);
}

static void add_time(const struct launch_record *launch, float seconds) {
    static struct map rows;
    LOCKED;
    uint64_t key =
        launch->graph ? hash_bytes(0, &launch->site, sizeof launch->site) : hash_word(0, launch->kernel);
    uint32_t row = map_get(&rows, key);
    if (!row && (row = RESERVE(timings, 1)))
        map_put(&rows, key, row);
    if (!row)
        return;
    struct timing_record *timing = &recording->timings[row];
    if (!timing->count)
        *timing = (struct timing_record){launch->kernel, launch->graph != 0, .first = seconds};
    CHECKING(seconds = slicing_count(launch, seconds, timing));
    if (seconds >= timing->longest) {
        timing->longest = seconds;
        timing->longest_ordinal = launch->ordinal;
        timing->longest_blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
        timing->longest_site = launch->site;
    }
    timing->recent[timing->count++ % RECENT_TIMES] = seconds;
    timing->total += seconds;
    timing->over_limit += recording->watch->watchdog > 0 && seconds > recording->watch->watchdog;
    count_untimed(-1);
}

static void collect(struct timers *timers) {
    // Asking about an event of a stream that has since begun a capture could invalidate that capture.
    if (!timers->pending || streams_are_being_captured())
        return;
    RELAXED;
    for (struct timer *timer; (timer = timers->pending);) {
        float milliseconds;
        CUresult result = driver_call(driver.cuEventElapsedTime,
                                      WORDS(&milliseconds, timer->start, timer->end, 0, 0, 0, 0));
        if (result == CUDA_ERROR_NOT_READY)
            return;
        if (result == CUDA_SUCCESS) {
            double seconds = milliseconds / 1e3 - timer->host_time;
            add_time(&timer->launch, seconds > 0 ? (float)seconds : 0);
        }
        DL_DELETE(timers->pending, timer);
        DL_PREPEND(timers->spare, timer);
    }
}

static void destroy(struct timer *timer) {
    if (timer->start)
        (void)ASK(cuEventDestroy_v2, timer->start);
    if (timer->end)
        (void)ASK(cuEventDestroy_v2, timer->end);
    free(timer);
}

void timings_collect(void) {
    for (size_t i = 1; recording && i < recording->used.tracks; i++)
        if (tracks[i].timers.pending && pthread_mutex_trylock(&tracks[i].lock) == 0) {
            collect(&tracks[i].timers);
            pthread_mutex_unlock(&tracks[i].lock);
        }
}

void timings_let_go(void) {
    for (size_t i = 1; i < recording->used.tracks; i++) {
        // A thread that is launching is using a context that stays.
        if (pthread_mutex_trylock(&tracks[i].lock) != 0)
            continue;
        struct timers *timers = &tracks[i].timers;
        collect(timers);
        DL_CONCAT(timers->spare, timers->pending);
        struct timer *timer, *following;
        DL_FOREACH_SAFE (timers->spare, timer, following)
            destroy(timer);
        *timers = (struct timers){0};
        pthread_mutex_unlock(&tracks[i].lock);
    }
}

// Registered after the runtime's own handler, so it runs while the driver still works.
static void collect_at_exit(void) {
    atexit(timings_collect);
}

static struct timer *take_timer(struct timers *timers) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct timer *timer = timers->spare;
    if (timer) {
        DL_DELETE(timers->spare, timer);
        return timer;
    }
    pthread_once(&once, collect_at_exit);
    timer = calloc(1, sizeof *timer);
    if (!timer || (ASK(cuEventCreate, &timer->start, CU_EVENT_DEFAULT) &&
                   ASK(cuEventCreate, &timer->end, CU_EVENT_DEFAULT)))
        return timer;
    destroy(timer);
    return NULL;
}

// A kernel's first launch may load or compile it, which must not count as its time.
static void load_kernel(const struct call *call) {
    uint32_t grid[3], block[3], shared_size;
    uint64_t handle = launch_shape(call, grid, block, &shared_size);
    const char *name;
    CUfunction function = (CUfunction)handle;
    if (!ASK(cuKernelGetName, &name, handle) || ASK(cuKernelGetFunction, &function, handle))
        (void)ASK(cuFuncLoad, function);
}

// If the first event was passed before a slow call returned, the GPU was waiting for that call.
static double time_lost(const struct timer *timer, double call_time) {
    if (call_time < SLOW_CALL_SECONDS || recording->process->has_blocking_launches)
        return 0;
    RELAXED;
    return ASK(cuEventQuery, timer->start) ? call_time : 0;
}

CUresult timed_launch(struct call *call, const struct launch_record *launch, CUstream stream,
                      struct timers *timers) {
    CHECKING(if (slicing_skips_timing()) return forward(call));
    if (++timers->launches % COLLECT_EVERY == 0)
        collect(timers);
    if (launch->kernel && launch->ordinal == 1)
        load_kernel(call);
    struct timer *timer = take_timer(timers);
    bool has_started = timer && ASK(cuEventRecord, timer->start, stream);
    double called_at = clock_seconds(CLOCK_MONOTONIC);
    CUresult result = forward(call);
    double call_time = clock_seconds(CLOCK_MONOTONIC) - called_at;
    count_untimed(result == CUDA_SUCCESS);
    if (has_started && result == CUDA_SUCCESS && ASK(cuEventRecord, timer->end, stream)) {
        timer->launch = *launch;
        timer->host_time = time_lost(timer, call_time);
        DL_APPEND(timers->pending, timer);
    } else if (timer) {
        DL_PREPEND(timers->spare, timer);
    }
    return result;
}
