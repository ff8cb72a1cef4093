// Finds where a pointer to a variable parts from its bounds. The table holds no variables, so such a pointer
// is not recognised when it comes back.
//
// A device function cannot tell what its arguments point to. It tells its callers which of them it loses.
#include "ptx/checks.h"

enum {
    SOURCE_VARIABLE = 1
};

// The last bit stands for all later parameters too.
uint64_t parameter_source(uint32_t index) {
    return UINT64_C(2) << (index < 62 ? index : 62);
}

static uint64_t value_sources(const struct operand *operand) {
    if (!operand || operand->is_address)
        return 0;
    if (operand->kind == OPERAND_REGISTER)
        return operand->reference->reg->sources;
    // A string literal is stored to hand it to printf.
    return operand->variable && !slice_starts(operand->name, "$str") ? SOURCE_VARIABLE : 0;
}

static uint64_t sources_of(const struct operand *operand) {
    uint64_t sources = value_sources(operand);
    for (unsigned i = 0; i < operand->element_count; i++)
        sources |= value_sources(&operand->elements[i]);
    return sources;
}

// A narrower value gets no origin when it is loaded, which is noted if it is used as a pointer.
static uint64_t stored_sources(const struct statement *store) {
    uint64_t sources = 0;
    for (unsigned i = 1; store->bits >= 64 && i < store->operand_count; i++)
        sources |= sources_of(&store->operands[i]);
    return sources;
}

// The sources of a call's arguments, for those among `parameters`.
static uint64_t argument_sources(struct body *body, const struct statement *call, uint64_t parameters) {
    const struct operand *list = target_of(call) + 1;
    uint64_t sources = 0;
    for (unsigned i = 0; i < list->element_count; i++) {
        const struct operand *argument = &list->elements[i];
        if (!(parameters & parameter_source(i)))
            continue;
        sources |= argument->reference ? value_sources(argument) : 0;
        for (const struct statement *each = call->previous; each != &body->head && each->op != OP_call;
             each = each->previous) {
            spend(body->arena, 1);
            if (each->op == OP_st && names(each->operands, argument->name))
                sources |= stored_sources(each);
        }
    }
    return sources;
}

static uint64_t result_sources(struct body *body, struct statement *load) {
    const struct statement *call = is_transfer(load, OP_ld) ? call_before(load) : NULL;
    const struct function *callee = call ? callee_of(body, call) : NULL;
    if (!callee || !takes_bounds(callee) || load->operands[1].integer)
        return 0;
    uint64_t returned = callee->outcome->returned;
    return (returned & SOURCE_VARIABLE) | argument_sources(body, call, returned);
}

static bool spread_sources(struct body *body, struct reference *write) {
    struct statement *statement = write->statement;
    struct feed feed = feed_of(body, write);
    uint64_t sources = value_sources(feed.terms[0]), second = value_sources(feed.terms[1]);
    // One pointer into a variable less another is a number.
    sources = statement->op == OP_sub ? sources & ~(second & SOURCE_VARIABLE) : sources | second;
    if (feed.root)
        sources = feed.root->variable ? SOURCE_VARIABLE
                  : feed.root->count  ? parameter_source(feed.root->candidates->parameter->index)
                                      : result_sources(body, statement);
    sources &= ~write->reg->sources;
    write->reg->sources |= sources;
    return sources;
}

// Shuffles move a pointer in halves, and a store may take two as one value.
static uint64_t repacked_sources(const struct body *body, const struct statement *move) {
    const struct operand *result = move->operands, *source = &move->operands[1];
    const struct reference *high =
        result->element_count ? result->elements[result->element_count - 1].reference : NULL;
    if ((high && high->reg->read_count) || move->bits > 64)
        return sources_of(source);
    // What is loaded through a parameter's address is looked up.
    if (source->variable && source->variable == table_find(body->function->parameter_names, source->name))
        return parameter_source(source->variable->index);
    return 0;
}

static void lose(struct body *body, const struct statement *statement, uint64_t sources, const char *how) {
    body->outcome->lost |= sources;
    if (sources & SOURCE_VARIABLE)
        note_unchecked(body, statement,
                       arena_print(body->arena, "a pointer to a variable or local array is %s", how));
}

void find_losses(struct body *body) {
    settle(body, spread_sources);
    EACH_STATEMENT (statement, body) {
        if (stores_result(body, statement)) {
            body->outcome->returned |= stored_sources(statement);
        } else if (is_transfer(statement, OP_st)) {
            if (names(statement->operands, body->function->result))
                lose(body, statement, stored_sources(statement), "returned");
        } else if (statement->op == OP_st || statement->op == OP_atom || statement->op == OP_red) {
            lose(body, statement, stored_sources(statement), "stored");
        } else if (statement->op == OP_ld && !loads_result_with_bounds(body, statement)) {
            lose(body, statement, result_sources(body, statement), "returned");
        } else if (statement->op == OP_mov) {
            lose(body, statement, repacked_sources(body, statement), "taken apart");
        } else if (statement->op == OP_call && !is_system_call(target_of(statement)->name)) {
            const struct function *callee = callee_of(body, statement);
            uint64_t lost =
                callee && !callee->is_pinned && callee->outcome ? callee->outcome->lost : UINT64_MAX;
            lose(body, statement, argument_sources(body, statement, lost), "passed on");
        }
    }
}
