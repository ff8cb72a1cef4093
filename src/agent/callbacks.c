#include "agent/callbacks.h"

#include "agent/intercept.h"
#include "agent/recorder.h"

#include <stdlib.h>
#include <utlist.h>

struct callback {
    struct callback *prev, *next;
    CUstreamCallback function;
    CUstream stream;
    void *data;
    bool is_accepted, is_taken;
    int holders; // the call that adds it, and whoever runs it
};

static struct callback *pending;

// True for the one caller that gets to run or cancel it.
static bool take(struct callback *callback) {
    LOCKED;
    if (callback->is_taken)
        return false;
    DL_DELETE(pending, callback);
    return callback->is_taken = true;
}

static void let_go(struct callback *callback) {
    if (__atomic_sub_fetch(&callback->holders, 1, __ATOMIC_ACQ_REL) == 0)
        free(callback);
}

static void run(CUstream stream, CUresult status, void *data) {
    struct callback *callback = data;
    if (take(callback))
        callback->function(stream, status, callback->data);
    let_go(callback);
}

static CUresult add_callback(struct call *call) {
    struct callback *callback = call->argument[1] ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return forward(call);
    *callback = (struct callback){.function = ARGUMENT(call, 1, CUstreamCallback),
                                  .stream = ARGUMENT(call, 0, CUstream),
                                  .data = ARGUMENT(call, 2, void *),
                                  .holders = 2};
    {
        LOCKED;
        DL_APPEND(pending, callback);
    }
    call->argument[1] = (uintptr_t)run;
    call->argument[2] = (uintptr_t)callback;
    CUresult result = forward(call);
    callback->is_accepted = result == CUDA_SUCCESS;
    if (result != CUDA_SUCCESS && take(callback) && !stopped_with)
        callback->holders--;
    let_go(callback);
    return result;
}

static bool take_first(struct callback *copy) {
    LOCKED;
    struct callback *callback;
    DL_SEARCH_SCALAR(pending, callback, is_accepted, true);
    if (callback)
        *copy = *callback;
    return callback && take(callback);
}

// The records are not freed: the driver still holds them.
void callbacks_fail(CUresult error) {
    for (struct callback callback; take_first(&callback);)
        callback.function(callback.stream, error, callback.data);
}

const struct hook callback_hooks[] = {{"cuStreamAddCallback", 7000, add_callback}, {0}};
