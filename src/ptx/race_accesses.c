// Which accesses the race detector is told of, and how strong each is.
#include "ptx/checks.h"

enum {
    MAX_ROOTS = 8,   // steps back from an address
    MAX_TARGETS = 64 // objects that a kernel writes
};

struct watch *watch_of(struct body *body, struct statement *statement) {
    return statement->watch = statement->watch ?: NEW(body->arena, struct watch, 1);
}

void note_unwatched(struct body *body, const struct statement *statement, const char *what) {
    struct race_summary *summary = &body->outcome->races;
    if (!summary->reason)
        summary->reason =
            arena_print(body->module->arena, "%s, on line %u of the PTX", what, statement->line);
}

void watch_access(struct body *body, const struct access *access, uint32_t used_bytes) {
    struct statement *statement = access->statement;
    const struct origin *origin = access->origin;
    enum ptx_space space = access->space                   ? access->space
                           : origin->kind == ORIGIN_OBJECT ? origin->variable->space
                           : origin->kind == ORIGIN_PARAMETERS && body->function->is_kernel ? PTX_GLOBAL
                                                                                            : PTX_GENERIC;
    if (space > PTX_SHARED || !used_bytes || has_modifier(statement, ".mmio"))
        return;
    // How much such a copy reads is known only when it runs.
    if (statement->op == OP_cp && access->kind == PTX_READ && statement->operand_count > 3)
        return;
    if (statement->is_in_carry_chain || (statement->op == OP_st && !can_pack_value(access))) {
        note_unwatched(body, statement, "an access has a form that is not checked");
        return;
    }
    struct watch *watch = watch_of(body, statement);
    struct watched_access *watched = NEW(body->arena, struct watched_access, 1);
    *watched = (struct watched_access){watch->accesses, NEW(body->arena, struct access, 1), used_bytes,
                                       .may_be = {space != PTX_SHARED, space != PTX_GLOBAL}};
    *watched->access = *access;
    watch->accesses = watched;
}

static bool is_constant(struct body *body, const struct operand *operand, int64_t *value) {
    const struct statement *definition = operand->reference ? definition_of(body, operand->reference) : NULL;
    if (definition && definition->op == OP_mov)
        operand = &definition->operands[1];
    *value = operand->integer;
    return operand->kind == OPERAND_INTEGER;
}

// Programs load atomically by adding zero, or by swapping a value for itself.
static bool changes_nothing(struct body *body, const struct statement *atomic) {
    const struct operand *operands = &atomic->operands[1 + (atomic->op == OP_atom)];
    int64_t first, second;
    if (!has_modifier(atomic, ".cas"))
        return has_modifier(atomic, ".add .or .xor") && is_constant(body, operands, &first) && !first;
    return (operands[0].reference && operands[1].reference &&
            operands[0].reference->reg == operands[1].reference->reg) ||
           (is_constant(body, operands, &first) && is_constant(body, operands + 1, &second) &&
            first == second);
}

struct root {
    const void *base; // a register or a variable
    int64_t offset;
};

static struct root root_of(struct body *body, const struct operand *address) {
    struct root root = {address->variable, address->integer};
    const struct reference *read = address->reference;
    for (int steps = 0; read && steps < MAX_ROOTS; steps++) {
        root.base = read->reg;
        const struct statement *definition = definition_of(body, read);
        bool adds = definition && definition->op == OP_add && definition->operands[2].kind == OPERAND_INTEGER;
        if (!adds && (!definition ||
                      (definition->op != OP_mov && definition->op != OP_cvta && definition->op != OP_cvt)))
            break;
        const struct operand *source = &definition->operands[1];
        root.offset = (int64_t)((uint64_t)root.offset + (adds ? definition->operands[2].integer : 0));
        root.base = source->variable ?: root.base;
        read = source->reference;
    }
    return root;
}

// A plain load that a compare-and-swap, or an atomic minimum or maximum, then confirms is only a guess.
static void excuse_guesses(struct body *body, struct watched_access *atomic) {
    const struct statement *statement = atomic->access->statement;
    if (!has_modifier(statement, ".cas .min .max"))
        return;
    // Under -G the atomic is in a function of its own, which does not see the load.
    atomic->forgives_reads = !body->function->is_kernel;
    struct root root = root_of(body, atomic->access->address);
    spend(body->arena, statement->index);
    for (const struct statement *each = statement; each != &body->head; each = each->previous) {
        struct watched_access *load = each->op == OP_ld && each->watch ? each->watch->accesses : NULL;
        struct root other = load ? root_of(body, load->access->address) : (struct root){0};
        if (load && other.base == root.base && other.offset == root.offset)
            load->strength = RACE_DEVICE;
    }
}

static enum race_strength strength_of(const struct body *body, const struct watched_access *watched) {
    const struct statement *statement = watched->access->statement;
    if (watched->access->kind == PTX_ATOMIC || has_modifier(statement, ".relaxed .acquire .release"))
        return has_modifier(statement, ".cta") ? RACE_BLOCK : RACE_DEVICE;
    // Where something polls, a volatile store may be what it waits for.
    bool may_be_polled = body->outcome->races.effects & EFFECT_POLL || !body->function->is_kernel;
    if (has_modifier(statement, ".volatile"))
        return (watched->is_write || !statement->is_tested) && !may_be_polled ? RACE_VOLATILE : RACE_DEVICE;
    // Code from before the memory model says "atomic" by passing the first-level cache.
    return statement->op != OP_cp && has_modifier(statement, ".cg .cv .wt") ? RACE_DEVICE : RACE_PLAIN;
}

void weigh_accesses(struct body *body) {
    unsigned *granules = body->outcome->races.granules;
    EACH_STATEMENT (statement, body)
        for (struct watched_access *each = statement->watch ? statement->watch->accesses : NULL; each;
             each = each->next) {
            const struct access *access = each->access;
            each->is_write = access->kind == PTX_WRITE ||
                             (access->kind == PTX_ATOMIC && !changes_nothing(body, statement));
            each->strength = strength_of(body, each);
            if (access->kind == PTX_ATOMIC && each->is_write)
                excuse_guesses(body, each);
            unsigned granule = access->size > 16 ? 4 : __builtin_ctz(access->size);
            for (int space = 0; space < 2; space++)
                if (each->is_write && each->may_be[space] && granule < granules[space])
                    granules[space] = granule;
        }
}

// What a kernel writes in global memory, if all of that comes from its parameters and variables.
struct targets {
    const struct origin *origins[MAX_TARGETS];
    unsigned count;
    bool are_unknown;
};

static bool is_named(const struct origin *origin) {
    return origin->kind == ORIGIN_OBJECT || (origin->kind == ORIGIN_PARAMETERS && origin->begin);
}

static bool is_target(const struct targets *targets, const struct origin *origin) {
    for (unsigned i = 0; i < targets->count; i++)
        if (targets->origins[i] == origin)
            return true;
    return false;
}

static struct targets find_targets(const struct body *body) {
    struct targets targets = {.are_unknown = !body->function->is_kernel};
    EACH_POINTER (struct function, callee, body->outcome->calls)
        targets.are_unknown |= *callee && (*callee)->outcome && (*callee)->outcome->races.is_watched &&
                               (*callee)->outcome->races.granules[RACE_GLOBAL] != NO_WRITES;
    EACH_STATEMENT (statement, body)
        for (const struct watched_access *each = statement->watch ? statement->watch->accesses : NULL; each;
             each = each->next) {
            const struct origin *origin = each->access->origin;
            if (!each->is_write || !each->may_be[RACE_GLOBAL] || is_target(&targets, origin))
                continue;
            if (is_named(origin) && targets.count < MAX_TARGETS)
                targets.origins[targets.count++] = origin;
            else
                targets.are_unknown = true;
        }
    return targets;
}

// The predicate that the parameter's object is one that is written, or NULL if none is written through a
// parameter.
static const char *test_overlap(struct body *body, struct buffer *out, const struct targets *targets,
                                const struct origin *origin) {
    const char *any = NULL;
    for (unsigned i = 0; i < targets->count; i++) {
        const struct origin *target = targets->origins[i];
        if (target->kind != ORIGIN_PARAMETERS)
            continue;
        const char *overlaps = also(body, out, also(body, out, NULL, "lt", "s64", origin->begin, target->end),
                                    "lt", "s64", target->begin, origin->end);
        any = any ? calculate(body, out, 1, "or.pred", "%s, %s", any, overlaps) : overlaps;
    }
    return any;
}

void spare_reads(struct body *body, struct buffer *prologue) {
    const unsigned *granules = body->outcome->races.granules;
    struct targets targets = find_targets(body);
    struct table *tests = NULL;
    EACH_STATEMENT (statement, body)
        for (struct watched_access *each = statement->watch ? statement->watch->accesses : NULL; each;
             each = each->next) {
            const struct origin *origin = each->access->origin;
            for (int space = 0; space < 2 && body->function->is_kernel; space++)
                each->may_be[space] &= granules[space] != NO_WRITES;
            if (!each->may_be[RACE_GLOBAL] || targets.are_unknown || !is_named(origin) ||
                is_target(&targets, origin))
                continue;
            if (origin->kind == ORIGIN_PARAMETERS) {
                struct slice name = slice_of(origin->begin);
                each->is_needed = table_find(tests, name) ?: test_overlap(body, prologue, &targets, origin);
                table_set(body->arena, &tests, name, (void *)each->is_needed);
            }
            each->may_be[RACE_GLOBAL] = each->is_needed;
        }
}
