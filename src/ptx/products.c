// The assembler fuses a multiplication with the additions that use it only within a basic block, unless a
// factor is constant, and a fused result is rounded differently. This keeps its choices the same where a
// check has cut a block. A constant factor is no help there if a careful copy repeats the product.
//
// A product with one use moves to that use. Products with several are fused here, by the assembler's rule:
// those with one use go first; then each addition in turn takes its operand with the fewest uses, the first
// in a tie, and a product that has lost once is not fused any more.
//
// In a careful copy every access cuts a block, and healthy threads run there too. So this is done twice. What
// crosses a segment's edge is cut both times, and keeps its factors in the same registers.
#include "ptx/checks.h"
#include "ptx/expansions.h"

#include <string.h>

struct factors {
    const char *names[2], *code; // which leaves them there
    struct slice modifiers;
};

// The result of a multiplication, or of a move or negation of one.
struct product {
    uint32_t reads, uses;   // that lead to additions; and those additions
    struct statement *last; // of those additions
    struct statement *multiplication;
    bool is_negated, is_cut, has_lost;
    const char *code; // what must come before its use, if it has moved
};

static void replace(struct statement *statement, bool is_careful, const char *code) {
    *(is_careful ? &statement->careful_replacement : &statement->replacement) = code;
}

static bool is_addition(const struct statement *statement) {
    const struct operand *operands = statement->operands;
    return (statement->op == OP_add || statement->op == OP_sub) && statement->type == 'f' &&
           !has_modifier(statement, ".rn .rz .rm .rp") && operands[0].reference &&
           statement->operand_count == 3;
}

static bool passes_on(const struct statement *statement) {
    return (statement->op == OP_mov || (statement->op == OP_neg && statement->type == 'f')) &&
           statement->operands[1].reference;
}

static struct product *product_in(const struct operand *operand) {
    const struct reg *reg = operand->reference ? operand->reference->reg : NULL;
    return reg && reg->write_count == 1 ? reg->writes->statement->product : NULL;
}

// Leaves a `product` on each instruction whose result goes to later additions and nowhere else.
static void count_uses(struct body *body) {
    for (struct statement *each = body->head.previous; each != &body->head; each = each->previous) {
        const struct reference *result = sole_result(each);
        if (each->product &&
            (!result || result->reg->write_count != 1 || result->reg->read_count != each->product->reads))
            each->product = NULL;
        bool adds = is_addition(each);
        for (int i = 1; i < 3 && (adds || (each->product && passes_on(each))); i++) {
            struct statement *definition =
                each->operands[i].reference ? definition_of(body, each->operands[i].reference) : NULL;
            if (!definition || definition->index >= each->index)
                continue;
            struct product *product = definition->product =
                definition->product ?: NEW(body->arena, struct product, 1);
            struct statement *last = adds ? each : each->product->last;
            product->reads++;
            product->uses += adds ? 1 : each->product->uses;
            product->last = !product->last || product->last->index < last->index ? last : product->last;
        }
    }
}

static bool can_be_fused(struct body *body, struct statement *statement, bool is_careful) {
    struct product *product = statement->product;
    if (!ends_in_product(statement) || has_modifier(statement, ".ftz") != has_modifier(product->last, ".ftz"))
        return false;
    bool crosses_blocks = has_constant_factor(statement);
    if (!crosses_blocks && product->last->block != statement->block)
        return false;
    spend(body->arena, product->last->index - statement->index);
    for (const struct statement *each = statement; each != product->last; each = each->next) {
        if (!crosses_blocks && each->kind == STATEMENT_INSTRUCTION && ends_basic_block(each))
            return false;
        product->is_cut |= each->has_branch[AFTER] || each->next->has_branch[BEFORE];
        product->is_cut |= each->ends_segment || each->next->segment || each->op == OP_cuwhy_find ||
                           has_branches(each->watch) || (is_careful && each->accesses);
    }
    return true;
}

// Goes through the block that starts at `first`, and further ones as far as products are used. Returns
// whether a product with several uses is cut off from any of them.
static bool find_products(struct body *body, struct statement *first, struct statement **end,
                          bool is_careful) {
    bool is_cut = false;
    const struct statement *last = first->block->last;
    for (struct statement *each = first; each != last->next; each = each->next) {
        const struct product *source =
            each->product && passes_on(each) ? product_in(&each->operands[1]) : NULL;
        if (source) {
            each->product->multiplication = source->multiplication;
            each->product->is_negated = source->is_negated != (each->op == OP_neg);
        } else if (each->product && can_be_fused(body, each, is_careful)) {
            each->product->multiplication = each;
            is_cut |= each->product->is_cut && each->product->uses > 1;
            if (each->product->last->index > last->index)
                last = each->product->last->block->last;
        } else {
            each->product = NULL;
        }
    }
    *end = last->next;
    return is_cut;
}

// The factors are copied in the product's place, since their registers may be written again.
static const struct factors *factors_of(struct body *body, struct statement *multiplication) {
    if (!multiplication->factors) {
        struct factors *factors = multiplication->factors = NEW(body->arena, struct factors, 1);
        struct buffer code = {body->arena};
        factors->modifiers = print_factors(body, &code, multiplication, factors->names);
        factors->code = code.data;
    }
    return multiplication->factors;
}

static void take_over(struct body *body, struct statement *multiplication, bool is_careful) {
    struct product *product = multiplication->product;
    const struct factors *factors = factors_of(body, multiplication);
    const char *code = arena_print(body->arena, "\tmul%s%.*s %s, %s, %s;\n", product->uses > 1 ? ".rn" : "",
                                   SLICE(factors->modifiers), sole_result(multiplication)->reg->name,
                                   factors->names[0], factors->names[1]);
    product->code = product->uses > 1 ? NULL : code;
    replace(multiplication, is_careful,
            arena_print(body->arena, "%s%s", factors->code, product->code ? "" : code));
}

static void follow_moved(struct body *body, struct statement *statement, bool is_careful) {
    struct buffer code = {body->arena};
    for (int i = 1; i < 3; i++)
        if (product_in(&statement->operands[i]) && product_in(&statement->operands[i])->code)
            print(&code, "%s", product_in(&statement->operands[i])->code);
    if (!code.length)
        return;
    spend(body->arena, code.length);
    print_guard(&code, statement);
    print_unguarded(&code, statement, NULL, NULL);
    replace(statement, is_careful, statement->product ? "" : code.data);
    if (statement->product)
        statement->product->code = code.data;
}

static struct product *whole_product(const struct operand *operand) {
    return product_in(operand) ? product_in(operand)->multiplication->product : NULL;
}

static void mark_losers_to_single_uses(const struct statement *addition) {
    struct product *first = whole_product(&addition->operands[1]),
                   *second = whole_product(&addition->operands[2]);
    if (first && second && (first->uses == 1 || second->uses == 1 || first == second))
        (first->uses == 1 ? second : first)->has_lost = true;
}

static void fuse(struct body *body, struct statement *addition, bool is_careful) {
    struct product *products[] = {whole_product(&addition->operands[1]),
                                  whole_product(&addition->operands[2])};
    bool is_open[] = {products[0] && !products[0]->has_lost, products[1] && !products[1]->has_lost};
    int winner = !is_open[0] || (is_open[1] && products[1]->uses < products[0]->uses);
    if (!is_open[winner] || products[winner]->uses == 1)
        return;
    if (products[!winner])
        products[!winner]->has_lost = true;
    struct buffer code = {body->arena};
    const char *end = addition->opcode.start + addition->opcode.length;
    const char *type = memrchr(addition->opcode.start, '.', addition->opcode.length);
    const char *negate = arena_print(body->arena, "neg%.*s", (int)(end - type), type);
    const char *const *factors = products[winner]->multiplication->factors->names;
    const char *factor = factors[0], *term = operand_text(body, &addition->operands[1 + !winner]);
    if (product_in(&addition->operands[1 + winner])->is_negated != (addition->op == OP_sub && winner))
        factor = calculate(body, &code, addition->bits, negate, "%s", factor);
    if (addition->op == OP_sub && !winner)
        term = calculate(body, &code, addition->bits, negate, "%s", term);
    print_guard(&code, addition);
    print(&code, "fma.rn%.*s %s, %s, %s, %s;\n", (int)addition->opcode.length - 3, addition->opcode.start + 3,
          operand_text(body, addition->operands), factor, factors[1], term);
    replace(addition, is_careful, code.data);
}

static void keep_fused(struct body *body, bool is_careful) {
    EACH_STATEMENT (statement, body)
        statement->product = NULL;
    count_uses(body);
    for (struct statement *first = body->head.next, *end; first != &body->head; first = end) {
        bool fuses = find_products(body, first, &end, is_careful);
        for (struct statement *each = first; fuses && each != end; each = each->next)
            if (is_addition(each))
                mark_losers_to_single_uses(each);
        for (struct statement *each = first; each != end; each = each->next) {
            const struct product *product = each->product;
            if (product && product->multiplication == each && (product->uses > 1 ? fuses : product->is_cut))
                take_over(body, each, is_careful);
            else if (is_addition(each) || (product && product->multiplication != each))
                follow_moved(body, each, is_careful);
            if (fuses && is_addition(each))
                fuse(body, each, is_careful);
        }
    }
}

void keep_products_fused(struct body *body) {
    if (body->module->is_debug) // the assembler fuses nothing there
        return;
    keep_fused(body, false);
    keep_fused(body, true);
}
