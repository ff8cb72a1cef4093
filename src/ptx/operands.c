// Puts what a check needs to know of an instruction, beside its bounds, into registers.
#include "ptx/checks.h"

// Each matrix takes its rows' addresses from eight lanes. The other lanes' are ignored.
const char *lanes_with_rows(struct body *body, struct buffer *out, const struct statement *statement) {
    if (!is_collective(statement) || has_modifier(statement, ".x4"))
        return NULL;
    const char *lane = calculate(body, out, 32, "mov.u32", "%%laneid");
    return calculate(body, out, 1, "setp.lt.u32", "%s, %d", lane, has_modifier(statement, ".x2") ? 16 : 8);
}

// The predicate under which the access happens, apart from the instruction's guard, or NULL.
static const char *own_condition(struct body *body, struct buffer *out, struct access *access) {
    struct statement *statement = access->statement;
    if (is_collective(statement))
        return lanes_with_rows(body, out, statement);
    if (statement->op != OP_cp || access->kind != PTX_READ || statement->operand_count < 4)
        return NULL;
    // A copy may read fewer bytes than it writes, or none.
    const struct operand *limit = &statement->operands[3];
    unsigned bits = limit->reference ? limit->reference->reg->bits : 32;
    if (bits == 1)
        return limit->is_negated ? operand_text(body, limit)
                                 : calculate(body, out, 1, "not.pred", "%s", operand_text(body, limit));
    if (bits != 32 || (statement->operand_count == 4 && has_modifier(statement, ".L2::cache_hint")))
        return NULL;
    const char *length = calculate(body, out, 32, "mov.b32", "%s", operand_text(body, limit));
    access->length = add_reference(body, statement, length);
    return calculate(body, out, 1, "setp.ne.b32", "%s, 0", length);
}

void supply_operands(struct body *body, struct access *access) {
    struct statement *statement = access->statement;
    struct buffer code = {body->arena};
    const struct operand *address = access->address;
    access->base = address->reference;
    if (!access->base) {
        struct slice name = address->variable ? address->name : slice_of("0");
        access->base =
            add_reference(body, statement, calculate(body, &code, 64, "mov.u64", "%.*s", SLICE(name)));
    }
    const char *guard = statement->guard ? statement->guard->reg->name : NULL;
    if (statement->is_guard_negated)
        guard = calculate(body, &code, 1, "not.pred", "%s", guard);
    const char *active = both(body, &code, guard, own_condition(body, &code, access));
    if (active)
        access->active = add_reference(body, statement, active);
    // A pragma speaks of the instruction that follows it.
    while (code.length && statement->previous->kind == STATEMENT_NOTE)
        statement = statement->previous;
    insert_before(body, statement, &code);
}
