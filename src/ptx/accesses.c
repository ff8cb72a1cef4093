// Finds the instructions that touch memory, and drops those that are right whatever happens.
#include "ptx/checks.h"

void note_unchecked(struct body *body, const struct statement *statement, const char *what) {
    if (!body->outcome->reason)
        body->outcome->reason =
            arena_print(body->module->arena, "%s, on line %u of the PTX", what, statement->line);
}

bool is_collective(const struct statement *statement) {
    return statement->op == OP_ldmatrix || statement->op == OP_stmatrix;
}

enum ptx_space space_of(const struct statement *statement) {
    return has_modifier(statement, ".global")                             ? PTX_GLOBAL
           : has_modifier(statement, ".shared .shared::cta")              ? PTX_SHARED
           : has_modifier(statement, ".local")                            ? PTX_LOCAL
           : has_modifier(statement, ".const")                            ? PTX_CONSTANT
           : has_modifier(statement, ".param .param::entry .param::func") ? PTX_PARAMETER
                                                                          : PTX_GENERIC;
}

// The compiler widens loads past the end of an object, and then does not use the rest.
// Returns a bit for each byte that is.
static uint32_t trim_to_used(struct access *access) {
    const struct statement *statement = access->statement;
    const struct operand *results = statement->operands;
    uint64_t all = (UINT64_C(1) << access->size) - 1, used = statement->used_bytes & all ?: all;
    unsigned element = statement->bits / 8;
    for (unsigned i = 0; i < results->element_count && i * element < access->size; i++)
        if (!results->elements[i].reference || !results->elements[i].reference->reg->read_count)
            used &= ~(((UINT64_C(1) << element) - 1) << i * element);
    if (used) {
        access->from = __builtin_ctzll(used);
        access->to = 64 - __builtin_clzll(used);
    }
    return used;
}

static bool is_proven(struct body *body, const struct access *access) {
    const struct origin *origin = access->origin;
    return origin->kind == ORIGIN_OBJECT && access->is_aligned &&
           offset_within(body, access->statement, access->address, origin->variable, (int64_t)origin->start,
                         (int64_t)(origin->start + origin->size) - access->to);
}

// An origin in another space than the instruction's is not the pointer.
static struct origin *origin_in_space(struct body *body, const struct operand *address,
                                      enum ptx_space space) {
    struct origin *origin = operand_origin(body, address);
    // The variable may be what was subtracted.
    if (origin->kind == ORIGIN_OBJECT && !is_windowed(space) && operand_traits(address) & TRAIT_REBASED)
        return intern_origin(body, (struct origin){ORIGIN_MIXED});
    bool fits =
        origin->kind == ORIGIN_OBJECT ? space == PTX_GENERIC || space == origin->variable->space
        : origin->kind == ORIGIN_MIXED && is_windowed(space)
            ? space != PTX_PARAMETER && operand_traits(address) & TRAIT_WINDOWED
            : !is_windowed(space) || (origin->count && !body->function->is_kernel && space != PTX_PARAMETER);
    return fits ? origin : intern_origin(body, (struct origin){ORIGIN_NONE});
}

// Cooperative groups find the driver's own memory through special registers.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static bool is_drivers(struct body *body, const struct operand *operand, int depth) {
    if (operand->kind == OPERAND_NAME)
        return slice_starts(operand->name, "%envreg") || slice_starts(operand->name, "%reserved_smem");
    if (operand->element_count)
        return is_drivers(body, operand->elements, depth);
    const struct statement *definition =
        operand->reference && depth ? definition_of(body, operand->reference) : NULL;
    return definition && definition->op != OP_ld &&
           (is_drivers(body, &definition->operands[1], depth - 1) ||
            is_drivers(body, &definition->operands[2], depth - 1));
}

static void add_access(struct body *body, struct statement *statement, const struct operand *address,
                       enum ptx_access kind, enum ptx_space space, uint64_t size) {
    unsigned bits = address->reference ? address->reference->reg->bits : 64;
    if (!address->is_address || address->kind == OPERAND_OTHER || !size || size > 32 || size & (size - 1) ||
        (bits != 64 && (bits != 32 || !is_windowed(space))) ||
        address->integer != (int32_t)address->integer) {
        note_unchecked(body, statement, "an access has an unknown form");
        return;
    }
    // A variable inside braces, such as the parameter of a call.
    if (address->kind == OPERAND_NAME && (!address->variable || space == PTX_PARAMETER))
        return;
    if (address->variable && !space)
        space = address->variable->space;
    struct access access = {statement->accesses, statement, kind, space, address, size, .to = size};
    access.is_aligned = is_aligned(address, size, NULL);
    access.origin = origin_in_space(body, address, space);
    bool is_load = statement->op == OP_ld || statement->op == OP_ldu;
    uint32_t used_bytes = is_load ? trim_to_used(&access) : (UINT64_C(1) << size) - 1;
    // Atomics on bytes and halves are made from a swap of the word around them.
    if (size == 4 && kind != PTX_WRITE && address->reference && address->reference->reg->is_swapped)
        access.to = 1;
    if (access.origin->kind == ORIGIN_NONE && is_drivers(body, address, 8))
        return;
    if (body->races)
        watch_access(body, &access, used_bytes);
    if (is_proven(body, &access))
        return;
    if (access.origin->kind == ORIGIN_NONE)
        note_unchecked(body, statement, "the origin of a pointer is not known");
    if (access.origin->kind == ORIGIN_NONE && space == PTX_PARAMETER)
        return;
    *(statement->accesses = NEW(body->arena, struct access, 1)) = access;
}

static void add_plain_access(struct body *body, struct statement *statement, int operand,
                             enum ptx_access kind) {
    unsigned lanes = has_modifier(statement, ".v2")   ? 2
                     : has_modifier(statement, ".v4") ? 4
                     : has_modifier(statement, ".v8") ? 8
                                                      : 1;
    add_access(body, statement, &statement->operands[operand], kind, space_of(statement),
               lanes * statement->bits / 8);
}

static void add_copy(struct body *body, struct statement *statement) {
    const struct operand *operands = statement->operands;
    if (has_modifier(statement, ".bulk") && operands[1].is_address) {
        note_unchecked(body, statement, "a bulk copy is not checked");
    } else if (has_modifier(statement, ".ca .cg")) {
        add_access(body, statement, &operands[0], PTX_WRITE, PTX_SHARED, operands[2].integer);
        add_access(body, statement, &operands[1], PTX_READ, PTX_GLOBAL, operands[2].integer);
    }
}

static bool has_address(const struct statement *statement) {
    return statement->operands[0].is_address || statement->operands[1].is_address;
}

static void add_accesses(struct body *body, struct statement *statement) {
    if (statement->op == OP_cp)
        add_copy(body, statement);
    else if (slice_among(statement->mnemonic,
                         "tex tld4 suld sust sured txq suq prefetch prefetchu mbarrier fence "
                         "applypriority discard createpolicy"))
        return; // The hardware bounds textures; the others move no data.
    else if (has_modifier(statement, ".shared::cluster .async"))
        note_unchecked(body, statement, "another block's shared memory is not checked");
    else if (statement->op == OP_ld || statement->op == OP_ldu)
        add_plain_access(body, statement, 1, PTX_READ);
    else if (statement->op == OP_st && !has_modifier(statement, ".bulk"))
        add_plain_access(body, statement, 0, PTX_WRITE);
    else if (statement->op == OP_atom || statement->op == OP_red)
        add_plain_access(body, statement, statement->op == OP_atom, PTX_ATOMIC);
    else if (is_collective(statement) && has_modifier(statement, ".m8n8") && !statement->guard)
        add_access(body, statement, &statement->operands[statement->op == OP_ldmatrix],
                   statement->op == OP_ldmatrix ? PTX_READ : PTX_WRITE, space_of(statement), 16);
    else
        note_unchecked(
            body, statement,
            arena_print(body->arena, "a %.*s instruction is not checked", SLICE(statement->mnemonic)));
}

void find_accesses(struct body *body) {
    EACH_STATEMENT (statement, body)
        if (statement->op == OP_atom && statement->operands[1].reference && has_modifier(statement, ".cas"))
            statement->operands[1].reference->reg->is_swapped = true;
    // Backwards, to know whether a later instruction waits for the carry flag, which a check would lose.
    bool needs_carry = false;
    for (struct statement *statement = body->head.previous; statement != &body->head;
         statement = statement->previous) {
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        if (slice_among(statement->mnemonic, "addc subc madc"))
            needs_carry = true;
        else if (needs_carry && has_modifier(statement, ".cc"))
            needs_carry = false;
        if (slice_is(statement->mnemonic, "wgmma") && has_modifier(statement, ".mma_async"))
            note_unchecked(body, statement, "a wgmma instruction is not checked");
        statement->is_in_carry_chain = needs_carry;
        if (!has_address(statement) || !statement->block->order)
            continue;
        add_accesses(body, statement);
        if (needs_carry && statement->accesses) {
            statement->accesses = NULL;
            note_unchecked(body, statement, "an access lies within a chain of carries");
        }
    }
}
