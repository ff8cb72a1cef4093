#include "ptx/expansions.h"

enum {
    MAX_MOVES = 8
};

#define ONE "0f3F800000"

// Looks back through moves and changes of sign. For a loaded value, this gives the address.
static const struct operand *source_of(const struct operand *operand) {
    for (int i = 0; i < MAX_MOVES && operand->reference && !operand->is_address; i++) {
        const struct reg *reg = operand->reference->reg;
        const struct statement *write = reg->write_count == 1 ? reg->writes->statement : NULL;
        if (!write || write->guard || !slice_among(write->mnemonic, "mov neg abs ld"))
            break;
        operand = &write->operands[1];
    }
    return operand;
}

static bool is_literal(const struct operand *operand) {
    const struct operand *source = source_of(operand);
    return !source->reference && !source->is_address &&
           (source->kind == OPERAND_INTEGER || source->kind == OPERAND_OTHER);
}

static bool is_constant(const struct operand *operand) {
    const struct variable *variable = source_of(operand)->variable;
    return is_literal(operand) ||
           (variable && (variable->space == PTX_PARAMETER || variable->space == PTX_CONSTANT));
}

static bool is_reciprocal(const struct statement *division) {
    return division->operand_count == 2;
}

// A division scales both operands if the divisor is subnormal, and if its reciprocal would be.
static bool scales_small(const struct statement *division) {
    return !has_modifier(division, ".ftz");
}

static bool scales_large(const struct statement *division) {
    return is_reciprocal(division) ? scales_small(division) : has_modifier(division, ".full");
}

static bool scales(const struct statement *division) {
    return scales_small(division) || scales_large(division);
}

bool ends_in_product(const struct statement *statement) {
    if (statement->op == OP_mul)
        return statement->type == 'f' && statement->operand_count == 3 &&
               !has_modifier(statement, ".rn .rz .rm .rp .sat");
    if (!slice_among(statement->mnemonic, "div rcp") || statement->bits != 32 ||
        statement->operand_count < 2 || !has_modifier(statement, ".approx .full"))
        return false;
    // A factor of 1 is dropped.
    return scales(statement) || !(is_reciprocal(statement) ||
                                  slice_among(source_of(&statement->operands[1])->text, ONE " 0f3f800000"));
}

bool has_constant_factor(const struct statement *statement) {
    const struct operand *first = &statement->operands[1], *second = &statement->operands[2];
    if (statement->op == OP_mul)
        return is_constant(first) || is_constant(second);
    return !is_reciprocal(statement) && (is_literal(second) || (is_constant(first) && !scales(statement)));
}

static void scale_if(struct body *body, struct buffer *out, const char *factors[2], const char *test,
                     const char *limit, const char *scale, struct slice modifiers) {
    const char *size = calculate(body, out, 32, "abs.f32", "%s", factors[1]);
    const char *is_beyond = calculate(body, out, 1, test, "%s, %s", size, limit);
    for (int i = 0; i < 2; i++)
        print(out, "\t@%s mul.rn%.*s %s, %s, %s;\n", is_beyond, SLICE(modifiers), factors[i], factors[i],
              scale);
}

struct slice print_factors(struct body *body, struct buffer *out, const struct statement *statement,
                           const char *factors[2]) {
    const char *move = arena_print(body->arena, "mov.b%u", statement->bits);
    const struct operand *last = &statement->operands[statement->operand_count - 1];
    factors[0] = calculate(body, out, statement->bits, move, "%s",
                           is_reciprocal(statement) ? ONE : operand_text(body, last - 1));
    factors[1] = calculate(body, out, statement->bits, move, "%s", operand_text(body, last));
    if (statement->op == OP_mul)
        return (struct slice){statement->opcode.start + 3, statement->opcode.length - 3};
    struct slice modifiers = slice_of(has_modifier(statement, ".ftz") ? ".ftz.f32" : ".f32");
    if (scales_large(statement)) // above 2^126, by 2^-2
        scale_if(body, out, factors, "setp.gt.f32", "0f7E800000", "0f3E800000", modifiers);
    if (scales_small(statement)) // below 2^-126, by 2^24
        scale_if(body, out, factors, "setp.lt.f32", "0f00800000", "0f4B800000", modifiers);
    print(out, "\trcp.approx.ftz.f32 %s, %s;\n", factors[1], factors[1]);
    return modifiers;
}

// Guarded arithmetic becomes a select instead.
static bool is_branched_around(const struct statement *statement) {
    return statement->guard && !is_literal(&(struct operand){.reference = statement->guard}) &&
           (!statement->is_solitary || slice_among(statement->mnemonic, "ld st atom red cp prefetch"));
}

bool ends_basic_block(const struct statement *statement) {
    if (statement->op == OP_call || is_branched_around(statement))
        return true;
    if (slice_among(statement->mnemonic, "membar fence"))
        return !has_modifier(statement, ".proxy .mbarrier_init");
    if (slice_is(statement->mnemonic, "bfind"))
        return statement->bits == 64;
    if (!slice_among(statement->mnemonic, "div rem rcp sqrt rsqrt"))
        return false;
    if (statement->type == 'f')
        return !has_modifier(statement, ".approx .full") ||
               (statement->bits == 64 && !has_modifier(statement, ".ftz"));
    // With 32 bits the only branch is on the result's sign, which for a remainder is the dividend's.
    return statement->bits != 32 ||
           (statement->type == 's' && !(statement->op == OP_rem && is_literal(&statement->operands[1])));
}
