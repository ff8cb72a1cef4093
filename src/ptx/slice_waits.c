// Finds the loops that may wait for another block. A part would wait for ever for a block of a later one, so
// doubt counts as a wait.
#include "ptx/checks.h"
#include "ptx/flow.h"
#include "ptx/slices.h"

enum {
    MOST_COPIES = 4
};

static bool is_in_loop(const struct statement *statement) {
    return statement->block->may_repeat;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static bool is_copy_of(struct body *body, const struct reference *read, const struct reg *source, int depth) {
    if (!read || read->reg == source)
        return read;
    for (const struct reference *write = read->reg->writes; write && depth; write = write->next_write) {
        spend(body->arena, 1);
        if (write->statement->op == OP_mov &&
            is_copy_of(body, write->statement->operands[1].reference, source, depth - 1))
            return true;
    }
    return false;
}

// Counting and summing wait for nobody. Nor does a swap that is tried again with the value that it found.
static bool is_update(struct body *body, const struct statement *atomic) {
    const struct operand *result = &atomic->operands[0], *value = &atomic->operands[2];
    if (has_modifier(atomic, ".cas"))
        return result->reference && is_copy_of(body, value->reference, result->reference->reg, MOST_COPIES) &&
               !is_copy_of(body, atomic->operands[3].reference, result->reference->reg, MOST_COPIES);
    // A function that is not inlined may be handed a zero.
    bool is_a_sum = atomic->type == 'f' && body->function->is_kernel &&
                    !slice_among(value->text, "0f00000000 0d0000000000000000");
    return has_modifier(atomic, ".inc .dec") ||
           (has_modifier(atomic, ".add") && (is_a_sum || (value->kind == OPERAND_INTEGER && value->integer)));
}

// After a fence, even a plain load sees what others have written.
static bool is_poll(struct body *body, const struct statement *statement, bool has_fence) {
    if ((statement->op != OP_ld && statement->op != OP_atom) ||
        has_modifier(statement, ".shared .shared::cta .local .const .param .param::entry .param::func .nc"))
        return false;
    return statement->op == OP_atom
               ? !is_update(body, statement)
               : has_fence || has_modifier(statement, ".volatile .relaxed .acquire .cv .cg");
}

static bool is_polled(const struct statement *statement) {
    EACH_REFERENCE (reference, statement)
        if (!reference->is_written && reference->reg->traits)
            return true;
    return false;
}

// Returns whether any was not marked before.
static bool mark_results(const struct statement *statement) {
    bool is_news = false;
    EACH_REFERENCE (reference, statement)
        if (reference->is_written) {
            is_news |= !reference->reg->traits;
            reference->reg->traits = true;
        }
    return is_news;
}

// A value that goes to shared or local memory, or to a function, is not followed further.
static bool may_steer(const struct statement *statement) {
    enum opcode op = statement->op;
    return op == OP_bra || op == OP_brx || op == OP_ret || op == OP_exit || op == OP_call ||
           ((op == OP_st || op == OP_atom || op == OP_red) && !has_modifier(statement, ".global"));
}

static bool waits(struct body *body) {
    for (bool is_news = true; is_news;) {
        is_news = false;
        spend(body->arena, body->statement_count);
        EACH_STATEMENT (statement, body) {
            if (!is_polled(statement))
                continue;
            if (is_in_loop(statement) && may_steer(statement))
                return true;
            is_news |= mark_results(statement);
        }
    }
    return false;
}

static void note_call(struct body *body, const struct statement *call, struct slicing *slicing) {
    struct function *callee = callee_of(body, call);
    slicing->calls_pointer |= !callee;
    if (callee && is_in_loop(call))
        append(&slicing->called_in_loops, (const void *)&callee, sizeof(struct function *));
}

void find_waits(struct body *body, struct slicing *slicing) {
    bool has_fence = false;
    EACH_STATEMENT (statement, body)
        has_fence |= statement->kind == STATEMENT_INSTRUCTION &&
                     slice_among(statement->mnemonic, "membar fence") && !has_modifier(statement, ".proxy") &&
                     (is_in_loop(statement) || !body->function->is_kernel);
    EACH_STATEMENT (statement, body) {
        if (statement->op == OP_call)
            note_call(body, statement, slicing);
        if (!is_poll(body, statement, has_fence))
            continue;
        EACH_REFERENCE (reference, statement)
            slicing->polls |= reference->is_written && reference->reg->read_count;
        if (is_in_loop(statement))
            mark_results(statement);
    }
    slicing->polls |= has_fence;
    if (!slicing->obstacle && waits(body))
        slicing->obstacle = MAY_WAIT;
}
