// Prints a watch: the calls of the detector, and the changes to the thread's state.
#include "ptx/checks.h"

#include <inttypes.h>

// In the instruction's own space, and 64 bits wide.
static const char *address_of(struct body *body, struct buffer *out, const struct operand *address) {
    const char *base = address->reference  ? address->reference->reg->name
                       : address->variable ? calculate(body, out, 64, "mov.u64", "%.*s", SLICE(address->name))
                                           : calculate(body, out, 64, "mov.u64", "0");
    if (address->reference && address->reference->reg->bits == 32)
        base = calculate(body, out, 64, "cvt.u64.u32", "%s", base);
    return calculate(body, out, 64, "add.s64", "%s, %" PRId64, base, address->integer);
}

static void print_calls(struct body *body, struct buffer *out, const struct watched_access *watched,
                        int space, const char *address, const char *const words[4]) {
    const struct race_state *races = body->races;
    const struct access *access = watched->access;
    for (size_t half = 0; half < (access->size > 16 ? 2 : 1); half++) {
        union race_form own = {.bytes = watched->bytes >> 16 * half,
                               .strength = watched->strength,
                               .forgives_reads = watched->forgives_reads,
                               .is_opaque = watched->is_write && access->statement->op != OP_st &&
                                            access->statement->op != OP_cp};
        const char *form = calculate(body, out, 32, "or.b32", "%s, %u", races->forms[space], own.word);
        const char *place = half ? calculate(body, out, 64, "add.s64", "%s, 16", address) : address;
        if (space == RACE_SHARED)
            place = arena_print(body->arena, "%s, %s", calculate(body, out, 32, "cvt.u32.u64", "%s", place),
                                races->first_cell);
        bool is_one_cell =
            body->function->is_kernel && access->size <= 1U << body->outcome->races.granules[space];
        bool is_in_step = space == RACE_SHARED && has_modifier(access->statement, ".volatile");
        print(out, "\tcall __cuwhy_race_%s_%s%s, (%s, %s, %u, %s, %s, %s, %s",
              !watched->is_write ? "read"
              : is_in_step       ? "step"
                                 : "write",
              space == RACE_SHARED ? "shared" : "global", is_one_cell ? "" : "_cells", races->shadow,
              races->serial, watched->site, races->state, races->who, form, place);
        if (watched->is_write)
            print(out, ", %s, %s", words[2 * half], words[2 * half + 1]);
        print(out, ");\n");
    }
}

// The predicate under which the detector must be told of an access in this space, or NULL.
static const char *condition_of(struct body *body, struct buffer *out, const struct watched_access *watched,
                                int space, const char *address) {
    const struct statement *statement = watched->access->statement;
    const char *condition = watched->is_needed;
    if (!watched->access->space)
        condition = both(body, out, condition,
                         calculate(body, out, 1, space == RACE_SHARED ? "isspacep.shared" : "isspacep.global",
                                   "%s", address));
    if (!body->function->is_kernel && !watched->is_write) {
        const char *granule = calculate(body, out, 32, "and.b32", "%s, %u", body->races->forms[space],
                                        (union race_form){.granule = 7}.word);
        condition = also(body, out, condition, "ne", "b32", granule,
                         arena_print(body->arena, "%u", (union race_form){.granule = NO_WRITES}.word));
    }
    return both(body, out, condition, lanes_with_rows(body, out, statement));
}

static void print_access(struct body *body, struct buffer *out, const struct watched_access *watched) {
    const struct statement *statement = watched->access->statement;
    const char *address = address_of(body, out, watched->access->address), *words[4] = {"0", "0", "0", "0"};
    if (statement->op == OP_st)
        pack_value(body, out, watched->access, words);
    else if (statement->op == OP_cp && watched->is_write) // copies from one place store the same
        words[0] = words[1] = calculate(body, out, 64, "mul.lo.u64", "%s, 0x9e3779b97f4a7c15",
                                        address_of(body, out, &statement->operands[1]));
    for (int space = 0; space < 2; space++) {
        if (!watched->may_be[space])
            continue;
        const char *condition = condition_of(body, out, watched, space, address), *done = new_label(body);
        if (condition)
            print(out, "\t@!%s bra %s;\n", condition, done);
        const char *convert = space == RACE_SHARED ? "cvta.to.shared.u64" : "cvta.to.global.u64";
        print_calls(body, out, watched, space,
                    watched->access->space ? address : calculate(body, out, 64, convert, "%s", address),
                    words);
        print(out, "%s:\n", done);
    }
}

// Lanes count their meetings alike only while all of them come to each.
static void print_warp_meeting(struct body *body, struct buffer *out, const struct watch *watch) {
    const char *state = body->races->state;
    if (!body->function->is_kernel || body->outcome->races.effects & EFFECT_LISTEN) {
        const char *moved = calculate(body, out, 32, "shr.u32", "%s, %d", state,
                                      __builtin_ctz(RACE_KERNEL_LISTENS / RACE_HAS_LISTENED));
        print(out, "\tor.b32 %s, %s, %s;\n", state, state,
              calculate(body, out, 32, "and.b32", "%s, %d", moved, RACE_HAS_LISTENED));
    }
    const char *full = calculate(body, out, 32, "or.b32", "%s, %d", state, RACE_WARP_SYNCS);
    if (watch->are_lanes_unknown) {
        print(out, "\tmov.b32 %s, %s;\n", state, full);
        return;
    }
    const char *counts = also(body, out, NULL, "ne", "b32", state, full);
    if (watch->lanes)
        counts = also(body, out, counts, "eq", "b32",
                      calculate(body, out, 32, "mov.b32", "%s", operand_text(body, watch->lanes)), "-1");
    const char *next = calculate(body, out, 32, "add.s32", "%s, 1",
                                 calculate(body, out, 32, "or.b32", "%s, %d", state, RACE_FENCES));
    print(out, "\tselp.b32 %s, %s, %s, %s;\n", state, next, full, counts);
}

static void print_meeting(const struct race_state *races, struct buffer *out, const struct watch *watch) {
    if (watch->is_join) {
        print(out, "\tcall __cuwhy_race_join, (%s, %s, %u, %s, %s, %s);\n", races->shadow, races->serial,
              watch->site, races->state, races->who, races->last_barrier);
    } else if (watch->effects & (EFFECT_BARRIER | EFFECT_FREE_BARRIER)) {
        print(out, "\tcall (%s), __cuwhy_race_barrier, (%s, %s, %u, %s, %s);\n", races->state, races->shadow,
              races->serial, watch->site, races->state, races->who);
        print(out, "\tmov.b32 %s, %u;\n", races->last_barrier, watch->site);
    }
}

static void print_events(struct body *body, struct buffer *out, const struct watch *watch) {
    const struct race_state *races = body->races;
    print_meeting(races, out, watch);
    if (watch->effects & (EFFECT_BLOCK_FENCE | EFFECT_DEVICE_FENCE))
        print(out, "\tcall (%s), __cuwhy_race_fence, (%s, %s, %s, %s, %d);\n", races->state, races->shadow,
              races->serial, races->state, races->who, !!(watch->effects & EFFECT_DEVICE_FENCE));
    if (watch->effects & EFFECT_WARP)
        print_warp_meeting(body, out, watch);
    for (const struct watched_access *each = watch->accesses; each; each = each->next)
        print_access(body, out, each);
    // One lane gives the address of a matrix's row, and others move it.
    if (watch->effects & EFFECT_WARP && watch->accesses)
        print_warp_meeting(body, out, watch);
    if (watch->effects & EFFECT_LISTEN)
        print(out, "\tor.b32 %s, %s, %d;\n", races->state, races->state, RACE_HAS_LISTENED);
}

static void print_loan(struct body *body, struct buffer *out, const struct watch *watch) {
    const struct race_state *races = body->races;
    if (watch->lends && !watch->is_followed) {
        print(out, "\tst.local.b32 [__cuwhy_passed+%d], %d;\n", LOAN_AT, RACE_IS_OFF);
    } else if (watch->lends) {
        print(out, "\tst.local.b64 [__cuwhy_passed+%d], %s;\n", LOAN_AT + LOAN_SHADOW, races->shadow);
        for (size_t i = 0; i < sizeof races->loaned / sizeof *races->loaned; i++)
            print(out, "\tst.local.b32 [__cuwhy_passed+%zu], %s;\n", LOAN_AT + 4 * i, races->loaned[i]);
    }
    if (watch->takes_back)
        print(out, "\tld.local.v2.b32 {%s, %s}, [__cuwhy_passed+%d];\n", races->state, races->last_barrier,
              LOAN_AT);
    if (watch->returns)
        print(out, "\tst.local.v2.b32 [%s+%d], {%s, %s};\n", races->loan, LOAN_AT, races->state,
              races->last_barrier);
}

void print_watch(struct body *body, struct buffer *out, const struct statement *statement, const char *idle) {
    const struct watch *watch = statement->watch;
    if (has_branches(watch)) {
        const char *done = new_label(body);
        if (idle || statement->guard)
            print(out, "\t@%s%s bra %s;\n", idle || statement->is_guard_negated ? "" : "!",
                  idle ?: statement->guard->reg->name, done);
        print_events(body, out, watch);
        print(out, "%s:\n", done);
    }
    if (watch)
        print_loan(body, out, watch);
}
