// What `cuwhy check` found, and how much it could check. Part of layout.h, whose rules it follows.
#pragma once

#include <stdint.h>

enum check_loss {
    // These three under --races.
    LOST_SHADOW = 256,    // a launch was not checked for them
    LOST_BLOCKS = 512,    // a grid had too many
    LOST_BARRIERS = 1024, // a block passed too many

    LOST_VIOLATIONS = 1, // there were more than the table holds
    LOST_TABLE = 2,      // a launch had no bounds for the pointers that it loads from memory
    LOST_REPORTS = 4,    // a launch had no bounds at all
    LOST_PATCH = 8,      // the bounds in a graph could not be kept up to date
    LOST_KERNELS = 16,   // a kernel that ran has no row
    LOST_POISON = 32,    // some fresh memory was not filled for --init
    LOST_CERTAINTY = 64, // a report of --init was dismissed, as it may be chance
    LOST_TRAIL = 128     // such a doubtful word went to shared memory, where it counts as written
};

struct check_record {
    uint32_t wants_leaks, losses;
    uint32_t has_tensors; // PyTorch's allocator has told of each
    uint32_t pool;        // the path of a library that divides its buffers unseen
    uint32_t compiled, cached;
    double compile_seconds;
    uint32_t wants_init, wants_races;
    uint32_t has_checked_races, unused; // in at least one launch
};

// A higher one is worse.
enum check_level {
    LEVEL_NOT_LAUNCHED,
    LEVEL_EXACT,
    LEVEL_PARTIAL,
    LEVEL_COARSE,
    LEVEL_SKIPPED // by --kernel
};

// Beside each row of `kernels`.
struct coverage_record {
    uint32_t level, reason;
    uint32_t checks_races, race_reason; // as ptx/rewrite.h has them
};

// What an access was held against.
enum owner {
    OWNER_UNKNOWN,
    OWNER_LIVE,  // `allocation`
    OWNER_FREED, // likewise
    OWNER_NULL,
    OWNER_HOST,
    OWNER_VARIABLE,
    OWNER_DYNAMIC_SHARED,
    OWNER_LOCAL
};

enum violation_flag {
    VIOLATION_IN_GUARD = 1, // found in guard bytes afterwards: no instruction or thread is known
    VIOLATION_MISALIGNED = 2,
    VIOLATION_NARROW_INDEX = 8,
    VIOLATION_IN_GRAPH = 16,
    VIOLATION_COUNT_STOPPED = 32,  // there were at least `count`
    VIOLATION_ONE_OF_SEVERAL = 64, // other kernels than that of `launch` may have written the guard
    VIOLATION_UNWRITTEN = 128,     // in shared memory `address` is then an offset, and `end` the size
    VIOLATION_CARRIED = 256        // its launch had put there what came from unwritten memory
};

// The first bad access of one instruction.
struct violation_record {
    struct launch_record launch;
    struct allocation_record allocation;
    int64_t address, begin, end;
    uint32_t count, flags, owner;
    uint32_t size, access, space; // as ptx/rewrite.h numbers them
    uint32_t argument;            // the pointer's offset among the arguments, plus one
    uint32_t function, variable;  // symbols
    uint32_t frame;               // the innermost row in `frames`, each with a file and a line
    uint32_t thread[3], block[3];
    uint32_t use; // enum unwritten_use
};

// One of the two threads of a race, and the instruction that it ran.
struct race_side {
    uint32_t frame, size, access, role; // as in a violation, and in a ptx_site
    uint32_t thread[3], block[3];
};

// The first race, or divergent barrier, that one instruction noticed. Its own side is the first.
struct race_pair_record {
    struct launch_record launch;
    struct allocation_record allocation;
    uint64_t address;     // 0 unless it is in global memory
    uint32_t count, kind; // enum race_kind
    uint32_t space, variable;
    struct race_side sides[2];
};

#define CHECK_TABLES(X)                              \
    X(40, check, struct check_record, 1)             \
    X(41, coverage, struct coverage_record, 1 << 15) \
    X(45, races, struct race_pair_record, 1024)      \
    X(42, violations, struct violation_record, 1024)
