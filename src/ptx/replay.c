// Prints the branch that ends each run, and the replay that it leads to.
#include "abi/check.h"
#include "ptx/unwritten.h"

#define AT(field) offsetof(struct inspection, field)

static void enter(struct buffer *out, unsigned bits, size_t offset, const char *value) {
    print(out, "\tst.local.b%u [__cuwhy_inspection+%zu], %s;\n", bits, offset, value);
}

static bool changes_state(const struct written *written) {
    const struct taint *taint = written->taint;
    struct shadow same = {0};
    same.state[taint->word] = 1U << taint->bit;
    return taint->has_bit && !same_shadow(&written->shadow, &same);
}

static bool has_sinks(const struct chunk *chunk) {
    for (int use = UNWRITTEN_USED; use < SINK_COUNT; use++)
        if (!is_clean(&chunk->sinks[use]))
            return true;
    return false;
}

static bool has_work(const struct chunk *chunk) {
    for (const struct written *written = chunk->written; written; written = written->next)
        if (changes_state(written))
            return true;
    return chunk->is_needed || chunk->item_count || has_sinks(chunk);
}

// Leaves the call open for more arguments.
static void start_call(struct body *body, struct buffer *out, const char *name, size_t first_item,
                       const char *mask) {
    const char *docket = calculate(body, out, 32, "mov.u32", "__cuwhy_inspection");
    const char *reports = load_launch_field(body, out, offsetof(struct check_launch, reports));
    print(out, "\tcall %s, (%s, %zu, %s, %s", name, docket, first_item, mask, reports);
}

static void print_look(struct follower *follower, struct buffer *out, struct chunk *chunk,
                       size_t first_item) {
    struct body *body = follower->body;
    for (unsigned i = 0; i < chunk->item_count; i++)
        for (unsigned other = 0; other < chunk->item_count; other++)
            if (chunk->items[other].base == chunk->items[i].base &&
                !(chunk->items[other].flags & ITEM_IS_STORE))
                chunk->items[i].kin |= 1U << other;
    append(&follower->describer->items, chunk->items, chunk->item_count * sizeof *chunk->items);
    for (unsigned i = 0; i < chunk->base_count; i++) {
        const struct base *base = &chunk->bases[i];
        const struct origin *origin = base->touch.origin;
        enter(out, base->bits, AT(bases) + 8 * i, base->value);
        if (base->touch.space != PTX_GLOBAL)
            enter(out, 32, AT(starts) + 4 * i,
                  origin && origin->variable->space == PTX_SHARED
                      ? calculate(body, out, 32, "mov.u32", "%.*s", SLICE(origin->variable->name))
                      : "0");
    }
    print(out, "\tmov.b32 %s, %u;\n%s", chunk->active, (1U << chunk->item_count) - 1,
          chunk->before.data ?: "");
    start_call(body, out, "__cuwhy_look", first_item, chunk->active);
    print(out, ");\n\tld.local.b32 %s, [__cuwhy_inspection+%zu];\n", chunk->found, AT(found));
}

// Every shadow speaks of the state as it was, so the new one is made aside.
static void update_state(struct follower *follower, struct chunk *chunk) {
    struct body *body = follower->body;
    struct buffer *out = &chunk->replay;
    const char *words[MAX_STATE_WORDS] = {0};
    for (const struct written *written = chunk->written; written; written = written->next) {
        const struct taint *taint = written->taint;
        if (!changes_state(written))
            continue;
        const char **word = &words[taint->word];
        *word = calculate(body, out, 32, "and.b32", "%s, %u", *word ?: follower->state[taint->word],
                          ~(1U << taint->bit));
        if (!is_clean(&written->shadow)) {
            const char *is_set =
                also(body, out, NULL, "ne", "b32", shadow_value(follower, &written->shadow), "0");
            print(out, "\t@%s or.b32 %s, %s, %u;\n", is_set, *word, *word, 1U << taint->bit);
        }
        join_shadows(follower, &chunk->sinks[SINK_KEPT],
                     (struct shadow){written->shadow.items, .dynamic = written->shadow.dynamic});
    }
    for (int use = UNWRITTEN_USED; use < SINK_COUNT; use++)
        if (!is_clean(&chunk->sinks[use]))
            enter(out, 32, AT(sinks) + 4 * (use - 1), shadow_value(follower, &chunk->sinks[use]));
    for (int i = 0; i < MAX_STATE_WORDS; i++)
        if (words[i])
            print(out, "\tmov.b32 %s, %s;\n", follower->state[i], words[i]);
}

static void print_chunk(struct follower *follower, struct buffer *out, struct chunk *chunk) {
    size_t first_item = follower->describer->items.length / sizeof(struct item);
    follower->chunk = chunk;
    if (chunk->item_count)
        print_look(follower, out, chunk, first_item);
    update_state(follower, chunk);
    append(out, chunk->replay.data, chunk->replay.length);
    if (!chunk->item_count && !has_sinks(chunk))
        return;
    uint32_t empty = !chunk->item_count;
    for (int use = UNWRITTEN_USED; use < SINK_COUNT; use++)
        empty |= is_clean(&chunk->sinks[use]) << ((AT(sinks) - AT(found)) / 4 + use - 1);
    const char *launch = load_launch_field(follower->body, out, offsetof(struct check_launch, id));
    start_call(follower->body, out, "__cuwhy_settle", first_item,
               arena_print(follower->body->arena, "%u", empty));
    print(out, ", %s);\n", launch);
}

// Returns the text for the fast path.
static const char *print_run(struct follower *follower, struct chunk *first, const struct chunk *last) {
    struct body *body = follower->body;
    struct buffer replay = {body->arena};
    for (struct chunk *chunk = first; chunk != last->next; chunk = chunk->next)
        if (has_work(chunk))
            print_chunk(follower, &replay, chunk);
    if (!replay.length)
        return NULL;
    const char *any = "0", *entry = new_label(body), *done = new_label(body);
    for (unsigned i = 0; i < follower->word_count; i++)
        any = calculate(body, &replay, 32, "or.b32", "%s, %s", follower->state[i], any);
    print(&replay, "\tsetp.ne.b32 %s, %s, 0;\n", follower->is_suspected, any);
    struct statement *place = last->place;
    place->has_branch[last->side] = true;
    // Labels and variables inside braces cannot be reached from outside.
    if (place->is_nested || (last->side == AFTER && place->next->is_nested))
        return arena_print(body->arena, "\t@!%s bra %s;\n%s%s:\n", follower->is_suspected, done, replay.data,
                           done);
    add_piece(
        body, &place->pieces[ASIDE],
        arena_print(body->arena, "%s: // replay\n%s\tbra %s; // end of replay\n", entry, replay.data, done));
    return arena_print(body->arena, "\t@%s bra %s;\n%s:\n", follower->is_suspected, entry, done);
}

void print_runs(struct follower *follower) {
    struct body *body = follower->body;
    struct buffer forget = {body->arena};
    bool has_replay = false;
    for (struct chunk *first = follower->first, *last = first; last; last = last->next)
        if (last->place) {
            last->check->text = print_run(follower, first, last);
            has_replay |= last->check->text != NULL;
            first = last->next;
        }
    if (!has_replay)
        return;
    follower->describer->has_replays = true;
    print(&body->declarations, "\t.local .align 16 .b8 __cuwhy_inspection[%zu];\n",
          sizeof(struct inspection));
    print(&forget, "\tsetp.ne.b32 %s, 0, 0;\n", follower->is_suspected);
    for (unsigned i = 0; i < follower->word_count; i++)
        print(&forget, "\tmov.b32 %s, 0;\n", follower->state[i]);
    body->forget_taint = forget.data;
    add_piece(body, &body->prologue->pieces[BEFORE], forget.data);
}
