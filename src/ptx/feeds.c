// What one instruction does to a pointer.
#include "ptx/origins.h"

#include <stdlib.h>
#include <string.h>

struct origin *intern_origin(struct body *body, struct origin origin) {
    struct slice key = {(const char *)&origin, offsetof(struct origin, begin)};
    struct origin *kept = table_find(body->origins, key);
    if (!kept) {
        kept = memcpy(NEW(body->arena, struct origin, 1), &origin, sizeof origin);
        table_set(body->arena, &body->origins, (struct slice){(const char *)kept, key.length}, kept);
    }
    return kept;
}

struct origin *variable_origin(struct body *body, struct variable *variable) {
    if (!variable->space || (!variable->size && variable->space != PTX_SHARED))
        return intern_origin(body, (struct origin){ORIGIN_NONE});
    return intern_origin(body, (struct origin){ORIGIN_OBJECT, .variable = variable, .size = variable->size});
}

bool is_windowed(enum ptx_space space) {
    return space != PTX_GENERIC && space != PTX_GLOBAL;
}

static bool is_depot(const struct variable *variable) {
    return variable && variable->space == PTX_LOCAL && slice_starts(variable->name, "__local_depot");
}

bool is_frame(const struct origin *origin) {
    return is_depot(origin->variable);
}

// The compiler merges a function's arrays into one variable. It takes each one's address by an unsigned
// addition to the frame pointer, and uses signed ones for everything else.
static bool starts_frame_array(const struct body *body, const struct statement *statement) {
    const struct operand *operands = statement->operands;
    return body->depot && statement->op == OP_add && statement->type == 'u' && operands[1].reference &&
           slice_among(operands[1].name, "%SP %SPL") && operands[2].kind == OPERAND_INTEGER &&
           (uint64_t)operands[2].integer < body->depot->size;
}

void find_frame_arrays(struct body *body) {
    body->frame_starts.arena = body->arena;
    EACH_STATEMENT (statement, body) {
        if (statement->op == OP_mov && is_depot(statement->operands[1].variable))
            body->depot = statement->operands[1].variable;
        if (starts_frame_array(body, statement))
            append(&body->frame_starts, &statement->operands[2].integer, sizeof(uint64_t));
    }
}

static struct origin *frame_array(struct body *body, uint64_t start) {
    const uint64_t *starts = (const uint64_t *)body->frame_starts.data;
    uint64_t end = body->depot->size, count = body->frame_starts.length / sizeof *starts;
    spend(body->arena, count);
    for (size_t i = 0; i < count; i++)
        end = starts[i] > start && starts[i] < end ? starts[i] : end;
    return intern_origin(body, (struct origin){ORIGIN_OBJECT, .variable = body->depot, start, end - start});
}

static struct feed looked_up(struct body *body, struct reference *write) {
    if (write->reg->bits != 64)
        return (struct feed){0};
    return (struct feed){intern_origin(body, (struct origin){ORIGIN_LOOKUP, .write = write})};
}

static struct feed loaded(struct body *body, struct reference *write) {
    const struct statement *statement = write->statement;
    if (statement->bits < 64 || statement->type == 'f')
        return (struct feed){0};
    if (body->function->is_pinned || statement->bits != 64 ||
        !has_modifier(statement, ".param .param::entry .param::func"))
        return looked_up(body, write);
    const struct operand *results = &statement->operands[0], *address = &statement->operands[1];
    struct displaced place = address->reference ? displace(body, address->reference)
                                                : (struct displaced){.variable = address->variable};
    uint64_t offset = (uint64_t)place.offset + address->integer;
    for (unsigned i = 0; i < results->element_count && results->elements[i].reference != write; i++)
        offset += 8;
    if (!place.variable ||
        place.variable != table_find(body->function->parameter_names, place.variable->name) ||
        offset >= place.variable->size || offset + 8 > place.variable->size)
        return looked_up(body, write);
    return (struct feed){
        intern_origin(body, (struct origin){ORIGIN_PARAMETERS, 1, {{place.variable, offset}}})};
}

static struct feed arithmetic(struct body *body, const struct statement *statement) {
    const struct operand *first = &statement->operands[1], *second = &statement->operands[2];
    bool both_carry = operand_traits(first) & operand_traits(second) & TRAIT_CARRIES;
    switch (statement->op) {
    case OP_add:
        if (starts_frame_array(body, statement))
            return (struct feed){frame_array(body, second->integer)};
        return (struct feed){.terms = {first, second}};
    case OP_mad:
        return (struct feed){.terms = {&statement->operands[3]}};
    case OP_and:
        if (second->kind != OPERAND_INTEGER)
            return (struct feed){.terms = {first, second}, .is_uncertain = true};
        // A mask that aligns keeps the high bits. One that keeps only low bits gives a number.
        return (struct feed){
            .terms = {(uint64_t)second->integer >> (statement->bits - 1) & 1 ? first : NULL}};
    case OP_neg:
    case OP_not: // a - b - 1 is compiled as a + ~b
        return (struct feed){.terms = {first}, .is_uncertain = true};
    case OP_sub:
        return (struct feed){.terms = {first, second},
                             .is_uncertain = operand_traits(second) & TRAIT_CARRIES};
    case OP_or:
    case OP_xor:
    case OP_min:
    case OP_max:
        return (struct feed){.terms = {first, second}, .is_uncertain = both_carry};
    default:
        return (struct feed){0};
    }
}

struct feed feed_of(struct body *body, struct reference *write) {
    const struct statement *statement = write->statement;
    const struct operand *source = &statement->operands[1];
    if (write->reg->bits != 32 && write->reg->bits != 64)
        return (struct feed){0};
    if (statement->op == OP_ld || statement->op == OP_ldu || statement->op == OP_atom)
        return loaded(body, write);
    if (statement->is_looked_up)
        return looked_up(body, write);
    // Shuffles move a pointer in halves.
    if (statement->op == OP_mov &&
        (source->kind == OPERAND_LIST || statement->operands->kind == OPERAND_LIST))
        return looked_up(body, write);
    if (statement->operands->reference != write || statement->type == 'f' || statement->bits < 32)
        return (struct feed){0};
    switch (statement->op) {
    case OP_mov:
    case OP_cvta:
        return (struct feed){.terms = {source}};
    case OP_cvt: {
        bool keeps = statement->source_type != 'f' && statement->source_bits >= 32 &&
                     (statement->bits == 64 || operand_traits(source) & TRAIT_WINDOWED);
        return (struct feed){.terms = {keeps ? source : NULL}};
    }
    case OP_selp:
        if (!statement->operands[3].reference)
            return (struct feed){0};
        return (struct feed){.terms = {source, &statement->operands[2]}, .choice = &statement->operands[3]};
    default:
        return arithmetic(body, statement);
    }
}
