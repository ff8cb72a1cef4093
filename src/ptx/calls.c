// What a function calls, and which values cross a call.
#include "ptx/checks.h"

bool is_system_call(struct slice name) {
    return slice_among(name, "vprintf malloc free __assertfail __profile cudaGraphSetConditional");
}

const struct operand *target_of(const struct statement *call) {
    return &call->operands[call->operands->kind == OPERAND_LIST];
}

struct function *callee_of(const struct body *body, const struct statement *call) {
    const struct operand *target = target_of(call);
    return target->kind == OPERAND_NAME ? table_find(body->module->function_names, target->name) : NULL;
}

bool takes_bounds(const struct function *function) {
    const struct outcome *outcome = function && !function->is_kernel ? function->outcome : NULL;
    return outcome && outcome->body.start &&
           (outcome->pointers.length || outcome->returns_bounds || outcome->races.is_watched);
}

bool is_transfer(const struct statement *statement, enum opcode op) {
    return statement->op == op && has_modifier(statement, ".param .param::func");
}

bool names(const struct operand *operand, struct slice name) {
    return operand->kind == OPERAND_NAME && slices_equal(operand->name, name);
}

struct statement *call_start(struct statement *call) {
    struct statement *start = call;
    for (struct statement *each = call->previous; each->text.start || each->kind == STATEMENT_DROPPED;
         each = each->previous) {
        if (is_transfer(each, OP_st))
            start = each;
        else if (each->kind == STATEMENT_INSTRUCTION || each->is_target || each == call->scope->opening)
            break;
    }
    return start;
}

const struct operand *stored_argument(struct statement *call, const struct ptx_pointer *pointer) {
    const struct operand *list = target_of(call) + 1;
    if (pointer->parameter >= list->element_count)
        return NULL;
    const struct operand *argument = &list->elements[pointer->parameter];
    if (argument->kind != OPERAND_NAME)
        return argument;
    for (const struct statement *each = call_start(call); each != call; each = each->next) {
        if (!is_transfer(each, OP_st) || each->bits != 64 || !names(each->operands, argument->name))
            continue;
        const struct operand *value = &each->operands[1];
        uint64_t offset = pointer->parameter_offset - (uint64_t)each->operands->integer;
        if (offset % 8 == 0 && offset / 8 < (value->element_count ?: 1))
            return value->element_count ? &value->elements[offset / 8] : value;
    }
    return NULL;
}

static bool moves_first_word(const struct statement *statement, const struct operand *address,
                             struct slice name) {
    return statement->bits == 64 && statement->type != 'f' && names(address, name) && !address->integer &&
           !has_modifier(statement, ".v2 .v4");
}

bool stores_result(const struct body *body, const struct statement *statement) {
    return !body->function->is_pinned && is_transfer(statement, OP_st) && !statement->guard &&
           moves_first_word(statement, statement->operands, body->function->result) &&
           operand_traits(&statement->operands[1]) & TRAIT_CARRIES;
}

struct statement *call_before(struct statement *load) {
    struct statement *call = load;
    while (is_transfer(call, OP_ld) || call->kind == STATEMENT_DROPPED || call->kind == STATEMENT_NOTE ||
           (call->kind == STATEMENT_LABEL && !call->is_target))
        call = call->previous;
    return call->op == OP_call ? call : NULL;
}

bool loads_result_with_bounds(struct body *body, struct statement *statement) {
    const struct statement *call = call_before(statement);
    const struct function *callee = call ? callee_of(body, call) : NULL;
    return takes_bounds(callee) && callee->outcome->returns_bounds && call->operands->element_count == 1 &&
           moves_first_word(statement, &statement->operands[1], call->operands->elements->name);
}

void find_calls(struct body *body) {
    EACH_STATEMENT (statement, body) {
        if (statement->op != OP_call || is_system_call(target_of(statement)->name))
            continue;
        struct function *callee = callee_of(body, statement);
        append(&body->outcome->calls, (const void *)&callee, sizeof(struct function *));
    }
}
