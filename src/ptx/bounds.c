// Inserts the code that has each access's bounds ready in registers.
#include "abi/check.h"
#include "ptx/checks.h"

#include <string.h>

// A register whose writes do not yet keep its pair up to date.
struct carrier {
    struct reg *reg;
    bool has_marks;
};

struct supplier {
    struct body *body;
    struct buffer prologue;
    struct buffer waiting; // of struct carrier
    struct pair null;
    const char *passed;
};

static struct pair new_pair(struct body *body) {
    return (struct pair){temporary(body, 64), temporary(body, 64)};
}

static void copy_pair(struct buffer *out, const struct statement *like, struct pair to, struct pair from) {
    const char *targets[] = {to.begin, to.end, to.marks}, *sources[] = {from.begin, from.end, from.marks};
    for (int i = 0; i < 3 && targets[i]; i++) {
        if (targets[i] == sources[i])
            continue;
        if (like)
            print_guard(out, like);
        print(out, "mov.b%d %s, %s;\n", i < 2 ? 64 : 32, targets[i], sources[i]);
    }
}

static struct pair select_pair(struct body *body, struct buffer *out, const char *choice, struct pair first,
                               struct pair second) {
    struct pair pair = {
        calculate(body, out, 64, "selp.b64", "%s, %s, %s", first.begin, second.begin, choice)};
    pair.end = calculate(body, out, 64, "selp.b64", "%s, %s, %s", first.end, second.end, choice);
    return pair;
}

const char *is_known(struct body *body, struct buffer *out, struct pair bounds) {
    return calculate(body, out, 1, "setp.lt.s64", "%s, %ld", bounds.end, CHECK_NO_END);
}

// The bounds of a sum, as abi/check.h defines them.
static struct pair sum_pair(struct body *body, struct buffer *out, struct pair first, struct pair second) {
    const char *first_is = is_known(body, out, first), *second_is = is_known(body, out, second);
    const char *one_is = calculate(body, out, 1, "xor.pred", "%s, %s", first_is, second_is);
    struct pair hull = {calculate(body, out, 64, "min.s64", "%s, %s", first.begin, second.begin)};
    hull.end = calculate(body, out, 64, "max.s64", "%s, %s", first.end, second.end);
    return select_pair(body, out, one_is, select_pair(body, out, first_is, first, second), hull);
}

static struct pair look_up(struct supplier *supplier, struct buffer *out, struct pair pair, const char *value,
                           bool repeats) {
    struct body *body = supplier->body;
    body->outcome->uses_table = true;
    print(out, "cuwhy_find {%s, %s}, %s", pair.begin, pair.end, value);
    // Loops often load the same pointer again and again, as any store might have changed it.
    if (repeats) {
        print(out, ", %s", calculate(body, &supplier->prologue, 64, "mov.b64", "0"));
        copy_pair(&supplier->prologue, NULL, pair, supplier->null);
    }
    print(out, ";\n");
    return pair;
}

static struct pair load_pair(struct body *body, struct buffer *out, const char *base, size_t offset) {
    struct pair pair = new_pair(body);
    print(out, "ld.local.v2.b64 {%s, %s}, [%s+%zu];\n", pair.begin, pair.end, base, offset);
    return pair;
}

static void store_pair(struct buffer *out, const char *base, size_t offset, struct pair pair) {
    print(out, "st.local.v2.b64 [%s+%zu], {%s, %s};\n", base, offset, pair.begin, pair.end);
}

static const char *callers_bounds(struct supplier *supplier) {
    if (!supplier->passed)
        supplier->passed =
            calculate(supplier->body, &supplier->prologue, 32, "ld.param.b32", "[__cuwhy_bounds]");
    return supplier->passed;
}

static struct pair parameter_pair(struct supplier *supplier, struct origin *origin) {
    struct candidate candidate = origin->candidates[0];
    struct body *body = supplier->body;
    struct buffer *pointers = &body->outcome->pointers, *out = &supplier->prologue;
    size_t number = pointers->length / sizeof(struct ptx_pointer);
    size_t field = offsetof(struct check_launch, bounds) + number * sizeof(struct check_bounds);
    bool is_kernel = body->function->is_kernel;
    if (is_kernel ? check_launch_bytes(number + 1) > launch_room(body->function)
                  : number == MAX_PASSED_BOUNDS) {
        const char *value = calculate(body, out, 64, "ld.param.b64", "[%.*s+%lu]",
                                      SLICE(candidate.parameter->name), candidate.offset);
        body->outcome->lost |= parameter_source(candidate.parameter->index);
        return look_up(supplier, out, new_pair(body), value, false);
    }
    struct ptx_pointer pointer = {candidate.parameter->offset + candidate.offset, candidate.parameter->index,
                                  candidate.offset};
    append(pointers, &pointer, sizeof pointer);
    if (!is_kernel)
        return load_pair(body, out, callers_bounds(supplier), (1 + number) * sizeof(struct check_bounds));
    origin->number = number + 1;
    const char *begin = load_launch_field(body, out, field + offsetof(struct check_bounds, begin));
    return (struct pair){begin, load_launch_field(body, out, field + offsetof(struct check_bounds, end))};
}

// Nothing may come between a call and the loads of its result.
static struct statement *place_after(struct statement *statement) {
    while (statement->is_nested && statement->next->op == OP_ld && has_modifier(statement->next, ".param"))
        statement = statement->next;
    return statement->next;
}

static struct pair object_pair(struct body *body, struct buffer *out, const struct origin *origin) {
    const char *own = calculate(body, out, 64, "mov.u64", "%.*s", SLICE(origin->variable->name));
    const char *convert = arena_print(body->arena, "cvta%s.u64", space_name(origin->variable->space));
    const char *begin = calculate(body, out, 64, "add.s64", "%s, %lu",
                                  calculate(body, out, 64, convert, "%s", own), origin->start);
    return (struct pair){
        begin, calculate(body, out, 64, "add.s64", "%s, %s", begin, object_size(body, out, origin))};
}

// For an origin that is the same wherever it is seen.
// NOLINTNEXTLINE(misc-no-recursion): one level, from several candidates to one
static struct pair origin_pair(struct supplier *supplier, struct origin *origin) {
    struct body *body = supplier->body;
    struct pair pair = supplier->null;
    if (origin->begin)
        return (struct pair){origin->begin, origin->end};
    if (origin->variable) {
        pair = object_pair(body, &supplier->prologue, origin);
    } else if (origin->kind == ORIGIN_LOOKUP) {
        struct buffer code = {body->arena};
        struct statement *statement = origin->write->statement;
        if (loads_result_with_bounds(body, statement))
            pair = load_pair(body, &code, "__cuwhy_passed", 0);
        else
            pair = look_up(supplier, &code, new_pair(body), origin->write->reg->name,
                           statement->block->may_repeat);
        insert_before(body, origin->write->place_after, &code);
    } else if (origin->count == 1) {
        pair = parameter_pair(supplier, origin);
    }
    for (uint32_t i = 0; origin->count > 1 && i < origin->count; i++) {
        struct pair one = origin_pair(
            supplier, intern_origin(body, (struct origin){ORIGIN_PARAMETERS, 1, {origin->candidates[i]}}));
        pair = i ? sum_pair(body, &supplier->prologue, pair, one) : one;
    }
    origin->begin = pair.begin;
    origin->end = pair.end;
    return pair;
}

static struct pair carried_pair(struct supplier *supplier, struct reg *reg, bool has_marks) {
    struct body *body = supplier->body;
    if (!reg->carried[has_marks]) {
        struct pair *pair = reg->carried[has_marks] = NEW(body->arena, struct pair, 1);
        *pair = new_pair(body);
        pair->marks = has_marks ? temporary(body, 32) : NULL;
        append(&supplier->waiting, &(struct carrier){reg, has_marks}, sizeof(struct carrier));
    }
    return *reg->carried[has_marks];
}

static struct pair fixed_pair(struct supplier *supplier, struct origin *origin) {
    // Old targets cannot give a parameter a generic address.
    return origin->variable && origin->variable->space == PTX_PARAMETER ? supplier->null
                                                                        : origin_pair(supplier, origin);
}

static struct pair term_pair(struct supplier *supplier, const struct operand *term) {
    struct origin *origin = operand_origin(supplier->body, term);
    bool is_rebased = operand_traits(term) & TRAIT_REBASED;
    if (term && (origin->kind == ORIGIN_MIXED || is_rebased))
        return carried_pair(supplier, term->reference->reg, is_rebased);
    return fixed_pair(supplier, origin);
}

static struct pair marked_pair(struct supplier *supplier, const struct operand *term) {
    bool carries = operand_traits(term) & TRAIT_CARRIES;
    if (carries && term->kind == OPERAND_REGISTER)
        return carried_pair(supplier, term->reference->reg, true);
    struct pair pair = fixed_pair(supplier, operand_origin(supplier->body, term));
    pair.marks = carries ? variable_marks(supplier->body, pair.begin != supplier->null.begin) : "0";
    return pair;
}

// No term yields to another here, as the one that is a pointer for certain may be the one that cancels.
static struct pair marked_result(struct supplier *supplier, struct buffer *out, struct reference *write) {
    struct body *body = supplier->body;
    struct feed feed = feed_of(body, write);
    struct pair pair;
    if (feed.root) {
        pair = origin_pair(supplier, feed.root);
        pair.marks = feed.root->variable ? variable_marks(body, true) : root_marks(body, out, write, pair);
        return pair;
    }
    struct pair first = marked_pair(supplier, feed.terms[0]), second = marked_pair(supplier, feed.terms[1]);
    if (feed.choice) {
        const char *choice = operand_text(body, feed.choice);
        pair = select_pair(body, out, choice, first, second);
        pair.marks = calculate(body, out, 32, "selp.b32", "%s, %s, %s", first.marks, second.marks, choice);
        return pair;
    }
    for (int i = 0; i < 2; i++)
        if (!(operand_traits(feed.terms[i]) & TRAIT_CARRIES))
            return i ? first : second;
    const char *marks = sum_marks(body, out, first.marks, second.marks);
    pair = sum_pair(body, out, first, second);
    struct pair unknown = {arena_print(body->arena, "%ld", CHECK_UNKNOWN.begin), supplier->null.end};
    pair = select_pair(body, out, is_rebased_to_unknown(body, out, marks), unknown, pair);
    pair.marks = marks;
    return pair;
}

static struct pair plain_result(struct supplier *supplier, struct buffer *out, struct reference *write) {
    struct body *body = supplier->body;
    struct feed feed = narrowed_feed(body, write);
    struct pair pair = feed.root ? origin_pair(supplier, feed.root) : term_pair(supplier, feed.terms[0]);
    if (feed.choice)
        return select_pair(body, out, operand_text(body, feed.choice), pair,
                           term_pair(supplier, feed.terms[1]));
    return feed.terms[1] ? sum_pair(body, out, pair, term_pair(supplier, feed.terms[1])) : pair;
}

static void carry_bounds(struct supplier *supplier, struct reference *write, bool has_marks) {
    struct buffer code = {supplier->body->arena};
    struct pair pair = (has_marks ? marked_result : plain_result)(supplier, &code, write);
    copy_pair(&code, write->statement, *write->reg->carried[has_marks], pair);
    insert_before(supplier->body, write->place_after, &code);
}

static void supply_access(struct supplier *supplier, struct access *access) {
    struct body *body = supplier->body;
    supply_operands(body, access);
    if (access->origin->kind == ORIGIN_OBJECT && is_windowed(access->space))
        return;
    struct pair pair = access->origin->kind == ORIGIN_NONE || access->origin->kind == ORIGIN_OBJECT
                           ? origin_pair(supplier, access->origin)
                           : term_pair(supplier, access->address);
    access->begin = add_reference(body, access->statement, pair.begin);
    access->end = add_reference(body, access->statement, pair.end);
}

static void pass_bounds(struct supplier *supplier, struct statement *call) {
    struct body *body = supplier->body;
    const struct function *callee = callee_of(body, call);
    if (!takes_bounds(callee))
        return;
    struct buffer code = {body->arena}, text = {body->arena};
    const struct ptx_pointer *pointers = (const struct ptx_pointer *)callee->outcome->pointers.data;
    size_t bytes = sizeof(struct check_bounds);
    if (callee->outcome->returns_bounds)
        store_pair(&code, "__cuwhy_passed", 0, supplier->null);
    for (size_t i = 0; i < callee->outcome->pointers.length / sizeof *pointers;
         i++, bytes += sizeof(struct check_bounds)) {
        const struct operand *argument = stored_argument(call, &pointers[i]);
        if (!argument)
            note_unchecked(body, call, "the origin of an argument is not known");
        store_pair(&code, "__cuwhy_passed", bytes, term_pair(supplier, argument));
    }
    body->passed_bytes = bytes > body->passed_bytes ? bytes : body->passed_bytes;
    const char *passed = calculate(body, &code, 32, "mov.u32", "__cuwhy_passed");
    insert_before(body, call_start(call), &code);
    print_guard(&text, call);
    print_unguarded(&text, call, NULL, NULL);
    const char *end = memrchr(text.data, ')', text.length);
    if (!end || call->operands[call->operand_count - 1].element_count != callee->parameter_count)
        give_up(body->arena, "the call on line %u of the PTX is not understood", call->line);
    call->replacement =
        arena_print(body->arena, "%.*s, %s%s", (int)(end - text.data), text.data, passed, end);
}

static void return_bounds(struct supplier *supplier, struct statement *store) {
    struct buffer code = {supplier->body->arena};
    store_pair(&code, callers_bounds(supplier), 0, term_pair(supplier, &store->operands[1]));
    insert_before(supplier->body, store, &code);
    supplier->body->outcome->returns_bounds = true;
}

void supply_bounds(struct body *body) {
    struct supplier supplier = {body, {body->arena}, {body->arena}};
    if (body->function->is_kernel && body->outcome->calls.length)
        print_publication(body, &supplier.prologue);
    supplier.null.begin = calculate(body, &supplier.prologue, 64, "mov.b64", "%ld", CHECK_NULL.begin);
    supplier.null.end = calculate(body, &supplier.prologue, 64, "mov.b64", "%ld", CHECK_NULL.end);
    // An empty statement keeps what follows a write apart from what precedes the next instruction.
    EACH_STATEMENT (statement, body)
        EACH_REFERENCE (write, statement)
            if (write->is_written && write->reg->traits & TRAIT_CARRIES)
                write->place_after = new_statement(body, place_after(statement));
    EACH_STATEMENT (statement, body) {
        for (struct access *access = statement->accesses; access; access = access->next)
            supply_access(&supplier, access);
        if (statement->op == OP_call)
            pass_bounds(&supplier, statement);
        if (stores_result(body, statement))
            return_bounds(&supplier, statement);
    }
    for (size_t i = 0; i < supplier.waiting.length / sizeof(struct carrier); i++) {
        struct carrier carrier = ((struct carrier *)supplier.waiting.data)[i];
        for (struct reference *write = carrier.reg->writes; write; write = write->next_write)
            carry_bounds(&supplier, write, carrier.has_marks);
    }
    insert_before(body, body->prologue, &supplier.prologue);
}
