// A block starts by filling the shared variables that its kernel may use with the poison.
#include "ptx/unwritten.h"

#include <string.h>

static bool mentions(const struct module *module, const char *text) {
    return memmem(module->text.start, module->text.length, text, strlen(text));
}

void survey_shared_accesses(struct describer *describer) {
    static const char *const ways[] = {"cp.async", "st.async", "red.async",      "cp.reduce",
                                       "stmatrix", "ldmatrix", "wmma.",          "wgmma.",
                                       "tcgen05.", "mapa.",    "shared::cluster"};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        describer->hides_shared_accesses |= mentions(describer->module, ways[i]);
    describer->has_bulk_copies = mentions(describer->module, ".async.bulk.");
}

// Dynamic shared memory has many names, and is filled once.
static void note_variable(struct body *body, struct buffer *variables, const struct variable *variable) {
    spend(body->arena, variables->length / sizeof(struct variable *));
    EACH_POINTER (const struct variable, known, *variables)
        if (*known == variable || (!(*known)->size && !variable->size))
            return;
    append(variables, (const void *)&variable, sizeof(struct variable *));
}

// A kernel cannot name what is declared inside another function.
static void find_variables(struct body *body, struct buffer *variables) {
    EACH_STATEMENT (statement, body)
        for (unsigned i = 0; i < statement->operand_count; i++) {
            const struct variable *variable = statement->operands[i].variable;
            if (variable && variable->space == PTX_SHARED && !slice_starts(variable->name, "__nv_reserved") &&
                (body->function->is_kernel ||
                 table_find(body->module->variables, variable->name) == variable))
                note_variable(body, variables, variable);
        }
    EACH_POINTER (struct function, callee, body->outcome->calls)
        if (*callee && (*callee)->outcome && (*callee)->outcome != body->outcome)
            EACH_POINTER (const struct variable, variable, (*callee)->outcome->shared_variables)
                if ((*variable)->name.start < body->function->body.start)
                    note_variable(body, variables, *variable);
}

// Only whole words, since a variable may start or end in the middle of one.
static void fill(struct body *body, struct buffer *out, const struct variable *variable, const char *thread,
                 const char *threads) {
    unsigned unit = variable->size && (variable->size | variable->alignment) % 16 == 0 ? 16 : 4;
    const char *start = calculate(body, out, 32, "mov.u32", "%.*s", SLICE(variable->name));
    const char *size = variable->size ? arena_print(body->arena, "%lu", variable->size)
                                      : calculate(body, out, 32, "mov.u32", "%%dynamic_smem_size");
    const char *last = calculate(body, out, 32, "sub.s32", "%s, %u",
                                 calculate(body, out, 32, "add.s32", "%s, %s", start, size), unit);
    if (variable->alignment % unit)
        start = calculate(body, out, 32, "and.b32", "%s, -4",
                          calculate(body, out, 32, "add.s32", "%s, 3", start));
    const char *at = calculate(body, out, 32, "mad.lo.s32", "%s, %u, %s", thread, unit, start),
               *again = new_label(body), *done = new_label(body);
    print(out, "\t@%s bra %s;\n%s:\n\t.pragma \"nounroll\";\n", also(body, out, NULL, "gt", "s32", at, last),
          done, again);
    if (unit == 4)
        print(out, "\tst.volatile.shared.b32 [%s], %u;\n", at, POISON);
    else
        print(out, "\tst.volatile.shared.v4.b32 [%1$s], {%2$u, %2$u, %2$u, %2$u};\n", at, POISON);
    print(out, "\tmad.lo.s32 %s, %s, %u, %s;\n", at, threads, unit, at);
    print(out, "\t@%s bra %s;\n%s:\n", also(body, out, NULL, "le", "s32", at, last), again, done);
}

void poison_shared_memory(const struct describer *describer, struct body *body) {
    struct buffer own = {body->arena}, code = {body->arena};
    body->outcome->shared_variables.arena = body->module->arena;
    find_variables(body, body->function->is_kernel ? &own : &body->outcome->shared_variables);
    if (!own.length)
        return;
    const char *thread = "0", *threads = "1";
    for (const char *axis = "zyx"; *axis; axis++) {
        const char *extent = calculate(body, &code, 32, "mov.u32", "%%ntid.%c", *axis);
        thread = calculate(body, &code, 32, "mad.lo.s32", "%s, %s, %s", thread, extent,
                           calculate(body, &code, 32, "mov.u32", "%%tid.%c", *axis));
        threads = calculate(body, &code, 32, "mul.lo.s32", "%s, %s", threads, extent);
    }
    EACH_POINTER (const struct variable, variable, own)
        fill(body, &code, *variable, thread, threads);
    if (describer->has_bulk_copies) // a barrier alone does not keep the fill from landing on such a copy
        print(&code, "\tfence.proxy.async.shared::cta;\n");
    print(&code, "\tbar.sync 0;\n");
    add_piece(body, &body->prologue->pieces[BEFORE], code.data);
}
