// Which object each pointer came from. Only data flow tells a pointer from an integer, so the analysis keeps
// every value that may be the pointer in a sum, and leaves it to their bounds at run time to tell which is.
#pragma once

#include "ptx/flow.h"

enum origin_kind {
    ORIGIN_NONE,       // an integer, or a pointer that was lost track of
    ORIGIN_PARAMETERS, // one of these values among the kernel's parameters
    ORIGIN_OBJECT,     // a variable, or an array in the frame
    ORIGIN_LOOKUP,     // a value that is looked up in the table where it appears
    ORIGIN_MIXED,      // it depends on the path, so two more registers carry the bounds along
};

enum {
    MAX_CANDIDATES = 4
};

// Equal origins are one struct.
struct origin {
    uint32_t kind, count;
    struct candidate {
        struct variable *parameter;
        uint64_t offset;
    } candidates[MAX_CANDIDATES];
    struct variable *variable;
    uint64_t start, size; // within the variable; the size is 0 for dynamic shared memory
    struct reference *write;
    // Registers that hold its bounds, once they are needed. Not a part of what makes it equal.
    const char *begin, *end;
    uint32_t number; // of a kernel's parameter among its pointers, from 1; or 0
};

// How a written value gets its origin: from `root`, as the one of `terms` that is a pointer, as the one
// that `choice` picks, or not at all.
struct feed {
    struct origin *root;
    const struct operand *terms[2], *choice;
    bool is_uncertain; // the result may be a distance or a few bits, though the terms are pointers
};

enum traits {
    TRAIT_CARRIES = 1,   // it may be a pointer
    TRAIT_WINDOWED = 2,  // into shared, local or constant memory, where 32 bits are enough
    TRAIT_DISTANCE = 4,  // it may be the distance between two pointers, which turns one into the other
    TRAIT_UNCERTAIN = 8, // it may be an integer
    // From find_rebasing.
    TRAIT_SUM = 16,       // of several terms that may be pointers
    TRAIT_SUBTRACTS = 32, // one of them is subtracted
    TRAIT_REBASED = 64,   // it may be one pointer plus the distance between two others
};

// feeds.c
struct origin *intern_origin(struct body *body, struct origin origin);
struct origin *variable_origin(struct body *body, struct variable *variable);
void find_frame_arrays(struct body *body);
struct feed feed_of(struct body *body, struct reference *write);
bool is_frame(const struct origin *origin);
bool is_windowed(enum ptx_space space);

// origins.c
void find_origins(struct body *body);
// Repeats `update` on every write until it changes nothing.
void settle(struct body *body, bool (*update)(struct body *body, struct reference *write));
bool add_traits(struct reg *reg, unsigned traits); // whether any is new
unsigned operand_traits(const struct operand *operand);
struct origin *operand_origin(struct body *body, const struct operand *operand);
// The feed without the terms that cannot be the pointer.
struct feed narrowed_feed(struct body *body, struct reference *write);

// ranges.c
// Whether the address is for certain the variable's plus an offset from `lowest` to `highest`.
bool offset_within(struct body *body, const struct statement *at, const struct operand *address,
                   const struct variable *variable, int64_t lowest, int64_t highest);

// How often the loop can start again at most, or INT64_MAX if that is not known.
int64_t most_repeats(struct body *body, const struct loop *loop);

// counters.c
// A register that is set before its loop, and changed by a constant at most once in each iteration.
struct counter {
    const struct statement *start, *update; // no start if the register is none
    int64_t stride;
};
struct counter counter_in(struct body *body, const struct loop *loop, const struct reg *reg);

// The loop goes on while the counter's value at the start of the iteration is before `limit`, seen in the
// direction of its stride. If `must_hit`, it goes on past the limit too.
struct loop_test {
    const struct reg *reg; // NULL if the loop has no such test
    struct counter counter;
    int64_t limit, offset; // `offset` is added to the counter before it is compared
    bool must_hit, is_unsigned;
};
struct loop_test test_of(struct body *body, const struct loop *loop);

// alignment.c
void find_alignments(struct body *body);
// `assumed` may name a parameter whose value is taken to have CHECK_ROOM_ALIGNMENT.
bool is_aligned(const struct operand *address, unsigned alignment, const struct origin *assumed);
