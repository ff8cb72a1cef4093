// The passes that make a function tell the race detector of its accesses and its synchronisation.
//
// What they add to an instruction is its watch. It is printed with the instruction, so the other passes may
// move and copy that freely. A kernel holds each thread's state in registers, and lends it to the functions
// that it calls by name. Any other call counts as all the synchronisation that it may contain.
#pragma once

#include "abi/races.h"
#include "ptx/body.h"

struct access;
struct describer;

enum effect {
    EFFECT_ACCESS = 1,
    EFFECT_WARP = 2,        // lanes meet
    EFFECT_BLOCK_FENCE = 4, // a named barrier counts as one
    EFFECT_DEVICE_FENCE = 8,
    EFFECT_LISTEN = 16,          // it may see another thread's signal
    EFFECT_BARRIER = 32,         // of the whole block
    EFFECT_FREE_BARRIER = 64,    // likewise, but threads may wait at different ones
    EFFECT_HIDDEN_BARRIER = 128, // in a function that does not get the state
    EFFECT_POLL = 256,           // a volatile load in a loop, whose value is compared
    EFFECT_ANY = 511
};

enum {
    RACE_GLOBAL,
    RACE_SHARED,
    NO_WRITES = 5, // as a granule
    // Where the state is lent, in the frame that passes bounds.
    LOAN_AT = 144,
    LOAN_SHADOW = 32,
    LOAN_BYTES = 48
};

// Of a function and all that it calls. It is part of the function's outcome.
struct race_summary {
    bool is_watched; // a kernel that is checked, or a function that borrows the state
    unsigned effects;
    unsigned granules[2]; // log2 of the smallest write
    uint32_t lowest_site;
    const char *reason; // why a kernel is not checked, or the first thing in it that is not
};

struct watched_access {
    struct watched_access *next;
    struct access *access;
    uint32_t bytes; // a bit for each that matters
    enum race_strength strength;
    bool is_write, forgives_reads;
    bool may_be[2];        // in global memory, and in shared
    const char *is_needed; // a predicate, or NULL
    uint32_t site;
};

struct watch {
    unsigned effects;
    const struct operand *lanes; // that meet; NULL for all, unless `are_lanes_unknown`
    bool are_lanes_unknown;
    struct watched_access *accesses;
    bool is_join;              // all threads should come here after the same number of barriers
    uint32_t site;             // of the barrier or the join
    enum ptx_space join_space; // PTX_GENERIC at a condition
    // The state: before a call, where `is_followed` is false if the callee must do without; after the call;
    // and to the caller.
    bool lends, is_followed, takes_back, returns;
};

// The names of a function's registers. A body has this only if races are wanted.
struct race_state {
    const char *shadow, *loan;
    union {
        struct {
            const char *state, *last_barrier; // first, as a callee changes them
            const char *serial, *who, *first_cell, *forms[2];
        };
        const char *loaned[7]; // each of 32 bits
    };
    uint32_t site_count;
};

struct watch *watch_of(struct body *body, struct statement *statement);
void note_unwatched(struct body *body, const struct statement *statement, const char *what);

// race_accesses.c
// find_accesses tells of each access, even of one that needs no check of its bounds.
void watch_access(struct body *body, const struct access *access, uint32_t used_bytes);
// Finds the strength of each, and the function's granules.
void weigh_accesses(struct body *body);
// Drops the reads that nothing can race with. The code that tells at run time goes to `prologue`.
void spare_reads(struct body *body, struct buffer *prologue);

// race_effects.c
// Call it before the bounds are supplied. `next_site` is the number that the function's first site will get.
void find_effects(struct body *body, uint32_t next_site);

// race_plan.c
void plan_watches(struct body *body); // after the bounds are supplied
void describe_watches(struct describer *describer, struct body *body);
// Whether the watch ends a basic block.
bool has_branches(const struct watch *watch);

// race_code.c
// `idle`, if not NULL, replaces the instruction's guard: a predicate under which it does not run.
void print_watch(struct body *body, struct buffer *out, const struct statement *statement, const char *idle);

// race_values.c
// Packs what a store writes into 64-bit words. False if that cannot be done.
bool can_pack_value(const struct access *access);
void pack_value(struct body *body, struct buffer *out, const struct access *access, const char *words[4]);

// race_detector.c
void print_detector(struct buffer *out, uint32_t site_count);
