#include "ptx/flow.h"

bool is_jump(const struct statement *statement) {
    return statement->op == OP_bra || statement->op == OP_brx || statement->op == OP_ret ||
           statement->op == OP_exit || statement->op == OP_trap;
}

bool ends_flow(const struct statement *statement) {
    return is_jump(statement) && !statement->guard;
}

static void link_references(struct statement *statement) {
    EACH_REFERENCE (reference, statement) {
        struct reg *reg = reference->reg;
        reg->read_count += !reference->is_written;
        reference->definition = reg->latest && reg->latest->block == statement->block ? reg->latest : NULL;
    }
    EACH_REFERENCE (reference, statement) {
        struct reg *reg = reference->reg;
        if (!reference->is_written)
            continue;
        reg->write_count++;
        reference->next_write = reg->writes;
        reg->writes = reference;
        reg->latest = statement;
    }
}

static void cut_blocks(struct body *body) {
    EACH_REGISTER (reg, body) {
        (*reg)->write_count = (*reg)->read_count = 0;
        (*reg)->writes = NULL;
        (*reg)->latest = NULL;
    }
    uint32_t index = 0, count = 1;
    EACH_STATEMENT (statement, body)
        count += statement->is_target + is_jump(statement);
    body->blocks = NEW(body->arena, struct block, count);
    body->block_count = 0;
    EACH_STATEMENT (statement, body) {
        if (!index || statement->is_target || is_jump(statement->previous))
            body->blocks[body->block_count++].first = statement;
        statement->index = index++;
        statement->block = &body->blocks[body->block_count - 1];
        statement->block->last = statement;
        link_references(statement);
    }
}

static void add_edge(struct body *body, struct block *from, struct block *to) {
    struct edge *edges = NEW(body->arena, struct edge, 2);
    edges[0] = (struct edge){to, from->successors};
    edges[1] = (struct edge){from, to->predecessors};
    from->successors = &edges[0];
    to->predecessors = &edges[1];
    // Every cycle, even one with two entrances, jumps backwards over each of its blocks.
    for (spend(body->arena, to <= from ? from - to + 20 : 20); to <= from; to++)
        to->may_repeat = true;
}

static void connect_blocks(struct body *body) {
    struct block *end = body->blocks + body->block_count;
    for (struct block *block = body->blocks; block < end; block++) {
        if (block->last->target)
            add_edge(body, block, block->last->target->block);
        if (block->last->op == OP_brx) {
            spend(body->arena, body->block_count);
            for (struct block *other = body->blocks; other < end; other++)
                if (other->first->is_table_target)
                    add_edge(body, block, other);
        }
        if (!ends_flow(block->last) && block + 1 < end)
            add_edge(body, block, block + 1);
    }
}

// Returns the reachable blocks in reverse postorder, with NULL after the last.
static struct block **order_blocks(struct body *body) {
    struct block **ordered = NEW(body->arena, struct block *, body->block_count + 1) + body->block_count;
    struct edge *stack = NEW(body->arena, struct edge, body->block_count);
    stack[0] = (struct edge){body->blocks, body->blocks->successors};
    body->blocks->order = 1;
    for (size_t depth = 1; depth;) {
        struct edge *top = &stack[depth - 1], *edge = top->next;
        if (!edge) {
            *--ordered = top->block;
            depth--;
            continue;
        }
        top->next = edge->next;
        if (!edge->block->order) {
            edge->block->order = 1;
            stack[depth++] = (struct edge){edge->block, edge->block->successors};
        }
    }
    for (uint32_t i = 0; ordered[i]; i++)
        ordered[i]->order = i + 1;
    return ordered;
}

// By the method of Cooper, Harvey and Kennedy.
static void find_dominators(struct body *body, struct block **ordered) {
    ordered[0]->dominator = ordered[0];
    for (bool changed = true; changed;) {
        changed = false;
        for (struct block **block = ordered + 1; *block; block++) {
            struct block *common = NULL;
            for (struct edge *edge = (*block)->predecessors; edge; edge = edge->next) {
                struct block *other = edge->block;
                if (!other->dominator)
                    continue;
                for (common = common ?: other; common != other; spend(body->arena, 1))
                    if (common->order > other->order)
                        common = common->dominator;
                    else
                        other = other->dominator;
            }
            changed |= common != (*block)->dominator;
            (*block)->dominator = common;
        }
    }
}

static bool block_dominates(struct body *body, const struct block *earlier, const struct block *later) {
    for (; earlier->order && later->order > earlier->order; spend(body->arena, 1))
        later = later->dominator;
    return earlier == later;
}

bool dominates(struct body *body, const struct statement *earlier, const struct statement *later) {
    return earlier->block == later->block ? earlier->index < later->index
                                          : block_dominates(body, earlier->block, later->block);
}

bool in_loop(const struct block *block, const struct loop *loop) {
    const struct loop *each = block->loop;
    while (each && each != loop)
        each = each->parent;
    return each != NULL;
}

// Outer loops are found first, so an inner one takes its blocks over from them.
static void find_loop(struct body *body, struct block *header, struct block **members) {
    struct loop *loop = NULL;
    size_t count = 0;
    for (struct edge *edge = header->predecessors; edge; edge = edge->next) {
        if (!block_dominates(body, header, edge->block))
            continue;
        if (loop) {
            loop->latch = NULL;
        } else {
            loop = NEW(body->arena, struct loop, 1);
            *loop = (struct loop){header, edge->block, header->loop};
            (members[count++] = header)->loop = loop;
        }
        if (edge->block->loop != loop)
            (members[count++] = edge->block)->loop = loop;
    }
    for (size_t i = 1; i < count; i++)
        for (struct edge *edge = members[i]->predecessors; edge; edge = edge->next)
            if (edge->block->order && edge->block->loop != loop)
                (members[count++] = edge->block)->loop = loop;
    spend(body->arena, 10 * count);
    for (size_t i = 0, exits = 0; i < count; i++) {
        bool leaves = is_jump(members[i]->last) && !members[i]->last->target;
        for (struct edge *edge = members[i]->successors; edge; edge = edge->next)
            leaves |= edge->block->loop != loop;
        if (leaves)
            loop->exit = exits++ ? NULL : members[i];
    }
}

void find_flow(struct body *body) {
    cut_blocks(body);
    connect_blocks(body);
    struct block **ordered = order_blocks(body),
                 **members = NEW(body->arena, struct block *, body->block_count);
    find_dominators(body, ordered);
    for (; *ordered; ordered++)
        find_loop(body, *ordered, members);
}
