// Queues a launch as a series of parts. All are queued at once, in the program's own stream: a thread that
// fed them in later could be held up by the very wait that needs them.
#pragma once

#include "capture/layout.h"

#include <cuda.h>

struct cut {
    struct launch_record launch;
    CUstream stream;
    uint32_t wave;           // how many of its blocks the GPU holds at once
    double expected_seconds; // 0 if it is not known
    uint32_t parts;
};

// Sets `parts`, to 0 if it must run whole. Waits while earlier launches fill the queue, but only as long as
// they get on.
void parts_await_room(struct cut *cut);
// Any launch that was timed has finished.
void parts_note_finished(const struct launch_record *launch);

typedef CUresult part_launcher(const struct slice_launch *part, uint32_t blocks, void *context);
// False if nothing was queued: the launch must run whole.
bool parts_queue(struct cut *cut, part_launcher *launch, void *context, CUresult *result);
