// Gives a function its race state, and its watches their sites.
#include "abi/check.h"
#include "ptx/describe.h"

#define FENCES (EFFECT_BLOCK_FENCE | EFFECT_DEVICE_FENCE)

bool has_branches(const struct watch *watch) {
    return watch && (watch->accesses || watch->is_join || watch->effects & ~EFFECT_POLL);
}

static void start_kernel(struct body *body, struct buffer *out) {
    const struct race_summary *summary = &body->outcome->races;
    struct race_state *races = body->races;
    size_t at = launch_bytes(body->function) - sizeof(struct race_launch);
    races->shadow = load_launch_field(body, out, at + offsetof(struct race_launch, shadow));
    races->serial = calculate(body, out, 32, "ld.param.b32", "[__cuwhy_launch+%zu]",
                              at + offsetof(struct race_launch, serial));
    const char *reports = load_launch_field(body, out, offsetof(struct check_launch, reports));
    const char *both = temporary(body, 64);
    print(out, "\tcall (%s), __cuwhy_race_begin, (%s, %s);\n", both, races->shadow, reports);
    print(out, "\tmov.b64 {%s, %s}, %s;\n", races->who = temporary(body, 32),
          races->state = temporary(body, 32), both);
    if (summary->effects & EFFECT_LISTEN)
        print(out, "\tor.b32 %s, %s, %u;\n", races->state, races->state, RACE_KERNEL_LISTENS);
    races->first_cell = calculate(body, out, 32, "mov.b32", "0");
    if (summary->granules[RACE_SHARED] != NO_WRITES)
        print(out, "\tcall (%s), __cuwhy_race_first_cell, (%s, %s, %u);\n", races->first_cell, races->serial,
              races->who, summary->granules[RACE_SHARED]);
    races->last_barrier = calculate(body, out, 32, "mov.b32", "0");
    for (int space = 0; space < 2; space++) {
        union race_form form = {.granule = summary->granules[space],
                                .kernel_has_fences = !!(summary->effects & FENCES)};
        races->forms[space] = calculate(body, out, 32, "mov.b32", "%u", form.word);
    }
}

static void start_borrower(struct body *body, struct buffer *out) {
    struct race_state *races = body->races;
    races->loan = calculate(body, out, 32, "ld.param.b32", "[__cuwhy_bounds]");
    races->shadow = calculate(body, out, 64, "ld.local.b64", "[%s+%d]", races->loan, LOAN_AT + LOAN_SHADOW);
    for (size_t i = 0; i < sizeof races->loaned / sizeof *races->loaned; i++)
        races->loaned[i] = calculate(body, out, 32, "ld.local.b32", "[%s+%zu]", races->loan, LOAN_AT + 4 * i);
}

// The compiler merges the store before an early return with the one at the kernel's end. What it stores then
// depends on the path, or is a constant.
static bool can_be_join(const struct statement *statement) {
    if (!statement->watch || !statement->watch->accesses || statement->block->may_repeat ||
        (statement->op != OP_ld && statement->op != OP_st))
        return false;
    bool can = statement->op == OP_ld || statement->operands[1].reference;
    EACH_REFERENCE (read, statement)
        if (statement->op == OP_st && read->text.length && can) {
            const struct statement *write = read->reg->write_count == 1 ? read->reg->writes->statement : NULL;
            can = write && (write->op != OP_mov || write->operands[1].kind == OPERAND_NAME);
        }
    return can;
}

// Of each basic block, the first access to shared memory, or else the first of all.
static struct statement *choose_join(const struct block *block) {
    struct statement *join = NULL;
    for (struct statement *each = block->first; each != block->last->next; each = each->next)
        if (can_be_join(each) && !each->watch->accesses->may_be[RACE_GLOBAL])
            return each;
        else if (can_be_join(each) && !join)
            join = each;
    return join;
}

// A thread that returns early goes straight to the end. One that comes to a condition where paths have
// merged has only skipped something, even if it has nothing left to do.
static struct statement *join_at_condition(struct body *body, struct block *block) {
    struct statement *jump = block->last;
    if (block->may_repeat || !is_jump(jump) || !jump->guard || jump == block->first || !block->predecessors ||
        !block->predecessors->next)
        return NULL;
    struct statement *join = new_statement(body, jump); // the jump's own watch would be under its guard
    join->block = block;
    join->index = jump->index;
    join->line = jump->line;
    join->location = jump->location;
    watch_of(body, join);
    return join;
}

// Those count that follow a barrier which a thread may skip, or meet less often than others.
static void choose_joins(struct body *body) {
    struct buffer barriers = {body->arena};
    const struct block *last = NULL; // with a barrier
    EACH_STATEMENT (statement, body)
        if (statement->watch && statement->watch->effects & EFFECT_BARRIER) {
            append(&barriers, (const void *)&statement, sizeof(struct statement *));
            last = statement->block;
        }
    for (struct block *block = body->blocks; last && block < body->blocks + body->block_count; block++) {
        struct statement *join = choose_join(block);
        if (join)
            join->watch->join_space = join->watch->accesses->may_be[RACE_GLOBAL] ? PTX_GLOBAL : PTX_SHARED;
        else if (block <= last || !(join = join_at_condition(body, block)))
            continue;
        EACH_POINTER (struct statement, barrier, barriers)
            join->watch->is_join |=
                (*barrier)->index < join->index &&
                ((*barrier)->guard || (*barrier)->block->may_repeat || !dominates(body, *barrier, join));
    }
}

static void drop_spared(struct watch *watch) {
    for (struct watched_access **link = &watch->accesses; *link;)
        if ((*link)->may_be[RACE_GLOBAL] || (*link)->may_be[RACE_SHARED])
            link = &(*link)->next;
        else
            *link = (*link)->next;
}

static void complete_watch(struct body *body, struct statement *statement) {
    const struct race_summary *summary = &body->outcome->races;
    bool ends = statement->op == OP_ret || statement->op == OP_exit;
    // A thread that has exited counts as having come to the barrier.
    if (ends && summary->effects & EFFECT_HIDDEN_BARRIER &&
        (body->function->is_kernel || statement->op == OP_exit))
        watch_of(body, statement)->effects |= EFFECT_BLOCK_FENCE;
    if (statement->op == OP_ret && !body->function->is_kernel)
        watch_of(body, statement)->returns = true;
    if (!statement->watch)
        return;
    drop_spared(statement->watch);
    // A pragma speaks of the instruction that follows it, which would now be the watch's.
    for (struct statement *note = statement->previous;
         statement->used_bytes && has_branches(statement->watch) && note->kind != STATEMENT_INSTRUCTION &&
         note != &body->head;
         note = note->previous)
        if (note->kind == STATEMENT_NOTE && slice_starts(note->text, ".pragma \"used_bytes"))
            note->kind = STATEMENT_DROPPED;
}

// A function that has no state must still tell those that would borrow it.
static void keep_only_loans(struct body *body) {
    EACH_STATEMENT (statement, body)
        if (statement->watch)
            *statement->watch = (struct watch){.lends = statement->watch->lends};
}

void plan_watches(struct body *body) {
    if (!body->races)
        return;
    struct race_summary *summary = &body->outcome->races;
    bool is_kernel = body->function->is_kernel;
    EACH_STATEMENT (statement, body)
        if (statement->watch && statement->watch->lends)
            body->passed_bytes = LOAN_AT + LOAN_BYTES;
    if (is_kernel && summary->is_watched && launch_bytes(body->function) > launch_room(body->function)) {
        summary->is_watched = false;
        summary->reason = "its parameters leave no room for more";
    }
    if (!summary->is_watched) {
        keep_only_loans(body);
        return;
    }
    struct buffer prologue = {body->arena};
    (is_kernel ? start_kernel : start_borrower)(body, &prologue);
    find_flow(body);
    if (is_kernel && !(summary->effects & (EFFECT_FREE_BARRIER | EFFECT_HIDDEN_BARRIER)))
        choose_joins(body);
    spare_reads(body, &prologue);
    EACH_STATEMENT (statement, body)
        complete_watch(body, statement);
    if (!is_kernel) // it may also return by coming to its end
        watch_of(body, new_statement(body, &body->head))->returns = true;
    insert_before(body, body->prologue, &prologue);
}

static uint32_t add_race_site(struct describer *describer, struct body *body, const struct access *access,
                              enum ptx_role role) {
    body->races->site_count++;
    return describe_site(describer, body, access, role);
}

static enum ptx_role role_of(const struct statement *statement, const struct watched_access *watched) {
    return has_modifier(statement, ".volatile") ? PTX_ROLE_VOLATILE
           : watched->strength == RACE_BLOCK    ? PTX_ROLE_BLOCK_ATOMIC
           : has_modifier(statement, ".relaxed .acquire .release") || watched->access->kind == PTX_ATOMIC
               ? PTX_ROLE_ATOMIC
               : PTX_ROLE_PLAIN;
}

void describe_watches(struct describer *describer, struct body *body) {
    EACH_STATEMENT (statement, body) {
        struct watch *watch = statement->watch;
        if (!watch)
            continue;
        if (watch->effects & EFFECT_BARRIER || watch->is_join) {
            struct access none = {
                .statement = statement, .origin = &(struct origin){ORIGIN_NONE}, .space = watch->join_space};
            watch->site = add_race_site(describer, body, &none, PTX_ROLE_MEETING);
        }
        for (struct watched_access *each = watch->accesses; each; each = each->next) {
            struct access access = *each->access;
            access.kind = each->is_write ? access.kind : PTX_READ;
            each->site = add_race_site(describer, body, &access, role_of(statement, each));
        }
    }
}
