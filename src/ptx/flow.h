// Basic blocks, dominators and loops; and which write a read sees, where that is simple to tell.
#pragma once

#include "ptx/body.h"

struct edge {
    struct block *block;
    struct edge *next;
};

struct block {
    struct statement *first, *last; // a label that is branched to comes first, a branch last
    struct edge *successors, *predecessors;
    struct block *dominator;
    uint32_t order; // reverse postorder from 1; 0 if it cannot be reached
    bool may_repeat;
    struct loop *loop; // the innermost
};

struct loop {
    struct block *header, *latch; // no latch if several edges lead back
    struct loop *parent;
    struct block *exit; // the block that leaves the loop, if only one does
    struct hoisting *hoisting;
};

// Numbers the statements and fills in all that depends on their order. Call it again after inserting code.
void find_flow(struct body *body);

// Whether every path to `later` passes through `earlier` first.
bool dominates(struct body *body, const struct statement *earlier, const struct statement *later);
bool in_loop(const struct block *block, const struct loop *loop);
bool is_jump(const struct statement *statement);
bool ends_flow(const struct statement *statement); // the next statement is not reached from it

// The one unconditional instruction whose result `read` sees, or NULL.
struct statement *definition_of(struct body *body, const struct reference *read);

// A value as another one plus a constant. Within one block, equal `reg` and `version` are equal values.
struct displaced {
    struct reg *reg;
    struct statement *version;
    struct variable *variable; // instead of a register
    int64_t offset;
};

struct displaced displace(struct body *body, const struct reference *read);
