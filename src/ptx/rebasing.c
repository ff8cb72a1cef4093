// Sums such as `out + (next - first)`. If nothing is known of `out`, the other terms' bounds must not stand
// in for its own. Bounds do not tell that apart from `next + index`, so a word of marks travels with them.
#include "abi/check.h"
#include "ptx/checks.h"

enum {
    MARK_KNOWN = 1,    // a term has an object's bounds
    MARK_DISTANCE = 2, // two have, so they may cancel
    MARK_UNKNOWN = 4,  // a term may point to memory that nothing is known of
};

// Then the bounds may be those of a distance that was taken on the other side of a call.
static bool has_passed_bounds(struct body *body, struct reference *write, const struct origin *root) {
    return root->count ? !body->function->is_kernel
                       : root->kind == ORIGIN_LOOKUP && loads_result_with_bounds(body, write->statement);
}

static bool spread_rebasing(struct body *body, struct reference *write) {
    struct feed feed = feed_of(body, write), narrowed = narrowed_feed(body, write);
    if (feed.root)
        return has_passed_bounds(body, write, feed.root) &&
               add_traits(write->reg, TRAIT_SUM | TRAIT_SUBTRACTS);
    unsigned traits = operand_traits(narrowed.terms[0]) | operand_traits(narrowed.terms[1]);
    // What is converted between spaces is no distance.
    traits &= TRAIT_REBASED | (write->statement->op == OP_cvta ? 0 : TRAIT_SUM | TRAIT_SUBTRACTS);
    if (feed.is_uncertain && write->reg->traits & TRAIT_CARRIES &&
        slice_among(write->statement->mnemonic, "sub neg not xor"))
        traits |= TRAIT_SUBTRACTS;
    if (!feed.choice && operand_traits(feed.terms[0]) & operand_traits(feed.terms[1]) & TRAIT_CARRIES)
        traits |= traits & TRAIT_SUM && traits & TRAIT_SUBTRACTS ? TRAIT_REBASED : TRAIT_SUM;
    return add_traits(write->reg, traits);
}

void find_rebasing(struct body *body) {
    settle(body, spread_rebasing);
}

const char *variable_marks(struct body *body, bool has_bounds) {
    return arena_print(body->arena, "%d", has_bounds ? MARK_KNOWN : MARK_UNKNOWN);
}

const char *root_marks(struct body *body, struct buffer *out, struct reference *write, struct pair bounds) {
    const char *value = write->reg->name, *known = variable_marks(body, true);
    // A distance is nearer to 0 than to its object.
    if (has_passed_bounds(body, write, feed_of(body, write).root)) {
        const char *half = calculate(body, out, 64, "shr.s64", "%s, 1", bounds.begin);
        known = calculate(body, out, 32, "selp.b32", "%d, %s, %s", MARK_KNOWN | MARK_DISTANCE, known,
                          also(body, out, NULL, "lt", "s64", value, half));
    }
    // Negative offsets have unknown bounds too.
    const char *is_unknown =
        calculate(body, out, 1, "setp.eq.s64", "%s, %ld", bounds.begin, CHECK_UNKNOWN.begin);
    const char *other = calculate(body, out, 32, "selp.b32", "%d, 0, %s", MARK_UNKNOWN,
                                  also(body, out, is_unknown, "gt", "s64", value, "0"));
    return calculate(body, out, 32, "selp.b32", "%s, %s, %s", known, other, is_known(body, out, bounds));
}

const char *sum_marks(struct body *body, struct buffer *out, const char *first, const char *second) {
    const char *either = calculate(body, out, 32, "or.b32", "%s, %s", first, second);
    const char *common = calculate(body, out, 32, "and.b32", "%s, %s", first, second);
    const char *known = calculate(body, out, 32, "and.b32", "%s, %d", common, MARK_KNOWN);
    return calculate(body, out, 32, "or.b32", "%s, %s", either,
                     calculate(body, out, 32, "mul.lo.u32", "%s, %d", known, MARK_DISTANCE));
}

const char *is_rebased_to_unknown(struct body *body, struct buffer *out, const char *marks) {
    return calculate(body, out, 1, "setp.ge.u32", "%s, %d", marks, MARK_DISTANCE | MARK_UNKNOWN);
}
