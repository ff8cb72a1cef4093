// The passes of `--init`, which find uses of memory that still holds the poison (abi/unwritten.h).
//
// A block is cut into runs. Each word that a run loads or stores is an item, and costs one comparison. One
// branch ends the run. Only if an item matched, or a register is tainted, does it lead to the run's replay:
// that has the inspector look at each item, and follows the taint through the run's instructions.
//
// These passes come last, and only add text to the fast path.
#pragma once

#include "abi/unwritten.h"
#include "ptx/describe.h"

enum {
    MAX_ITEMS = 30,
    MAX_BASES = 4,
    MANY_SELECTORS = 6,
    MAX_VALUES = 8, // of one access
    MAX_STATE_WORDS = 16,
    BIT_FROM_LANE = 30, // in a mask of items: the taint came by a shuffle
    BIT_FROM_EARLIER = 31
};

// The value is tainted if any of these items is unwritten, or any of these bits of the state was set, or the
// register `dynamic`, a mask of items, is not zero.
struct shadow {
    uint32_t items, state[MAX_STATE_WORDS];
    const char *dynamic;
};

// Of a register that may hold an unwritten value, or one computed from it.
struct taint {
    bool is_computed, leaves_block;
    bool has_bit; // in the state, as it is read in a later chunk
    uint8_t word, bit;
    const struct chunk *chunk; // the last that wrote it
    const struct block *block;
    struct written *latest;
};

struct written {
    struct written *next;
    struct taint *taint;
    struct shadow shadow;
};

// A plain access to global or shared memory.
struct touch {
    enum ptx_access kind;
    enum ptx_space space; // as the instruction states it
    struct origin *origin;
    const struct operand *address, *values; // what it loads or stores; an atomic's last operand
    unsigned count, size;                   // of the values, and the bytes of each
};

static inline enum ptx_space space_reached(const struct touch *touch) {
    return touch->origin ? touch->origin->variable->space : touch->space;
}

// As the inspector reads it.
struct item {
    int32_t offset;
    uint8_t base, size, flags, unused;
    uint32_t site;
    uint32_t kin; // the loads of its chunk that have its base
};

enum item_flag {
    ITEM_IS_STORE = 1,
    ITEM_IN_SHARED_WINDOW = 2,
    ITEM_IS_ALONE = 4,   // nothing beside it is loaded, so it is no member of a struct that is copied
    ITEM_NEEDS_A_RUN = 8 // the module uses shared memory in ways that are not seen
};

enum {
    SINK_KEPT = UNWRITTEN_SPREAD + 1,
    SINK_COUNT
};

// As much of a run as one call of the inspector takes.
struct chunk {
    struct chunk *next;
    struct item items[MAX_ITEMS];
    struct base {
        struct touch touch; // the first that has it
        const char *value;
        unsigned bits;
    } bases[MAX_BASES];
    unsigned item_count, base_count;
    const char *found, *active; // masks of items
    struct buffer before, replay;
    struct shadow sinks[SINK_COUNT]; // by enum unwritten_use
    struct written *written;
    bool is_needed;
    // Where the branch goes, if it is the last of its run.
    struct statement *place;
    enum side_of_statement side;
    struct piece *check;
};

struct follower {
    struct body *body;
    struct describer *describer;
    struct chunk *first, *chunk;
    const char *state[MAX_STATE_WORDS]; // a bit for each register that is tainted between chunks
    unsigned word_count;
    struct pool {
        uint8_t words[MAX_STATE_WORDS];
        unsigned used, capacity;
    } pools[2];               // of bits: for registers that stay in their block, and for the others
    const char *is_suspected; // the predicate of each run's branch
    const struct reg *selectors[MANY_SELECTORS]; // predicates that the run keeps for its replay
    unsigned selector_count;
    bool shuffles_taint;     // the function may
    bool has_items;          // the run
    struct touch spreading;  // its latest store that the replay may overwrite, if it has an address
    unsigned loaded_spaces;  // a bit for each in which a store could change what the run has loaded
    const char *probed_word; // by the latest atomic
};

// runs.c
void follow_unwritten(struct describer *describer, struct body *body);
struct piece *add_piece(struct body *body, struct piece **list, const char *text);
// A register in which the replay finds what the statement reads here.
const char *keep_for_replay(struct follower *follower, struct statement *statement, const struct reg *reg);

// taint.c
bool is_original(const struct body *body, const struct statement *statement);
bool touch_of(struct body *body, const struct statement *statement, struct touch *touch);
bool is_source(const struct statement *statement, const struct operand *value);
bool is_shuffle(const struct statement *statement);
bool may_shuffle_taint(const struct statement *statement);
bool passes_taint(const struct statement *statement);
void find_taint(struct body *body);

// items.c
bool have_same_base(const struct touch *first, const struct touch *second);
bool has_room_for(const struct chunk *chunk, const struct touch *touch);
// Adds the items, and their comparisons. `masks` gets those of each value.
void add_items(struct follower *follower, struct statement *statement, const struct touch *touch,
               uint32_t *masks);
// The item for what an atomic is about to read, or 0.
uint32_t add_probe(struct follower *follower, struct statement *statement, const struct touch *touch);

// shadows.c
struct shadow shadow_of(struct follower *follower, const struct reference *read);
bool is_clean(const struct shadow *shadow);
bool same_shadow(const struct shadow *one, const struct shadow *other);
void join_shadows(struct follower *follower, struct shadow *to, struct shadow other);
// A mask of items in the replay, which is zero if the value is not tainted.
const char *shadow_value(struct follower *follower, const struct shadow *shadow);
struct shadow select_shadow(struct follower *follower, const char *predicate, struct shadow yes,
                            struct shadow no);
void set_shadow(struct follower *follower, const struct reference *write, struct shadow shadow);

// spread.c
void spread_through(struct follower *follower, struct statement *statement);
void spread_through_touch(struct follower *follower, struct statement *statement, const struct touch *touch);
// A wild address skips its segment's fast path, so its cause is judged ahead.
void sink_addresses(struct follower *follower, const struct segment *segment);

// replay.c
void print_runs(struct follower *follower);

// inspector.c
void print_inspector(struct buffer *out, const struct describer *describer);
struct inspection {
    uint64_t reports, launch;
    struct reading {
        int64_t address;
        uint32_t site, reader;
    } kept;
    uint32_t active, found, in_runs, carried; // masks of items, like the next
    uint32_t sinks[SINK_COUNT - 1], certain, in_shared;
    uint64_t bases[MAX_BASES];
    uint32_t starts[MAX_BASES];
};

// poison.c
void survey_shared_accesses(struct describer *describer);
void poison_shared_memory(const struct describer *describer, struct body *body);
