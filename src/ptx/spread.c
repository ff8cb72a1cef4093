// How each instruction passes taint on, and where an unwritten value starts to matter.
#include "ptx/unwritten.h"

enum {
    ADDRESS_DEPTH = 8
};

static void sink(struct follower *follower, enum unwritten_use use, struct shadow shadow) {
    join_shadows(follower, &follower->chunk->sinks[use], shadow);
}

static struct shadow under_guard(struct follower *follower, struct statement *statement, struct shadow ran,
                                 struct shadow idle) {
    if (!statement->guard || same_shadow(&ran, &idle))
        return ran;
    const char *guard = keep_for_replay(follower, statement, statement->guard->reg);
    return statement->is_guard_negated ? select_shadow(follower, guard, idle, ran)
                                       : select_shadow(follower, guard, ran, idle);
}

static void sink_if_run(struct follower *follower, struct statement *statement, enum unwritten_use use,
                        struct shadow shadow) {
    sink(follower, use, under_guard(follower, statement, shadow, (struct shadow){0}));
}

static void write_result(struct follower *follower, struct statement *statement,
                         const struct reference *write, struct shadow shadow) {
    if (statement->guard && write->reg->taint) {
        shadow = under_guard(follower, statement, shadow, shadow_of(follower, write));
        join_shadows(follower, &shadow, shadow_of(follower, statement->guard));
    }
    set_shadow(follower, write, shadow);
}

// Without the guard, and what the checks of bounds read.
static bool is_input(const struct reference *reference) {
    return !reference->is_written && reference->text.length;
}

static struct shadow any_input(struct follower *follower, const struct statement *statement) {
    struct shadow shadow = {0};
    EACH_REFERENCE (read, statement)
        if (is_input(read))
            join_shadows(follower, &shadow, shadow_of(follower, read));
    return shadow;
}

static const char *is_tainted(struct follower *follower, const struct shadow *shadow) {
    return also(follower->body, &follower->chunk->replay, NULL, "ne", "b32", shadow_value(follower, shadow),
                "0");
}

// Parts that are packed together may be unpacked again, so the whole is tainted only if each of them is.
static struct shadow all_inputs(struct follower *follower, const struct statement *statement) {
    struct shadow whole = {0};
    EACH_REFERENCE (read, statement) {
        struct shadow part = is_input(read) ? shadow_of(follower, read) : whole;
        if (is_input(read) && is_clean(&part))
            return part;
        whole = is_clean(&whole) || same_shadow(&whole, &part)
                    ? part
                    : select_shadow(follower, is_tainted(follower, &part), whole, (struct shadow){0});
    }
    return whole;
}

static struct shadow selected(struct follower *follower, struct statement *statement) {
    const struct operand *operands = statement->operands;
    struct shadow yes = shadow_of(follower, operands[1].reference),
                  no = shadow_of(follower, operands[2].reference);
    struct shadow choice = shadow_of(follower, operands[3].reference), all = any_input(follower, statement);
    if (same_shadow(&yes, &no) || same_shadow(&choice, &all))
        return all;
    const char *predicate = keep_for_replay(follower, statement, operands[3].reference->reg);
    join_shadows(follower, &choice,
                 operands[3].is_negated ? select_shadow(follower, predicate, no, yes)
                                        : select_shadow(follower, predicate, yes, no));
    return choice;
}

// A clean operand decides an `and` if it is false or zero, and an `or` of predicates if it is true.
static struct shadow unless_decided(struct follower *follower, struct statement *statement,
                                    const struct operand *operand, const struct operand *other) {
    struct shadow shadow = shadow_of(follower, operand->reference),
                  others = shadow_of(follower, other->reference);
    if (is_clean(&shadow) || !other->reference || same_shadow(&shadow, &others))
        return shadow;
    struct body *body = follower->body;
    struct buffer *out = &follower->chunk->replay;
    const char *matters = keep_for_replay(follower, statement, other->reference->reg);
    if (statement->bits > 1)
        matters = also(body, out, NULL, "ne", arena_print(body->arena, "b%u", statement->bits), matters, "0");
    if ((statement->op == OP_or) != other->is_negated)
        matters = calculate(body, out, 1, "not.pred", "%s", matters);
    if (!is_clean(&others))
        matters = calculate(body, out, 1, "or.pred", "%s, %s", matters, is_tainted(follower, &others));
    return select_shadow(follower, matters, shadow, (struct shadow){0});
}

// Shuffles `value` as the statement shuffles its own. Returns the result.
static const char *print_twin(struct body *body, struct buffer *out, const struct statement *statement,
                              const char *value) {
    const char *result = calculate(body, out, 32, "mov.b32", "0");
    print_guard(out, statement);
    print(out, "%.*s %s, %s", SLICE(statement->opcode), result, value);
    for (unsigned i = 2; i < statement->operand_count; i++)
        print(out, ", %s", operand_text(body, &statement->operands[i]));
    print(out, ";\n");
    return result;
}

// The state is shuffled beside the value. A shuffle starts its run, so the state is up to date.
static struct shadow shuffled(struct follower *follower, struct statement *statement) {
    struct body *body = follower->body;
    const struct reference *read = statement->operands[1].reference;
    struct shadow shadow = shadow_of(follower, read);
    struct buffer code = {body->arena};
    if (is_clean(&shadow)) {
        // Lanes may meet in different shuffles, so if one of the function's has a twin, all must.
        if (follower->shuffles_taint) {
            print_twin(body, &code, statement, "0");
            add_piece(body, &statement->pieces[BEFORE], code.data);
        }
        return shadow;
    }
    const struct taint *taint = read->reg->taint;
    const char *state = print_twin(body, &code, statement, follower->state[taint->word]);
    const char *bit = calculate(body, &code, 32, "and.b32", "%s, %u", state, 1U << taint->bit);
    print(&code, "\tsetp.ne.or.b32 %s, %s, 0, %s;\n", follower->is_suspected, bit, follower->is_suspected);
    add_piece(body, &statement->pieces[BEFORE], code.data);
    follower->chunk->is_needed = follower->describer->shuffles_taint = true;
    struct buffer *out = &follower->chunk->replay;
    return (struct shadow){.dynamic = calculate(body, out, 32, "selp.b32", "%u, 0, %s", 1U << BIT_FROM_LANE,
                                                also(body, out, NULL, "ne", "b32", bit, "0"))};
}

static struct shadow result_of(struct follower *follower, struct statement *statement) {
    const struct operand *operands = statement->operands;
    if (is_shuffle(statement))
        return shuffled(follower, statement);
    if (statement->op == OP_selp && operands[3].reference)
        return selected(follower, statement);
    if ((statement->op == OP_mov && operands[1].element_count) ||
        slice_among(statement->mnemonic, "prmt bfi"))
        return all_inputs(follower, statement);
    if (statement->op != OP_and && (statement->op != OP_or || statement->bits > 1))
        return any_input(follower, statement);
    struct shadow shadow = unless_decided(follower, statement, &operands[1], &operands[2]);
    join_shadows(follower, &shadow, unless_decided(follower, statement, &operands[2], &operands[1]));
    return shadow;
}

void spread_through(struct follower *follower, struct statement *statement) {
    struct shadow result = {0};
    if (passes_taint(statement)) {
        result = result_of(follower, statement);
    } else {
        for (unsigned i = 0; i < statement->operand_count; i++)
            if (statement->operands[i].is_address || statement->op == OP_brx)
                sink_if_run(follower, statement, UNWRITTEN_USED,
                            shadow_of(follower, statement->operands[i].reference));
        bool is_atomic = statement->op == OP_atom || statement->op == OP_red;
        sink_if_run(follower, statement, is_atomic ? UNWRITTEN_USED : UNWRITTEN_PASSED,
                    any_input(follower, statement));
        if (statement->op != OP_ld)
            sink(follower, UNWRITTEN_USED, shadow_of(follower, statement->guard));
    }
    EACH_REFERENCE (write, statement)
        if (write->is_written)
            write_result(follower, statement, write,
                         is_shuffle(statement) && write->reg->bits == 1 ? (struct shadow){0} : result);
}

// Those of the readings behind a shadow that are in one of the inspector's masks.
static const char *among(struct follower *follower, const struct shadow *shadow, size_t mask) {
    struct buffer *out = &follower->chunk->replay;
    const char *all = calculate(follower->body, out, 32, "ld.local.b32", "[__cuwhy_inspection+%zu]", mask);
    return calculate(follower->body, out, 32, "and.b32", "%s, %s", all, shadow_value(follower, shadow));
}

// Tells the inspector that the store with these items has carried `readings`, if there are any.
static void sink_store(struct follower *follower, enum unwritten_use use, uint32_t items,
                       const char *readings) {
    struct buffer *out = &follower->chunk->replay;
    const char *any = also(follower->body, out, NULL, "ne", "b32", readings, "0");
    sink(follower, use,
         (struct shadow){.dynamic = calculate(follower->body, out, 32, "selp.b32", "%u, 0, %s", items, any)});
}

// Kernels compute on the unwritten edge of a tile, and then drop it. So such a result is followed further.
static void sink_computed(struct follower *follower, const struct statement *statement,
                          const struct touch *touch, struct shadow shadow, uint32_t items) {
    if (space_reached(touch) == PTX_SHARED && !statement->is_nested && touch->size >= 4 &&
        !follower->describer->hides_shared_accesses) {
        const char *spread = among(follower, &shadow, offsetof(struct inspection, in_shared));
        sink(follower, UNWRITTEN_SPREAD, (struct shadow){.dynamic = spread});
        sink_store(follower, UNWRITTEN_SPREAD, items, spread);
        shadow = (struct shadow){.dynamic = calculate(follower->body, &follower->chunk->replay, 32, "xor.b32",
                                                      "%s, %s", shadow_value(follower, &shadow), spread)};
        follower->spreading = *touch;
    }
    sink(follower, UNWRITTEN_USED, shadow);
}

// A value that may have been computed was only copied if memory now holds the poison, as `items` tell.
static void sink_stored(struct follower *follower, struct statement *statement, const struct touch *touch,
                        const struct operand *value, uint32_t items) {
    struct shadow none = {0},
                  copy = under_guard(follower, statement, shadow_of(follower, value->reference), none);
    struct buffer *out = &follower->chunk->replay;
    if (is_clean(&copy))
        return;
    if (value->reference->reg->taint->is_computed) {
        const char *left = shadow_value(follower, &(struct shadow){items});
        const char *is_copy = calculate(follower->body, out, 1, "setp.eq.b32", "%s, %u", left, items ?: 1);
        sink_computed(follower, statement, touch, select_shadow(follower, is_copy, none, copy), items);
        copy = select_shadow(follower, is_copy, copy, none);
    }
    enum ptx_space space = space_reached(touch);
    if (space == PTX_GENERIC) {
        const char *address = keep_for_replay(follower, statement, touch->address->reference->reg);
        const char *is_global = calculate(follower->body, out, 1, "isspacep.global", "%s", address);
        sink(follower, UNWRITTEN_COPIED, select_shadow(follower, is_global, copy, none));
        copy = select_shadow(follower, is_global, none, copy);
    }
    sink(follower, space == PTX_GLOBAL ? UNWRITTEN_COPIED : UNWRITTEN_TILED, copy);
    if (space != PTX_GLOBAL && items)
        sink_store(follower, UNWRITTEN_TILED, items,
                   among(follower, &copy, offsetof(struct inspection, certain)));
}

void spread_through_touch(struct follower *follower, struct statement *statement, const struct touch *touch) {
    uint32_t items[MAX_VALUES];
    add_items(follower, statement, touch, items);
    if (touch->kind == PTX_ATOMIC) {
        spread_through(follower, statement);
        return;
    }
    sink_if_run(follower, statement, UNWRITTEN_USED, shadow_of(follower, touch->address->reference));
    if (touch->kind == PTX_WRITE)
        sink(follower, UNWRITTEN_USED, shadow_of(follower, statement->guard));
    for (unsigned i = 0; i < touch->count; i++)
        if (touch->kind == PTX_WRITE)
            sink_stored(follower, statement, touch, &touch->values[i], items[i]);
        else if (touch->values[i].reference)
            write_result(follower, statement, touch->values[i].reference, (struct shadow){items[i]});
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static void sink_ahead(struct follower *follower, const struct segment *segment, const struct reference *read,
                       int depth) {
    const struct statement *definition = read->definition;
    spend(follower->body->arena, 1);
    if (!definition || definition->index < segment->first->index)
        sink(follower, UNWRITTEN_USED, shadow_of(follower, read));
    else if (depth && definition->is_pure && definition->op != OP_selp && definition->op != OP_and &&
             !slice_among(definition->mnemonic, "prmt bfi") && !definition->operands[1].element_count)
        EACH_REFERENCE (input, definition)
            if (is_input(input) && input->reg->taint)
                sink_ahead(follower, segment, input, depth - 1);
}

void sink_addresses(struct follower *follower, const struct segment *segment) {
    for (const struct statement *each = segment->first; each != segment->last->next; each = each->next)
        for (const struct access *access = each->accesses; access; access = access->next)
            if (!access->active && access->base->reg->taint)
                sink_ahead(follower, segment, access->base, ADDRESS_DEPTH);
}
