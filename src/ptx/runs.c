// Cuts a function into runs. A run ends where its items might change before the inspector has seen them, and
// at each end of a segment, since the careful copy has none of this.
#include "ptx/unwritten.h"

enum {
    LONGEST_CARRY = 64 // statements
};

struct piece *add_piece(struct body *body, struct piece **list, const char *text) {
    while (*list)
        list = &(*list)->next;
    *list = NEW(body->arena, struct piece, 1);
    (*list)->text = text;
    return *list;
}

static void count_selector(struct follower *follower, const struct reg *reg) {
    for (unsigned i = 0; i < follower->selector_count; i++)
        if (follower->selectors[i] == reg)
            return;
    if (follower->selector_count < MANY_SELECTORS)
        follower->selectors[follower->selector_count++] = reg;
}

const char *keep_for_replay(struct follower *follower, struct statement *statement, const struct reg *reg) {
    struct body *body = follower->body;
    if (reg->bits == 1)
        count_selector(follower, reg);
    const struct statement *write = reg->write_count == 1 ? reg->writes->statement : NULL;
    if (write && (write->block != statement->block || write->index < statement->index))
        return reg->name;
    struct buffer code = {body->arena};
    const char *move = reg->bits == 1 ? "mov.pred" : arena_print(body->arena, "mov.b%u", reg->bits);
    const char *copy = calculate(body, &code, reg->bits, move, "%s", reg->name);
    add_piece(body, &statement->pieces[BEFORE], code.data);
    return copy;
}

static void start_chunk(struct follower *follower) {
    struct body *body = follower->body;
    struct chunk *chunk = NEW(body->arena, struct chunk, 1);
    chunk->before.arena = chunk->replay.arena = body->arena;
    chunk->found = temporary(body, 32);
    chunk->active = temporary(body, 32);
    *(follower->chunk ? &follower->chunk->next : &follower->first) = chunk;
    follower->chunk = chunk;
}

static void end_run(struct follower *follower, struct statement *place, enum side_of_statement side) {
    follower->chunk->place = place;
    follower->chunk->side = side;
    follower->chunk->check = add_piece(follower->body, &place->pieces[side], NULL);
    follower->has_items = false;
    follower->spreading.address = NULL;
    follower->loaded_spaces = follower->selector_count = 0;
    start_chunk(follower);
}

static bool must_end_before(const struct follower *follower, const struct statement *statement) {
    enum ptx_space space = statement->op == OP_st ? space_of(statement) : PTX_LOCAL;
    unsigned changed = space == PTX_GENERIC ? ~0U : space <= PTX_SHARED ? 1U << space | 1U << PTX_GENERIC : 0;
    bool may_signal = statement->op == OP_atom || statement->op == OP_red || statement->op == OP_cp ||
                      (!statement->is_solitary && !passes_taint(statement)) ||
                      (statement->op == OP_st && has_modifier(statement, ".release"));
    return follower->loaded_spaces & changed || (may_signal && follower->has_items) ||
           (follower->selector_count == MANY_SELECTORS && statement->op != OP_ld);
}

// The poison must be in place before the word is read, and must not replace what is stored later. Only the
// latest such store is remembered, so a run has several only if they have one base.
static bool meets_spreading(const struct follower *follower, const struct touch *touch) {
    const struct touch *store = &follower->spreading;
    if (!store->address || touch->space == PTX_GLOBAL)
        return false;
    return touch->kind != PTX_WRITE || !have_same_base(store, touch) ||
           touch->address->integer < store->address->integer + store->count * store->size;
}

// A call between two instructions of a chain would lose the carry.
static bool awaits_carry(const struct statement *statement) {
    for (const struct statement *each = statement;
         each->block == statement->block && each->index - statement->index < LONGEST_CARRY; each = each->next)
        if (each->kind == STATEMENT_INSTRUCTION &&
            (slice_among(each->mnemonic, "addc subc madc") || has_modifier(each, ".cc")))
            return slice_among(each->mnemonic, "addc subc madc");
    return false;
}

static void follow_instruction(struct follower *follower, struct statement *statement) {
    struct touch touch;
    bool touches = touch_of(follower->body, statement, &touch);
    if (touches && !has_room_for(follower->chunk, &touch))
        start_chunk(follower);
    uint32_t probed = touches && touch.kind == PTX_ATOMIC ? add_probe(follower, statement, &touch) : 0;
    follower->chunk->sinks[UNWRITTEN_USED].items |= probed;
    // Nothing may come between the arguments of a call and the call.
    if (probed || may_shuffle_taint(statement) ||
        (!is_jump(statement) && !statement->is_nested &&
         (must_end_before(follower, statement) || (touches && meets_spreading(follower, &touch))) &&
         !awaits_carry(statement)))
        end_run(follower, statement, BEFORE);
    if (touches)
        spread_through_touch(follower, statement, &touch);
    else
        spread_through(follower, statement);
}

static void follow_block(struct follower *follower, const struct block *block) {
    const struct segment *segment = NULL;
    follower->pools[0].used = 0;
    for (struct statement *each = block->first; each != block->last->next; each = each->next) {
        if (each->segment)
            sink_addresses(follower, segment = each->segment);
        if (each->segment ||
            (each->kind == STATEMENT_DECLARATION && !each->previous->is_nested && follower->has_items))
            end_run(follower, each->previous, AFTER);
        if (is_original(follower->body, each))
            follow_instruction(follower, each);
        if (each == block->last || (segment && each == segment->last))
            end_run(follower, each, is_jump(each) ? BEFORE : AFTER);
    }
}

void follow_unwritten(struct describer *describer, struct body *body) {
    struct follower follower = {body, describer, .is_suspected = temporary(body, 1)};
    find_taint(body);
    EACH_STATEMENT (statement, body)
        follower.shuffles_taint |= is_original(body, statement) && may_shuffle_taint(statement);
    start_chunk(&follower);
    for (const struct block *block = body->blocks; block < body->blocks + body->block_count; block++)
        if (block->order)
            follow_block(&follower, block);
    print_runs(&follower);
    poison_shared_memory(describer, body);
}
