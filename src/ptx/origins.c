// Spreads origins over a function's registers. Order is ignored: a register has the join of all its writes.
#include "ptx/origins.h"

unsigned operand_traits(const struct operand *operand) {
    if (operand && operand->kind == OPERAND_REGISTER)
        return operand->reference->reg->traits;
    if (operand && operand->variable)
        return TRAIT_CARRIES | (is_windowed(operand->variable->space) ? TRAIT_WINDOWED : 0);
    return TRAIT_UNCERTAIN;
}

static struct origin *plain_origin(struct body *body, enum origin_kind kind) {
    return intern_origin(body, (struct origin){kind});
}

struct origin *operand_origin(struct body *body, const struct operand *operand) {
    if (!operand || !(operand_traits(operand) & TRAIT_CARRIES))
        return plain_origin(body, ORIGIN_NONE);
    return operand->variable ? variable_origin(body, operand->variable) : operand->reference->reg->origin;
}

void settle(struct body *body, bool (*update)(struct body *body, struct reference *write)) {
    for (bool changed = true; changed;) {
        changed = false;
        spend(body->arena, 5 * (uint64_t)body->statement_count);
        EACH_STATEMENT (statement, body)
            EACH_REFERENCE (reference, statement)
                changed |= reference->is_written && update(body, reference);
    }
}

bool add_traits(struct reg *reg, unsigned traits) {
    bool is_new = traits & ~reg->traits;
    reg->traits |= traits;
    return is_new;
}

static bool spread_carrying(struct body *body, struct reference *write) {
    struct feed feed = feed_of(body, write);
    unsigned first = operand_traits(feed.terms[0]), second = operand_traits(feed.terms[1]);
    unsigned traits = (first | second) & ~TRAIT_UNCERTAIN;
    if (feed.root)
        traits = TRAIT_CARRIES | (feed.root->variable ? TRAIT_WINDOWED : 0);
    if (feed.is_uncertain && (feed.terms[1] ? first & second : first) & TRAIT_CARRIES)
        traits |= TRAIT_DISTANCE;
    return add_traits(write->reg, traits);
}

static bool spread_doubt(struct body *body, struct reference *write) {
    struct feed feed = feed_of(body, write);
    unsigned first = operand_traits(feed.terms[0]), second = operand_traits(feed.terms[1]);
    bool is_uncertain =
        feed.is_uncertain || (feed.choice ? first | second : first & second) & TRAIT_UNCERTAIN;
    if (feed.root)
        is_uncertain =
            !feed.root->variable && !(feed.root->count && feed.root->candidates->parameter->is_pointer);
    // Only pointers are converted between spaces.
    if (write->statement->op == OP_cvta && write->reg->traits & TRAIT_CARRIES)
        is_uncertain = false;
    return is_uncertain && add_traits(write->reg, TRAIT_UNCERTAIN);
}

struct feed narrowed_feed(struct body *body, struct reference *write) {
    struct feed feed = feed_of(body, write);
    if (feed.choice)
        return feed;
    unsigned traits[] = {operand_traits(feed.terms[0]), operand_traits(feed.terms[1])};
    for (int i = 0; i < 2; i++) {
        bool yields =
            traits[i] & TRAIT_UNCERTAIN && !(traits[i] & TRAIT_DISTANCE) && !(traits[!i] & TRAIT_UNCERTAIN);
        if (yields || !(traits[i] & TRAIT_CARRIES))
            feed.terms[i] = NULL;
    }
    if (!feed.terms[0])
        feed = (struct feed){feed.root, {feed.terms[1]}};
    return feed;
}

// Adds the candidates of `more` in order. Fails if there is no room.
static bool add_candidates(struct origin *sum, const struct origin *more) {
    for (const struct candidate *each = more->candidates; each < more->candidates + more->count; each++) {
        uint64_t offset = each->parameter->offset + each->offset, place = 0;
        while (place < sum->count &&
               sum->candidates[place].parameter->offset + sum->candidates[place].offset < offset)
            place++;
        if (place < sum->count &&
            sum->candidates[place].parameter->offset + sum->candidates[place].offset == offset)
            continue;
        if (sum->count == MAX_CANDIDATES)
            return false;
        for (uint32_t i = sum->count++; i > place; i--)
            sum->candidates[i] = sum->candidates[i - 1];
        sum->candidates[place] = *each;
    }
    return true;
}

// NULL stands for "nothing known yet". A choice between two parameters must not be widened to both, or an
// access through one could land in the other; but p and p + stride have the same object.
static struct origin *combine(struct body *body, struct origin *first, struct origin *second,
                              bool is_choice) {
    if (!first || !second || first == second)
        return first ?: second;
    struct origin sum = {ORIGIN_PARAMETERS};
    if (first->count && second->count && add_candidates(&sum, first) && add_candidates(&sum, second) &&
        (!is_choice || sum.count == first->count || sum.count == second->count))
        return intern_origin(body, sum);
    return plain_origin(body, ORIGIN_MIXED);
}

static bool spread_origin(struct body *body, struct reference *write) {
    struct reg *reg = write->reg;
    if (!(reg->traits & TRAIT_CARRIES))
        return false;
    struct feed feed = narrowed_feed(body, write);
    struct origin *origin = feed.root ?: operand_origin(body, feed.terms[0]);
    if (feed.terms[1])
        origin = combine(body, origin, operand_origin(body, feed.terms[1]), feed.choice);
    // The bounds of a lookup that runs again no longer fit the pointers that came from its earlier results.
    if (feed.root && feed.root->kind == ORIGIN_LOOKUP && write->statement->block->may_repeat)
        origin = plain_origin(body, ORIGIN_MIXED);
    struct origin *before = reg->origin;
    reg->origin = combine(body, before, origin, true);
    return reg->origin != before;
}

// A pointer that was put together from bytes or loaded as a float is first known by its conversion.
static bool look_up_conversions(struct body *body) {
    bool found = false;
    EACH_STATEMENT (statement, body)
        if (statement->op == OP_cvta && has_modifier(statement, ".global") &&
            !(operand_traits(&statement->operands[1]) & TRAIT_CARRIES))
            found = statement->is_looked_up = true;
    return found;
}

void find_origins(struct body *body) {
    find_frame_arrays(body);
    settle(body, spread_carrying);
    if (look_up_conversions(body))
        settle(body, spread_carrying);
    EACH_REGISTER (reg, body)
        if (!((*reg)->traits & TRAIT_CARRIES))
            (*reg)->traits |= TRAIT_UNCERTAIN;
    settle(body, spread_doubt);
    settle(body, spread_origin);
    EACH_REGISTER (reg, body)
        if (!(*reg)->origin)
            (*reg)->origin = plain_origin(body, ORIGIN_NONE);
}
