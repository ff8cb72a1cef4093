// The evidence that the agent records: tables of fixed-size rows. The same rows make up the shared mapping of
// a live process and a stored capture, so they may only grow at their end, and zero must mean "not known".
// A row refers to another by its index, and to text by its offset in `strings`. Index and offset 0 are none.
#pragma once

#include "capture/host.h"
#include "capture/job.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Events are ordered by a logical clock, which everything but a launch advances. An event at tick T came
// before a launch whose `began` is above T, and after one whose `submitted` is at most T.

// Where the program made a call: the innermost rows in `frames`.
struct site {
    uint32_t native, python;
};

enum dump_state {
    DUMP_UNSUPPORTED,
    DUMP_ENABLED,
    DUMP_DECLINED, // --no-dump
    DUMP_USERS_OWN,
    DUMP_UNDER_MPS,
    DUMP_UNDER_DEBUGGER,
    DUMP_FILE_LIMIT
};

enum ending {
    ENDING_UNKNOWN,
    ENDING_EXIT,
    ENDING_SIGNAL,
    ENDING_NOT_YET // it outlived the program
};

// Evidence that did not fit.
enum loss {
    LOST_ALLOCATIONS = 1,
    LOST_GRAPH_NODES = 2
};

struct process_record {
    uint64_t clock;
    uint64_t launch_count, argument_bytes; // ever written to the two rings
    uint64_t started_at;                   // seconds since 1970
    uint32_t pid;
    int32_t rank; // -1 if none
    uint32_t host, program;
    uint32_t driver_version;
    uint32_t dump_state;
    uint32_t losses;
    uint32_t ending, status;
    uint32_t fatal_error; // the CUresult that ended the process's use of the GPU
    uint32_t noticed_by;  // the name of the first call that returned it
    uint32_t noticed_context;
    struct site noticed_at;
    uint32_t has_blocking_launches, unused; // CUDA_LAUNCH_BLOCKING
    uint64_t run_has_failed;                // set by the monitor, for a child whose own ending is unknown
};

struct context_record {
    uint8_t uuid[16];
    uint32_t ordinal, name;
    uint32_t reaches_pageable_memory;
    uint32_t pci;
};

// A program or library on the host.
struct module_record {
    uint32_t path, build_id_size;
    uint8_t build_id[32];
};

// Stacks are a tree: each frame names its caller, which has a lower index.
struct frame_record {
    uint32_t caller;
    uint32_t module; // native: a return address at `offset` in this module
    uint64_t offset;
    uint32_t file, function, line; // Python
    uint32_t unused;
};

struct kernel_record {
    uint64_t launch_count;
    uint32_t name;
    uint32_t library; // the path of the file that its code came from
    uint32_t first_parameter, parameter_count, parameters_size;
    uint32_t flags;
};

enum kernel_flag {
    KERNEL_PARAMETERS_KNOWN = 1,
    KERNEL_MADE_AT_RUN_TIME = 2
};

struct parameter_record {
    uint16_t offset, size;
};

// A kernel with its shape and arguments, or the replay of a graph.
struct launch_record {
    uint64_t sequence;         // from 1; written last, so a row caught half-written has 0
    uint64_t ordinal;          // among the launches of this kernel, or the replays of this graph
    uint64_t began, submitted; // the clock on entering and leaving the call; `submitted` is 0 until then
    uint64_t stream;
    uint64_t arguments; // position in the ring `arguments`, or for a node in `node_arguments`
    uint32_t arguments_size;
    uint32_t kernel, graph, context;
    uint32_t grid[3], block[3], shared_size;
    uint32_t result;
    struct site site;
};

// One version of a kernel node, which replays ran that began after `launch.began` and up to `until`.
struct node_record {
    struct launch_record launch;
    uint64_t until;      // 0 while it is current
    uint32_t is_inexact; // an update could not be followed, so the node may be out of date
    uint32_t unused;
};

// Work submitted to this stream up to the tick `finished` is known to have run without a fault.
struct stream_record {
    uint64_t stream, finished;
    uint32_t context, unused;
};

// The stream of a row that speaks for all the streams of its context.
#define EVERY_STREAM UINT64_MAX

enum allocation_kind {
    ALLOCATION_NONE,
    ALLOCATION_DEVICE,
    ALLOCATION_MANAGED,
    ALLOCATION_POOLED,
    ALLOCATION_MAPPED, // cuMemMap
    ALLOCATION_IMPORTED,
    ALLOCATION_VARIABLE,
    ALLOCATION_GRAPH,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED,
    ALLOCATION_TENSOR // part of a block of PyTorch's; only in `violations`
};

// Beyond this many, the row of the allocation that was freed longest ago is used again.
enum {
    FREED_KEPT = 8192
};

struct allocation_record {
    uint64_t address, size;
    uint64_t allocated, freed; // ticks; `freed` is 0 while it lives
    struct site allocated_at, freed_at;
    uint32_t kind, context;
    uint64_t milliseconds; // from the start of the recording to the allocation
    uint32_t went_with_context, unused;
};

enum refusal_kind {
    REFUSED_NOTHING,
    REFUSED_COPY, // or memset
    REFUSED_LAUNCH,
    REFUSED_ALLOCATION, // or any call that needed GPU memory
    REFUSED_PINNING,
    REFUSED_FREE,
    REFUSED_CODE,
    REFUSED_START,
    REFUSED_UNSEEN // a kernel was looked up and not launched, perhaps because the runtime refused
};

// What the call declared one side of a copy to be.
enum side_kind {
    SIDE_NONE, // a memset's source, or a CUDA array
    SIDE_HOST,
    SIDE_DEVICE,
    SIDE_EITHER
};

struct side {
    uint64_t address, pitch, rows_per_slice;
    uint32_t kind, context; // the context only if the call named one
    uint32_t is_readable, is_known_to_driver;
};

struct limits {
    uint32_t block[3], grid[3], threads, registers, shared;
    uint32_t kernel_threads, kernel_registers, kernel_static_shared, kernel_dynamic_shared;
    uint32_t resident_blocks;
};

// A call that the driver refused, and its repeats from the same place.
struct refusal_record {
    uint64_t time, count, launches_before;
    uint32_t kind, api, result;
    uint32_t reason; // in the driver's own words
    struct site site;
    uint32_t context, architecture;
    uint32_t is_recovered; // the program's next attempt worked
    uint32_t kernel, kernel_name;
    uint32_t grid[3], block[3], shared_size;
    struct limits limits;
    uint64_t size, height, depth; // of a copy, `size` is the bytes in a row
    struct side source, destination;
    uint64_t free_memory, total_memory;
    uint64_t first_time; // of allocations, `time` is that of the last repeat
    uint64_t is_at_exit; // the process had called exit() by then
};

#include "capture/checks.h"
#include "capture/progress.h"
#include "capture/slices.h"

// The rest is added outside the process.

// Ordinary, writable host memory at the time of the fault.
struct range_record {
    uint64_t start, end;
};

// What a native frame is in the source. An inline chain is several rows, innermost first.
struct symbol_record {
    uint32_t frame, function, file, line;
};

struct source_record {
    uint32_t file, line, text;
};

// An Xid of a context's GPU while the process ran. It has no text if NVML told of it.
struct xid_record {
    uint32_t context, number, text;
};

// NVML's view of a context's GPU.
struct health_record {
    uint64_t uncorrected_errors;
    uint32_t context, needs_repair, is_overheated, temperature;
};

// Another process on a context's GPU.
struct neighbour_record {
    uint64_t bytes;
    uint32_t context, pid, name, unused;
};

// X(tag in a stored capture, name, row type, rows in the shared mapping)
#define LIVE_TABLES(X)                                    \
    X(1, process, struct process_record, 1)               \
    X(2, strings, char, 4 << 20)                          \
    X(3, contexts, struct context_record, 256)            \
    X(4, modules, struct module_record, 2048)             \
    X(5, frames, struct frame_record, 1 << 17)            \
    X(6, kernels, struct kernel_record, 1 << 15)          \
    X(7, parameters, struct parameter_record, 1 << 18)    \
    X(8, launches, struct launch_record, 1 << 14)         \
    X(9, arguments, uint8_t, 1 << 21)                     \
    X(10, nodes, struct node_record, 1 << 14)             \
    X(11, node_arguments, uint8_t, 1 << 21)               \
    X(12, streams, struct stream_record, 1024)            \
    X(13, allocations, struct allocation_record, 1 << 17) \
    PROGRESS_TABLES(X)                                    \
    JOB_TABLES(X)                                         \
    SLICE_TABLES(X)                                       \
    CHECK_TABLES(X)                                       \
    X(14, refusals, struct refusal_record, 256)           \
    X(15, lost_launch, struct launch_record, 1)

// The last column is a limit on reading.
#define LATER_TABLES(X)                                      \
    X(64, host_ranges, struct range_record, 1 << 22)         \
    X(65, symbols, struct symbol_record, 1 << 20)            \
    X(66, sources, struct source_record, 1 << 16)            \
    X(80, xids, struct xid_record, 1 << 10)                  \
    X(81, health, struct health_record, 1 << 8)              \
    X(82, neighbours, struct neighbour_record, 1 << 12)      \
    X(70, host_memory, struct host_memory_record, 1)         \
    X(71, host_allocation, struct host_allocation_record, 1) \
    X(72, host_crash, struct host_crash_record, 1)           \
    X(73, host_kill, struct host_kill_record, 1)             \
    X(67, dump, uint8_t, 1u << 31)

#define TABLE_CAPACITY(tag, name, type, rows) CAPACITY_##name = (rows),
enum {
    LIVE_TABLES(TABLE_CAPACITY)
};

#define TABLE_USED(tag, name, type, rows) uint32_t name;
#define TABLE_ROWS(tag, name, type, rows) _Alignas(64) type name[rows];

// The mapping that a process shares with the monitor, which so keeps it if the process is killed.
struct recording {
    struct rows_used {
        LIVE_TABLES(TABLE_USED)
    } used; // not kept for the rings `launches` and `arguments`
    LIVE_TABLES(TABLE_ROWS)
};

static inline size_t stream_slot(uint32_t context, uint64_t stream) {
    return ((stream + context * 0x10001ull) * 0x9e3779b97f4a7c15ull >> 32) % CAPACITY_streams;
}

// Whether a successful wait has shown that the launch ran to its end.
static inline bool launch_is_finished(const struct launch_record *launch, const struct stream_record *streams,
                                      size_t stream_count) {
    const uint64_t waited_on[] = {launch->stream, EVERY_STREAM};
    for (size_t i = 0; i < 2 && launch->submitted; i++) {
        size_t slot = stream_slot(launch->context, waited_on[i]);
        if (slot < stream_count && streams[slot].context == launch->context &&
            streams[slot].stream == waited_on[i] && streams[slot].finished >= launch->submitted)
            return true;
    }
    return false;
}
