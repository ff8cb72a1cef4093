#include "agent/tracks.h"

#include "agent/driver.h"
#include "agent/map.h"
#include "agent/recorder.h"
#include "agent/streams.h"
#include "agent/watcher.h"

#include <stdlib.h>

struct track tracks[CAPACITY_tracks];
bool launches_are_tracked;

static bool has_watchdog[CAPACITY_contexts];

CUstreamCaptureMode capture_relax(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    capture_restore(&mode);
    return mode;
}

void capture_restore(CUstreamCaptureMode *mode) {
    (void)ASK(cuThreadExchangeStreamCaptureMode, mode);
}

static void start(void) {
    struct watch_record *watch = recording->watch;
    char *options = getenv(VARIABLE_WATCH);
    if (options) {
        watch->watchdog = (double)strtoull(options, &options, 10) / 1e9;
        watch->hang_after = (double)strtoull(options, &options, 10) / 1e9;
        watch->wants_timings = strtoull(options, NULL, 10);
    }
    recording->used.watch = 1;
    launches_are_tracked = timings_are_wanted() || watch->hang_after > 0;
    watcher_start();
}

void tracks_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

void tracks_add_context(uint32_t context, bool is_limited) {
    has_watchdog[context] = is_limited;
    launches_are_tracked |= is_limited;
}

static bool is_idle(size_t index) {
    const struct track_record *record = &recording->tracks[index];
    return recording->marks[record->word] == 2 * record->submitted && !tracks[index].timers.pending;
}

void tracks_end_context(uint32_t context) {
    for (size_t i = 1; i < recording->used.tracks; i++)
        if (tracks[i].context == context && recording->tracks[i].word)
            recording->marks[recording->tracks[i].word] = 2 * recording->tracks[i].submitted;
}

// When the table is full, a stream takes over an idle track of its context.
static size_t choose_track(uint32_t context, uint64_t stream) {
    static struct map known;
    LOCKED;
    size_t index = map_get(&known, hash_word(context, stream));
    if (index && tracks[index].context == context && tracks[index].stream == stream)
        return index;
    index = RESERVE(tracks, 1);
    for (size_t i = 1; !index && i < CAPACITY_tracks; i++)
        if (tracks[i].context == context && is_idle(i))
            index = i;
    if (index) {
        map_put(&known, hash_word(context, tracks[index].stream), 0);
        map_put(&known, hash_word(context, stream), index);
        tracks[index].context = context;
        tracks[index].stream = stream;
    }
    return index;
}

// The GPU's address of the track's word, or 0. Asked anew each time, since a mapping ends with its context.
static CUdeviceptr map_word(uint32_t context, size_t index) {
    static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
    if (context > MARKED_CONTEXTS || recording->tracks[index].is_broken)
        return 0;
    size_t size = MARKS_PER_CONTEXT * sizeof(uint32_t),
           first = -(uintptr_t)recording->marks % size / sizeof(uint32_t) + (context - 1) * MARKS_PER_CONTEXT;
    uint32_t *page = recording->marks + first;
    CUdeviceptr address;
    if (!ASK(cuMemHostGetDevicePointer_v2, &address, page, 0)) {
        RELAXED;
        pthread_mutex_lock(&registering);
        (void)ASK(cuMemHostRegister_v2, page, size,
                  CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
        pthread_mutex_unlock(&registering);
        if (!ASK(cuMemHostGetDevicePointer_v2, &address, page, 0)) {
            recording->tracks[index].is_broken = !recording->tracks[index].word; // else the context has died
            return 0;
        }
    }
    recording->used.marks = CAPACITY_marks;
    recording->used.positions = CAPACITY_positions;
    recording->tracks[index].word = first + index;
    return address + index * sizeof(uint32_t);
}

static void write_mark(struct track_record *record, CUstream stream, CUdeviceptr word, uint32_t value) {
    CUresult result = driver_call(driver.cuStreamWriteValue32_v2, WORDS(stream, word, value, 0, 0, 0, 0));
    // Once the watchdog has struck, every call fails, and the marks are the evidence.
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_LAUNCH_TIMEOUT)
        record->is_broken = true;
}

static bool wants_marks(const struct launch_record *launch) {
    return recording->watch->hang_after > 0 || has_watchdog[launch->context];
}

static CUresult launch_on_track(struct call *call, const struct launch_record *launch, CUstream stream,
                                size_t index) {
    struct track_record *record = &recording->tracks[index];
    struct watch_record *watch = recording->watch;
    CUdeviceptr word = wants_marks(launch) ? map_word(launch->context, index) : 0;
    if (wants_marks(launch) && !word)
        __atomic_add_fetch(&watch->unmarked, 1, __ATOMIC_RELAXED);
    if (word) {
        // With one stream, the launch that a watchdog stopped is the first that has no end mark.
        bool has_start = watch->hang_after > 0 || recording->used.tracks > 2;
        recording->positions[(launch->sequence - 1) % CAPACITY_positions] =
            (struct position_record){launch->sequence, index, ++record->submitted, has_start};
        if (has_start)
            write_mark(record, stream, word, 2 * record->submitted - 1);
    }
    CUresult result =
        timings_are_wanted() ? timed_launch(call, launch, stream, &tracks[index].timers) : forward(call);
    if (word)
        write_mark(record, stream, word, 2 * record->submitted);
    return result;
}

__attribute__((noinline)) CUresult track_launch(struct call *call, const struct launch_record *launch,
                                                uint64_t stream) {
    size_t index = launch->context ? choose_track(launch->context, launch->stream) : 0;
    if (!index) {
        __atomic_add_fetch(&recording->watch->unmarked, 1, __ATOMIC_RELAXED);
        __atomic_add_fetch(&recording->watch->untimed, 1, __ATOMIC_RELAXED);
        return forward(call);
    }
    struct launch_record copy = *launch; // the ring may come round while the call waits
    pthread_mutex_lock(&tracks[index].lock);
    CUresult result = launch_on_track(call, &copy, stream_meant(call, stream), index);
    pthread_mutex_unlock(&tracks[index].lock);
    return result;
}
