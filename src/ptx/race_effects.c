// What each instruction and each call means for the order between threads.
#include "abi/check.h"
#include "ptx/checks.h"

#include <string.h>

enum {
    MAX_TEST_DISTANCE = 100 // instructions from a load to a comparison
};

static const char not_understood[] = "tcgen05 multimem clusterlaunchcontrol";
static const char without_data[] = "tex tld4 txq suq prefetch prefetchu mbarrier fence applypriority "
                                   "createpolicy tensormap discard";

static unsigned fence_of(const struct statement *statement, bool is_device_wide_by_default) {
    bool is_device_wide = has_modifier(statement, ".gl .gpu .sys .cluster .shared::cluster") ||
                          (is_device_wide_by_default && !has_modifier(statement, ".cta"));
    return is_device_wide ? EFFECT_DEVICE_FENCE : EFFECT_BLOCK_FENCE;
}

static unsigned barrier_effects(const struct statement *statement) {
    bool has_result = has_modifier(statement, ".red");
    // Only some threads take part in these, and not all of them wait.
    if (has_modifier(statement, ".cluster .arrive") || statement->operand_count > (has_result ? 3 : 1))
        return fence_of(statement, false) | EFFECT_LISTEN;
    const struct operand *number = &statement->operands[has_result];
    bool is_aligned = slice_is(statement->mnemonic, "bar") || has_modifier(statement, ".aligned");
    return is_aligned && number->kind == OPERAND_INTEGER && !number->integer ? EFFECT_BARRIER
                                                                             : EFFECT_FREE_BARRIER;
}

static bool gives_a_value(const struct statement *statement) {
    EACH_REFERENCE (write, statement)
        if (write->is_written && write->reg->read_count)
            return true;
    return false;
}

static unsigned memory_effects(const struct statement *statement) {
    bool is_strong_load =
        statement->op == OP_ld && has_modifier(statement, ".volatile .relaxed .acquire .cg .cv");
    unsigned effects = has_modifier(statement, ".release .acq_rel") ? fence_of(statement, true) : 0;
    if (has_modifier(statement, ".acquire .acq_rel") ||
        ((is_strong_load || statement->op == OP_atom) && gives_a_value(statement)))
        effects |= EFFECT_LISTEN;
    return is_strong_load && statement->block->may_repeat && statement->is_tested ? effects | EFFECT_POLL
                                                                                  : effects;
}

static unsigned effects_of(const struct statement *statement) {
    struct slice name = statement->mnemonic;
    if (slice_among(name, "bar barrier"))
        return has_modifier(statement, ".warp") ? EFFECT_WARP : barrier_effects(statement);
    if (slice_among(name, "membar fence"))
        return fence_of(statement, false);
    if (slice_is(name, "mbarrier") && has_modifier(statement, ".test_wait .try_wait"))
        return EFFECT_LISTEN;
    if (slice_is(name, "mbarrier") || has_modifier(statement, ".mbarrier .mbarrier::complete_tx::bytes"))
        return fence_of(statement, false);
    if (slice_among(name, "shfl vote") || has_modifier(statement, ".sync"))
        return EFFECT_WARP;
    return memory_effects(statement);
}

static void watch_instruction(struct body *body, struct statement *statement) {
    bool has_address = statement->operands[0].is_address || statement->operands[1].is_address;
    if ((slice_is(statement->mnemonic, "wgmma") && has_modifier(statement, ".mma_async")) ||
        (has_address && !slice_among(statement->mnemonic, without_data) &&
         !has_modifier(statement, ".mbarrier .prefetch") &&
         (has_modifier(statement, ".bulk .shared::cluster .async::generic") ||
          !slice_among(statement->mnemonic, "ld ldu st atom red cp ldmatrix stmatrix"))))
        note_unwatched(
            body, statement,
            arena_print(body->arena, "a %.*s instruction is not checked", SLICE(statement->opcode)));
    unsigned effects = effects_of(statement);
    if (!effects)
        return;
    struct watch *watch = watch_of(body, statement);
    watch->effects = effects;
    watch->are_lanes_unknown = !has_modifier(statement, ".sync") || !statement->operand_count;
    if (effects & EFFECT_WARP && !watch->are_lanes_unknown && !has_modifier(statement, ".aligned"))
        watch->lanes = &statement->operands[statement->operand_count - 1];
}

// Nothing may come between a call and the loads of its result.
static struct statement *after_call(struct body *body, struct statement *call) {
    struct statement *last = call;
    for (struct statement *each = call->next; each != &body->head && each->is_nested && !each->is_target;
         each = each->next)
        if (each->op == OP_ld && has_modifier(each, ".param .param::func"))
            last = each;
        else if (each->kind == STATEMENT_INSTRUCTION || each->kind == STATEMENT_DECLARATION)
            break;
    struct statement *place = new_statement(body, last->next);
    place->block = call->block;
    place->index = last->index;
    return place;
}

// Returns the effects of the callee that this function must stand in for.
static unsigned watch_call(struct body *body, struct statement *call, uint32_t last_site) {
    struct race_summary *summary = &body->outcome->races;
    struct slice name = target_of(call)->name;
    // What one thread has freed, another may be given.
    if (slice_among(name, "malloc free"))
        return EFFECT_DEVICE_FENCE | EFFECT_LISTEN;
    if (is_system_call(name))
        return 0;
    const struct function *callee = callee_of(body, call);
    const struct race_summary *other =
        callee && callee->outcome && callee->outcome->body.start ? &callee->outcome->races : NULL;
    bool borrows = other && other->is_watched;
    struct watch *watch = watch_of(body, call_start(call));
    watch->lends = borrows;
    watch->is_followed = borrows && last_site - other->lowest_site < RACE_MAX_SITES;
    if (watch->is_followed) {
        watch_of(body, after_call(body, call))->takes_back = true;
        summary->effects |= other->effects;
        summary->lowest_site =
            other->lowest_site < summary->lowest_site ? other->lowest_site : summary->lowest_site;
        for (int space = 0; space < 2; space++)
            if (other->granules[space] < summary->granules[space])
                summary->granules[space] = other->granules[space];
        if (other->reason && !summary->reason)
            summary->reason = arena_print(body->module->arena, "in %.*s, %s", SLICE(name), other->reason);
        return 0;
    }
    unsigned hidden = other ? other->effects : EFFECT_ANY;
    if (hidden)
        note_unwatched(body, call,
                       callee ? arena_print(body->arena, "the call of %.*s is not followed", SLICE(name))
                              : "a call through a pointer is not followed");
    if (hidden & (EFFECT_BARRIER | EFFECT_FREE_BARRIER))
        hidden = (hidden & ~(EFFECT_BARRIER | EFFECT_FREE_BARRIER)) | EFFECT_HIDDEN_BARRIER |
                 EFFECT_BLOCK_FENCE | EFFECT_LISTEN;
    return hidden;
}

// Marks the loads whose values a comparison or a vote looks at, as those of flags are.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static void mark_tested(struct body *body, const struct statement *user, int depth) {
    EACH_REFERENCE (read, user)
        for (struct reference *write = read->is_written ? NULL : read->reg->writes; write;
             write = write->next_write) {
            struct statement *source = write->statement;
            spend(body->arena, 1);
            if (source->is_tested)
                continue;
            source->is_tested = true;
            if (depth && source->op != OP_ld)
                mark_tested(body, source, depth - 1);
        }
}

static uint32_t most_sites(const struct body *body) {
    uint32_t count = 0;
    EACH_STATEMENT (statement, body) {
        for (const struct access *access = statement->accesses; access; access = access->next)
            count++;
        for (const struct watched_access *each = statement->watch ? statement->watch->accesses : NULL; each;
             each = each->next)
            count++;
        count += slice_among(statement->mnemonic, "bar barrier");
    }
    return count + body->block_count; // a join at most in each
}

// NULL if it can be watched.
static const char *obstacle(const struct body *body, uint32_t site_count) {
    EACH_STATEMENT (statement, body)
        if (slice_among(statement->mnemonic, not_understood))
            return arena_print(body->module->arena, "how %.*s orders threads is not known",
                               SLICE(statement->mnemonic));
        else if (statement->is_in_carry_chain && statement->watch &&
                 statement->watch->effects & ~(EFFECT_WARP | EFFECT_LISTEN | EFFECT_POLL))
            return "it synchronises within a chain of carries";
    if (site_count >= RACE_MAX_SITES)
        return "it has too many memory instructions";
    return body->function->is_kernel &&
                   launch_room(body->function) < sizeof(struct check_launch) + sizeof(struct race_launch)
               ? "its parameters leave no room for more"
               : NULL;
}

void find_effects(struct body *body, uint32_t next_site) {
    if (!body->races)
        return;
    struct race_summary *summary = &body->outcome->races;
    uint32_t site_count = most_sites(body);
    summary->granules[RACE_GLOBAL] = summary->granules[RACE_SHARED] = NO_WRITES;
    summary->lowest_site = next_site;
    EACH_STATEMENT (statement, body)
        if (statement->op == OP_setp)
            mark_tested(body, statement, MAX_TEST_DISTANCE);
    EACH_STATEMENT (statement, body) {
        if (statement->kind != STATEMENT_INSTRUCTION || !statement->block->order)
            continue;
        unsigned hidden = statement->op == OP_call ? watch_call(body, statement, next_site + site_count) : 0;
        if (hidden) {
            struct watch *watch = watch_of(body, call_start(statement));
            watch->effects |= hidden;
            watch->are_lanes_unknown = true;
        } else if (statement->op != OP_call) {
            watch_instruction(body, statement);
        }
        summary->effects |= hidden;
        if (statement->watch)
            summary->effects |= statement->watch->effects | (statement->watch->accesses ? EFFECT_ACCESS : 0);
    }
    weigh_accesses(body);
    const char *reason = obstacle(body, site_count);
    summary->reason = reason ?: summary->reason;
    summary->effects = reason ? EFFECT_ANY : summary->effects;
    summary->is_watched =
        !reason && (body->function->is_kernel || (!body->function->is_pinned && summary->effects));
}
