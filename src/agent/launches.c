#include "agent/launches.h"

#include "agent/contexts.h"
#include "agent/fences.h"
#include "agent/graphs.h"
#include "agent/kernels.h"
#include "agent/recorder.h"
#include "agent/stacks.h"
#include "agent/streams.h"
#include "agent/tracks.h"

#include <sched.h>

struct request {
    uint32_t kernel, graph;
    uint64_t ordinal; // of a graph
    uint64_t stream;
    uint32_t grid[3], block[3], shared_size;
    struct given_arguments arguments;
};

struct ticket {
    uint64_t sequence, ordinal, arguments;
};

// One atomic operation for three counters.
static struct ticket take_ticket(const struct request *request, size_t size) {
    static bool is_busy;
    struct process_record *process = recording->process;
    while (__atomic_test_and_set(&is_busy, __ATOMIC_ACQUIRE))
        sched_yield();
    struct ticket ticket = {++process->launch_count, request->ordinal, process->argument_bytes};
    if (request->kernel)
        ticket.ordinal = ++recording->kernels[request->kernel].launch_count;
    size_t room = CAPACITY_arguments - ticket.arguments % CAPACITY_arguments;
    ticket.arguments += size > room ? room : 0; // a block never wraps around the end of the ring
    process->argument_bytes = ticket.arguments + ((size + 7) & -8);
    __atomic_clear(&is_busy, __ATOMIC_RELEASE);
    return ticket;
}

static bool is_finished(const struct launch_record *launch) {
    return launch_is_finished(launch, recording->streams, CAPACITY_streams);
}

// A long kernel may outlast a whole ring of launches on other streams. One row stands for all such.
static __attribute__((noinline)) void note_overwritten(const struct launch_record *launch) {
    if (!launch->sequence || is_finished(launch))
        return;
    LOCKED;
    struct launch_record *lost = recording->lost_launch;
    bool is_alone = !lost->sequence || is_finished(lost) || lost->stream == launch->stream;
    *lost = *launch;
    lost->stream = is_alone ? launch->stream : EVERY_STREAM;
    recording->used.lost_launch = 1;
}

// Recorded before the call, which may wait for the kernel and so never return.
static CUresult launch(struct call *call, const struct request *request) {
    size_t size = arguments_size(request->kernel, request->arguments);
    struct ticket ticket = take_ticket(request, size);
    struct launch_record *row = &recording->launches[(ticket.sequence - 1) % CAPACITY_launches];
    uint8_t *arguments = recording->arguments + ticket.arguments % CAPACITY_arguments;
    uint64_t stream = stream_key(call, request->stream);
    if (row->stream != stream)
        note_overwritten(row);
    __atomic_store_n(&row->sequence, 0, __ATOMIC_RELEASE);
    arguments_copy(request->kernel, request->arguments, arguments, size);
    row->ordinal = ticket.ordinal;
    row->began = clock_now();
    row->submitted = row->result = 0;
    row->stream = stream;
    row->arguments = ticket.arguments;
    row->arguments_size = size;
    row->kernel = request->kernel;
    row->graph = request->graph;
    if (!call->thread->context)
        call->thread->context = context_current();
    row->context = call->thread->context;
    for (int axis = 0; axis < 3; axis++) {
        row->grid[axis] = request->grid[axis];
        row->block[axis] = request->block[axis];
    }
    row->shared_size = request->shared_size;
    // A new stack is unwound while the kernel runs, unless something needs it before the call returns.
    bool is_needed_now = launches_are_tracked || recording->process->has_blocking_launches CHECKING(|| true);
    row->site = (is_needed_now ? site_of : site_if_known)(call, request->kernel);
    __atomic_store_n(&row->sequence, ticket.sequence, __ATOMIC_RELEASE);
    // The next launch's rows arrive while the driver works.
    __builtin_prefetch((char *)(row + 2) - 64, 1);
    __builtin_prefetch(row + 2, 1);
    __builtin_prefetch(arguments + size + 64, 1);

    CHECKING(checking_expect_launch(row));
    CHECKING(slicing_expect_launch(call, row, stream_meant(call, request->stream)));
    struct fence *fence = fence_prepare(call, request->stream, row->context);
    CUresult result = __builtin_expect(launches_are_tracked, false) ? track_launch(call, row, request->stream)
                                                                    : forward(call);
    if (fence && result == CUDA_SUCCESS)
        result = fence_owe(call, fence);
    if (row->sequence == ticket.sequence) {
        row->result = result;
        row->submitted = clock_now();
        if (!row->site.native)
            row->site = site_of(call, request->kernel);
    }
    return result;
}

CUresult launch_graph(struct call *call, uint32_t graph, uint64_t ordinal, uint64_t stream) {
    if (stream_is_capturing(stream_meant(call, stream)))
        return forward(call);
    return launch(call, &(struct request){.graph = graph, .ordinal = ordinal, .stream = stream});
}

static CUresult launch_kernel(struct call *call, const struct request *request) {
    if (recording->process->fatal_error) // the ring is evidence now
        return forward(call);
    CUstream stream = stream_meant(call, request->stream);
    if (!stream_is_capturing(stream))
        return launch(call, request);
    CUresult result = forward(call);
    if (result == CUDA_SUCCESS)
        graphs_note_captured(call, stream, request->kernel);
    return result;
}

enum form {
    COOPERATIVE,
    PLAIN,
    CONFIGURED
};

// Returns the kernel's handle.
static uint64_t read_request(const struct call *call, struct request *request) {
    const uint64_t *a = call->argument;
    enum form form = call->entry->hook->detail;
    if (form != CONFIGURED) {
        *request = (struct request){0,
                                    0,
                                    0,
                                    a[8],
                                    {a[1], a[2], a[3]},
                                    {a[4], a[5], a[6]},
                                    a[7],
                                    {(void **)a[9], form == PLAIN ? (void **)a[10] : NULL}};
        return a[0];
    }
    static const CUlaunchConfig none;
    const CUlaunchConfig *c = a[0] ? (const CUlaunchConfig *)a[0] : &none;
    *request = (struct request){0,
                                0,
                                0,
                                (uintptr_t)c->hStream,
                                {c->gridDimX, c->gridDimY, c->gridDimZ},
                                {c->blockDimX, c->blockDimY, c->blockDimZ},
                                c->sharedMemBytes,
                                {(void **)a[2], (void **)a[3]}};
    return a[1];
}

uint64_t launch_shape(const struct call *call, uint32_t grid[3], uint32_t block[3], uint32_t *shared_size) {
    struct request request = {0};
    uint64_t handle = call->entry->hook ? read_request(call, &request) : 0;
    memcpy(grid, request.grid, sizeof request.grid);
    memcpy(block, request.block, sizeof request.block);
    *shared_size = request.shared_size;
    return handle;
}

// All that cuwhy adds to a launch is here, so it is compiled as one piece.
static __attribute__((flatten)) CUresult intercept_launch(struct call *call) {
    struct request request;
    uint64_t handle = read_request(call, &request);
    request.kernel = kernel_of(handle);
    return launch_kernel(call, &request);
}

const struct hook launch_hooks[] = {{"cuLaunchKernel", 7000, intercept_launch, PLAIN},
                                    {"cuLaunchCooperativeKernel", 9000, intercept_launch, COOPERATIVE},
                                    {"cuLaunchKernelEx", 11060, intercept_launch, CONFIGURED},
                                    {0}};
