// What a GPU core dump shows about a fault. A fact is set only when the dump proves it.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "formats/dump_faults.h"
#include "formats/sass_trace.h"
#include "symbols/frame.h"

enum fault_kind {
    FAULT_NONE, // the dump holds no exception: someone asked for it while a kernel ran
    FAULT_ILLEGAL_ADDRESS,
    FAULT_OUT_OF_RANGE, // shared or local memory
    FAULT_MISALIGNED,
    FAULT_INVALID_SPACE,
    FAULT_INVALID_PC,
    FAULT_ILLEGAL_INSTRUCTION,
    FAULT_STACK_OVERFLOW,
    FAULT_ASSERT,
    FAULT_TRAP,
    FAULT_OTHER
};

// A thread that was executing the faulting instruction. Not every one of them need be guilty.
struct fault_lane {
    uint32_t thread[3];
    bool has_address; // false if the address registers may have changed since
    uint64_t address; // for shared memory, the signed offset in the block's own shared memory
};

struct gpu_fault {
    enum fault_kind kind;
    uint32_t exception; // the dump's own code
    char *device_name;
    uint32_t architecture; // 90 for sm_90

    char *kernel;         // the symbol of the kernel that was launched
    char *function;       // the symbol of the function that holds the instruction
    struct frames frames; // the instruction's inline chain, then its callers'
    bool has_line_table;
    uint64_t offset; // of the instruction, in `function`

    enum access_kind access;
    enum address_space space;
    uint32_t size;

    // Offsets of the 8-byte kernel parameters whose values are added into the address, on every path. Empty
    // if the address could not be traced.
    uint32_t address_sources[MOST_ADDRESS_SOURCES];
    size_t address_source_count;
    // On such a traced address: a value loaded from memory reaches the rest of the sum.
    bool index_is_loaded;
    // On such a traced address: the rest of the sum may hold the real pointer, one loaded from memory or
    // chosen among parameters. Code does not tell a pointer from a 64-bit count of bytes, so a source may be
    // either.
    bool address_has_other_base;

    bool has_grid;
    bool grid_is_inferred; // the warp has gone, and this is the only grid left that runs its code
    uint64_t grid_id;
    uint32_t grid[3], block_shape[3];
    uint32_t shared_size; // static and dynamic, without what the driver reserves; 0 if not known
    uint8_t *parameters;
    size_t parameters_size;

    bool has_block;
    bool block_is_unknown; // though the dump holds it: see sliced_block.h
    uint32_t block[3];
    struct fault_lane lanes[WARP_LANES];
    size_t lane_count;
    bool lanes_are_complete; // no other thread of this warp can be the guilty one
    size_t faulted_warps;    // at least: those that have exited leave no trace but their SM's

    char *damage; // what could not be read, as a sentence, if the dump is cut short or damaged
};

bool is_gpu_dump(struct bytes contents);

// False if nothing at all could be read.
bool gpu_fault_read(struct gpu_fault *fault, struct bytes dump, struct error *error);
// The same, for the dump of a recorded process.
struct capture;
bool gpu_fault_read_recorded(struct gpu_fault *fault, struct bytes dump, const struct capture *capture,
                             struct error *error);
void gpu_fault_deinit(struct gpu_fault *fault);
