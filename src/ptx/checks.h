// The passes that put checks into one function, and what they hand each other.
//
// A run of accesses whose addresses can all be computed at its start is a segment. One guard tests them
// all, and falls through to the original instructions, so the assembler still batches the loads. If the guard
// fails, a copy of the segment runs instead that judges, reports and skips each access alone. A guard may
// therefore fail for a good access; it must never pass a bad one.
#pragma once

#include "ptx/origins.h"
#include "ptx/races.h"

// What became of a function. It outlives the function's arena.
struct outcome {
    struct slice body;      // rewritten; no start if it is unchanged
    const char *reason;     // why it is unchanged, or the first thing in it that is not checked
    struct buffer calls;    // of struct function *; NULL for a call through a pointer
    struct buffer pointers; // of struct ptx_pointer
    bool uses_table, returns_bounds;
    uint64_t lost, returned; // the sources whose bounds it loses, and those of the bounds that it returns
    bool is_done;
    unsigned depth;              // in the search for callees
    const struct outcome *cycle; // the outermost function of that search that it can call again
    unsigned groups_in_loops;
    uint32_t first_pointer;
    struct race_summary races;
    struct buffer shared_variables; // of struct variable *: those of the module that it may use
};

struct access {
    struct access *next; // in the same instruction
    struct statement *statement;
    enum ptx_access kind;
    enum ptx_space space; // as the instruction states it
    const struct operand *address;
    unsigned size;
    unsigned from, to; // the bytes that must lie within the object
    bool is_aligned;   // for certain
    struct origin *origin;
    uint32_t site;
    struct access *next_in_group;
    int64_t at, step; // relative to the group leader's base register, and to the group's previous access
    unsigned bit;     // the instruction's number in its segment
    // What the check reads. `active` is a predicate, `length` replaces `to`; both are rare. `begin` and `end`
    // are absent if the address is an offset into the space of a known object.
    struct reference *base, *active, *length, *begin, *end;
};

// Accesses at constant distances from one another, which one test covers.
struct group {
    struct access *leader, *last;
    int64_t from, to, aligned_at; // relative to the leader's base register
    unsigned alignment;           // 1 if nothing is to be tested
    bool is_hoisted;
};

enum {
    MAX_GROUPS = 16,
    MAX_SEGMENT_INSTRUCTIONS = 64
};

struct segment {
    struct statement *first, *last;
    struct group groups[MAX_GROUPS];
    unsigned group_count;
    bool is_collective; // the warp must take one path together
    // Old code counts on a warp running volatile accesses in step, so good ones must all take the fast path.
    bool is_volatile;
    struct loop *loop;   // if the segment is that whole loop, and its guard stands before it
    const char *hoisted; // the predicate that tests before the loop have left
};

// What stands before a loop's first iteration.
struct hoisting {
    struct buffer code;
    const char *top;                           // the label that the latch now branches to
    const char *last_iteration, *is_confirmed; // a 31-bit count, and the predicate that it is right
    unsigned depth;
};

// accesses.c
void find_accesses(struct body *body);
void note_unchecked(struct body *body, const struct statement *statement, const char *what);
enum ptx_space space_of(const struct statement *statement); // as it states it
bool is_collective(const struct statement *statement);

// calls.c
// A device function that only rewritten code calls gets one more parameter: the local address of the
// `struct check_bounds` of its result, which those of its `pointers` follow.
enum {
    MAX_PASSED_BOUNDS = 8
};
bool is_system_call(struct slice name);
const struct operand *target_of(const struct statement *call);       // the list of arguments follows it
bool is_transfer(const struct statement *statement, enum opcode op); // to or from a parameter
bool names(const struct operand *operand, struct slice name);
bool takes_bounds(const struct function *function);
struct function *callee_of(const struct body *body, const struct statement *call); // NULL through a pointer
// The store that gives a call's parameter, or the function's own result, a value that may be a pointer.
const struct operand *stored_argument(struct statement *call, const struct ptx_pointer *pointer);
struct statement *call_start(struct statement *call); // the first store of its arguments, or the call
bool stores_result(const struct body *body, const struct statement *statement);
struct statement *call_before(struct statement *load); // whose result it may load, or NULL
bool loads_result_with_bounds(struct body *body, struct statement *statement);
void find_calls(struct body *body);

// losses.c
// A value's sources are a set of bits: one if it may point into a variable, and one for each parameter of the
// device function that it may come from.
uint64_t parameter_source(uint32_t index);
void find_losses(struct body *body);

// rebasing.c
// A value's bounds. With `marks`, which tell what its terms were, they are those of all its terms.
struct pair {
    const char *begin, *end, *marks;
};
void find_rebasing(struct body *body);
const char *variable_marks(struct body *body, bool has_bounds);
const char *root_marks(struct body *body, struct buffer *out, struct reference *write, struct pair bounds);
const char *sum_marks(struct body *body, struct buffer *out, const char *first, const char *second);
// The predicate that the value's own object is not known, whatever the bounds of its terms.
const char *is_rebased_to_unknown(struct body *body, struct buffer *out, const char *marks);

// bounds.c
const char *is_known(struct body *body, struct buffer *out, struct pair bounds); // a predicate
void supply_bounds(struct body *body);

// operands.c
// The predicate of the lanes whose addresses a matrix's load or store uses, or NULL for all.
const char *lanes_with_rows(struct body *body, struct buffer *out, const struct statement *statement);
void supply_operands(struct body *body, struct access *access);

// products.c
void keep_products_fused(struct body *body);

// segments.c
void plan_segments(struct body *body);

// early.c
void mark_early(const struct segment *segment, struct statement *statement);
// Whether all that the statement's checks read can be computed at the segment's start.
bool has_early_checks(const struct segment *segment, const struct statement *statement);
// Moves later loads with early checks before `obstacle`. Returns the first statement moved, or `obstacle`.
struct statement *pull_loads(struct body *body, const struct segment *segment, struct statement *obstacle);
// A register that holds, at the segment's start, what `read` will see.
const char *early_value(struct body *body, struct buffer *out, const struct segment *segment,
                        const struct reference *read);

// tests.c
struct values {
    const char *base, *begin, *end;
};
// An address (plus `offset`) and its bounds, all as 64-bit registers in one space.
struct view {
    const char *address, *begin, *end;
    int64_t offset;
};
struct view view_of(struct body *body, struct buffer *out, const struct access *access, struct values values,
                    int64_t offset);
struct values early_values(struct body *body, struct buffer *out, const struct segment *segment,
                           const struct access *access);
const char *object_size(struct body *body, struct buffer *out, const struct origin *origin);
// Each returns a predicate: that `chain`, which may be NULL, and the test hold.
const char *also(struct body *body, struct buffer *out, const char *chain, const char *comparison,
                 const char *type, const char *first, const char *second);
const char *both(struct body *body, struct buffer *out, const char *chain, const char *other);
const char *test_range(struct body *body, struct buffer *out, const char *chain, struct view view,
                       int64_t span);
const char *test_alignment(struct body *body, struct buffer *out, const char *chain,
                           const struct group *group, const char *value, int64_t offset);
const char *test_group(struct body *body, struct buffer *out, const char *chain, const struct group *group,
                       struct values values);
// With `is_quick` it takes short cuts that good accesses can fail, and sets it if it took one.
const char *test_segment(struct body *body, struct buffer *out, const struct segment *segment,
                         bool *is_quick);
// The offset of the group's first byte in its known object, in 32 bits.
const char *offset_in_object(struct body *body, struct buffer *out, const struct group *group,
                             const char *base);
// How many of the offsets 0, 1 << shift, 2 << shift ... leave `span` bytes in the object or the room.
const char *count_places(struct body *body, struct buffer *out, const struct origin *origin, int64_t span,
                         unsigned shift);

// quick.c
// Returns NULL if there is no short cut. May add bits that must be zero to `stray`.
const char *test_quickly(struct body *body, struct buffer *out, const struct segment *segment,
                         const struct group *group, const char *chain, const char **stray);

// affine.c
// A value in iteration k of a loop is first + k * step, in the register's own width, if `proviso` holds.
struct affine {
    const char *first; // NULL if it has no such form
    const char *step;  // NULL if it is `stride`
    int64_t stride;
    const char *proviso;
    bool is_constant;
    int64_t constant;
};
struct affine affine_operand(struct body *body, struct loop *loop, const struct operand *operand,
                             unsigned bits);
struct affine affine_read(struct body *body, struct loop *loop, const struct reference *read);
const char *step_text(struct body *body, struct affine value);
bool is_invariant(struct affine value);

// hoist.c
// Tests the group for all iterations before its loop. Returns the predicate, or NULL if it cannot.
const char *hoist_group(struct body *body, const struct group *group);

// emit.c
void print_body(struct body *body, struct buffer *out);

// device.c
void print_slots(struct buffer *out);
uint32_t launch_offset(const struct function *kernel);
uint32_t launch_room(const struct function *kernel); // the most bytes that its extra parameter may have

const char *load_launch_field(struct body *body, struct buffer *out, size_t offset);
void print_publication(struct body *body, struct buffer *out);
void print_lookup(struct body *body, struct buffer *out, const struct statement *statement);

// judge.c
// Tells the judge of the function's sites, in the order of their numbers. Blanks make them `count` in all.
void list_sites(struct body *body, struct buffer *entries, size_t count);
void print_judge(struct buffer *out, const struct buffer *entries, uint32_t first_site);
void print_docket(struct buffer *out);
// Judges every access of the segment. Fills `masks` with a bit for each instruction that must be skipped.
void judge_segment(struct body *body, struct buffer *out, const struct segment *segment,
                   const char *masks[2]);
