// Prints a function with its guards, and after it the careful copy of each segment.
#include "ptx/checks.h"

struct printer {
    struct body *body;
    struct buffer *out, aside;
};

static void print_statement(struct body *body, struct buffer *out, const struct statement *statement,
                            const char *loop_top) {
    print_watch(body, out, statement, NULL);
    if (statement->replacement) {
        print(out, "%s", statement->replacement);
    } else if (statement->op == OP_cuwhy_find) {
        print_lookup(body, out, statement);
    } else if (statement->kind == STATEMENT_INSTRUCTION) {
        print_guard(out, statement);
        if (loop_top)
            print(out, "%.*s %s;\n", SLICE(statement->opcode), loop_top);
        else
            print_unguarded(out, statement, NULL, NULL);
    } else if (statement->kind != STATEMENT_DROPPED) {
        print(out, "%s%.*s\n", statement->kind == STATEMENT_LABEL ? "" : "\t", SLICE(statement->text));
    }
}

// A skipped instruction gives zeros. Where it can, it clears its results whether skipped or not: the
// assembler would otherwise keep their registers alive from the start of the function.
static void clear_results(struct buffer *out, const struct statement *statement, const char *bad) {
    EACH_REFERENCE (write, statement) {
        if (!write->is_written || write->reg->bits < 16 || write->reg->bits > 64)
            continue;
        bool is_needed = statement->guard;
        EACH_REFERENCE (read, statement)
            is_needed |= !read->is_written && read->reg == write->reg;
        print(out, "\t%s%s mov.b%u %s, 0;\n", is_needed ? "@" : "", is_needed ? bad : "", write->reg->bits,
              write->reg->name);
    }
}

static void print_skippable(struct body *body, struct buffer *out, const struct statement *statement,
                            const char *masks[2]) {
    unsigned bit = statement->accesses->bit;
    const char *own = calculate(body, out, 32, "and.b32", "%s, %u", masks[bit / 32], 1U << bit % 32);
    const char *bad = also(body, out, NULL, "ne", "b32", own, "0");
    if (is_collective(statement))
        bad = calculate(body, out, 1, "vote.sync.any.pred", "%s, -1", bad);
    const char *idle = statement->guard ? statement->guard->reg->name : NULL;
    if (idle && !statement->is_guard_negated)
        idle = calculate(body, out, 1, "not.pred", "%s", idle);
    idle = idle ? calculate(body, out, 1, "or.pred", "%s, %s", idle, bad) : bad;
    print_watch(body, out, statement, idle);
    clear_results(out, statement, bad);
    print(out, "\t@!%s ", idle);
    print_unguarded(out, statement, NULL, NULL);
}

// All judging comes first, so that only the accesses themselves cut the copy into basic blocks.
static void print_careful_copy(struct body *body, struct buffer *out, const struct segment *segment,
                               const char *join) {
    const char *entry = new_label(body);
    print(out, "%s: // careful copy\n", entry);
    print(out, "%s", body->forget_taint ?: "");
    const char *masks[2];
    judge_segment(body, out, segment, masks);
    for (const struct statement *each = segment->first; each != segment->last->next; each = each->next) {
        if (each->accesses) {
            print_skippable(body, out, each, masks);
        } else if (each->careful_replacement) {
            print_watch(body, out, each, NULL);
            print(out, "%s", each->careful_replacement);
        } else if (each->kind == STATEMENT_INSTRUCTION) {
            print_statement(body, out, each, segment->loop && each == segment->last ? entry : NULL);
        } else {
            print_watch(body, out, each, NULL);
        }
    }
    print(out, "\tbra %s; // end of copy\n", join);
}

// Returns the label that must follow the segment.
static const char *print_segment_start(struct printer *printer, const struct segment *segment) {
    struct body *body = printer->body;
    bool is_quick = false;
    const char *passed = test_segment(body, printer->out, segment, segment->is_volatile ? NULL : &is_quick);
    const char *fast = new_label(body), *slow = new_label(body), *join = new_label(body);
    // Labels and variables inside braces cannot be reached from outside.
    struct buffer *aside = segment->first->is_nested ? printer->out : &printer->aside;
    if (segment->first->is_nested)
        print(printer->out, "\t@%s bra %s;\n", passed, fast);
    else
        print(printer->out, "\t@!%s bra %s;\n", passed, slow);
    print(aside, "%s:\n", slow);
    if (is_quick && !segment->loop)
        print(aside, "\t@%s bra %s; // full test\n", test_segment(body, aside, segment, NULL), fast);
    print_careful_copy(body, aside, segment, join);
    print(printer->out, "%s:\n", fast);
    return join;
}

static const struct hoisting *hoisting_of(const struct statement *statement) {
    const struct loop *loop = statement->block->loop;
    return loop && loop->hoisting && loop->hoisting->top ? loop->hoisting : NULL;
}

static bool is_latch(const struct statement *statement) {
    const struct loop *loop = statement->target ? statement->target->block->loop : NULL;
    return loop && loop->latch && loop->latch->last == statement &&
           loop->header->first == statement->target && hoisting_of(statement->target);
}

static void print_pieces(struct buffer *out, const struct piece *piece) {
    for (; piece; piece = piece->next)
        print(out, "%s", piece->text ?: "");
}

static void print_statements(struct printer *printer) {
    struct body *body = printer->body;
    struct buffer *out = printer->out;
    const struct segment *segment = NULL;
    const char *join = NULL;
    EACH_STATEMENT (statement, body) {
        const struct hoisting *hoisting = hoisting_of(statement);
        bool starts_loop = hoisting && statement->previous == statement->block->loop->header->first;
        bool guards_loop = statement->segment && statement->segment->loop;
        if (starts_loop)
            append(out, hoisting->code.data, hoisting->code.length);
        if (starts_loop && !guards_loop)
            print(out, "%s:\n", hoisting->top);
        if (statement->segment)
            join = print_segment_start(printer, segment = statement->segment);
        if (starts_loop && guards_loop)
            print(out, "%s:\n", hoisting->top);
        print_pieces(out, statement->pieces[BEFORE]);
        print_statement(body, out, statement,
                        is_latch(statement) ? hoisting_of(statement->target)->top : NULL);
        print_pieces(out, statement->pieces[AFTER]);
        print_pieces(&printer->aside, statement->pieces[ASIDE]);
        if (segment && statement == segment->last)
            print(out, "%s:\n", join);
    }
}

void print_body(struct body *body, struct buffer *out) {
    struct buffer statements = {body->arena};
    struct printer printer = {body, &statements, {body->arena}};
    print_statements(&printer);
    const struct statement *last = body->head.previous;
    while (last != &body->head && last->kind != STATEMENT_INSTRUCTION && !last->is_target)
        last = last->previous;
    print(out, "\n");
    print_declarations(body, out);
    if (body->has_docket)
        print_docket(out);
    if (body->passed_bytes)
        print(out, "\t.local .align 16 .b8 __cuwhy_passed[%u];\n", body->passed_bytes);
    append(out, statements.data, statements.length);
    if (printer.aside.length && !ends_flow(last))
        print(out, "\tret;\n");
    append(out, printer.aside.data, printer.aside.length);
}
