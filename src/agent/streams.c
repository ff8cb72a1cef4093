#include "agent/streams.h"

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/map.h"
#include "agent/recorder.h"

enum {
    EVENT_SLOTS = 4096
};

static int open_captures;

// Where each event was last recorded. Like the streams' own table it forgets on a collision, which only
// leaves more launches under suspicion.
static struct event {
    uint64_t handle;
    struct stream_record mark;
} events[EVENT_SLOTS];

static uint64_t timed_events[EVENT_SLOTS];

bool streams_are_being_captured(void) {
    return __atomic_load_n(&open_captures, __ATOMIC_RELAXED) > 0;
}

bool stream_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status;
    return streams_are_being_captured() && stream != CU_STREAM_LEGACY &&
           ASK(cuStreamIsCapturing, stream, &status) && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult begin_capture(struct call *call) {
    CUresult result = forward(call);
    __atomic_add_fetch(&open_captures, result == CUDA_SUCCESS, __ATOMIC_RELAXED);
    return result;
}

static CUresult end_capture(struct call *call) {
    CUstream stream = stream_meant(call, call->argument[0]);
    bool was_capturing = stream_is_capturing(stream);
    CUresult result = forward(call);
    __atomic_sub_fetch(&open_captures, was_capturing && !stream_is_capturing(stream), __ATOMIC_RELAXED);
    return result;
}

static struct stream_record mark_now(uint32_t context, uint64_t stream) {
    return (struct stream_record){stream, clock_tick(), context};
}

// If the call succeeds, the work before the mark has finished.
static CUresult wait_for(struct call *call, struct stream_record mark) {
    CUresult result = forward(call);
    if (result != CUDA_SUCCESS || !mark.context)
        return result;
    LOCKED;
    struct stream_record *slot = &recording->streams[stream_slot(mark.context, mark.stream)];
    if (slot->context != mark.context || slot->stream != mark.stream || slot->finished < mark.finished)
        *slot = mark;
    return result;
}

static CUresult wait_for_context(struct call *call) {
    CUcontext given = call->entry->hook->detail ? ARGUMENT(call, 0, CUcontext) : NULL;
    return wait_for(call, mark_now(given ? context_known(given) : context_current(), EVERY_STREAM));
}

static CUresult wait_for_stream(struct call *call) {
    return wait_for(call, mark_now(context_current(), stream_key(call, call->argument[0])));
}

static CUresult copy_to_host(struct call *call) {
    return wait_for(call, mark_now(call->argument[2] ? context_current() : 0, stream_key(call, 0)));
}

static struct event *event_slot(const struct call *call) {
    return &events[hash_word(0, call->argument[0]) % EVENT_SLOTS];
}

static CUresult record_event(struct call *call) {
    bool is_captured = stream_is_capturing(stream_meant(call, call->argument[1]));
    struct stream_record mark =
        mark_now(is_captured ? 0 : context_current(), stream_key(call, call->argument[1]));
    CUresult result = forward(call);
    LOCKED;
    *event_slot(call) = (struct event){result == CUDA_SUCCESS ? call->argument[0] : 0, mark};
    return result;
}

static CUresult wait_for_event(struct call *call) {
    struct event event;
    {
        LOCKED;
        event = *event_slot(call);
    }
    return event.handle == call->argument[0] ? wait_for(call, event.mark) : forward(call);
}

static CUresult create_event(struct call *call) {
    CUresult result = forward(call);
    uint64_t handle = result == CUDA_SUCCESS ? *ARGUMENT(call, 0, uint64_t *) : 0;
    timed_events[hash_word(0, handle) % EVENT_SLOTS] =
        call->argument[1] & CU_EVENT_DISABLE_TIMING ? 0 : handle;
    return result;
}

bool records_timed_event(const struct call *call) {
    return call->entry->hook && call->entry->hook->run == record_event &&
           timed_events[hash_word(0, call->argument[0]) % EVENT_SLOTS] == call->argument[0];
}

// A new event may get the same handle, and waiting for one that was never recorded succeeds at once.
static CUresult destroy_event(struct call *call) {
    event_slot(call)->handle = 0;
    return forward(call);
}

const struct hook stream_hooks[] = {{"cuStreamBeginCapture", 10000, begin_capture},
                                    {"cuStreamBeginCapture_v2", 10010, begin_capture},
                                    {"cuStreamBeginCaptureToGraph", 12030, begin_capture},
                                    {"cuStreamBeginRecaptureToGraph", 13030, begin_capture},
                                    {"cuStreamEndCapture", 10000, end_capture},
                                    {"cuCtxSynchronize", 2000, wait_for_context, false},
                                    {"cuCtxSynchronize_v2", 13000, wait_for_context, true},
                                    {"cuStreamSynchronize", 7000, wait_for_stream},
                                    {"cuStreamQuery", 7000, wait_for_stream},
                                    {"cuMemcpyDtoH_v2", 7000, copy_to_host},
                                    {"cuEventCreate", 2000, create_event},
                                    {"cuEventRecord", 7000, record_event},
                                    {"cuEventRecordWithFlags", 11010, record_event},
                                    {"cuEventSynchronize", 2000, wait_for_event},
                                    {"cuEventQuery", 2000, wait_for_event},
                                    {"cuEventDestroy", 2000, destroy_event},
                                    {"cuEventDestroy_v2", 4000, destroy_event},
                                    {0}};
