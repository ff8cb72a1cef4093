// The words that a run touches: how the fast path compares each, and how the inspector finds it again.
#include "ptx/unwritten.h"

#include <string.h>

enum {
    NEARBY = 64 // statements
};

// Where an instruction's comparisons go, and the guard that they share with it.
struct comparer {
    struct follower *follower;
    struct statement *statement;
    const struct touch *touch;
    struct buffer code;
    const char *guard;   // with its @, or empty
    const char *address; // without the offset
    unsigned address_bits;
    struct item item;
};

bool have_same_base(const struct touch *first, const struct touch *second) {
    const struct reference *one = first->address->reference, *other = second->address->reference;
    return first->space == second->space && first->address->variable == second->address->variable &&
           (!one || !other || (one->reg == other->reg && one->definition == other->definition));
}

// MAX_BASES if the chunk does not have it yet.
static unsigned base_number(const struct chunk *chunk, const struct touch *touch) {
    for (unsigned i = 0; i < chunk->base_count; i++)
        if (have_same_base(&chunk->bases[i].touch, touch))
            return i;
    return MAX_BASES;
}

bool has_room_for(const struct chunk *chunk, const struct touch *touch) {
    return chunk->item_count + touch->count * (touch->size == 8 ? 2 : 1) <= MAX_ITEMS &&
           (chunk->base_count < MAX_BASES || base_number(chunk, touch) < MAX_BASES);
}

static bool is_alone(const struct statement *load, const struct touch *touch) {
    for (int forwards = 0; forwards < 2; forwards++) {
        const struct statement *each = load;
        for (int i = 0; i < NEARBY && (each = forwards ? each->next : each->previous)->block == load->block;
             i++)
            if (each->op == OP_ld && slices_equal(each->operands[1].name, touch->address->name) &&
                (uint64_t)each->operands[1].integer - touch->address->integer + POISON_RUN < 2U * POISON_RUN)
                return false;
    }
    return touch->count == 1 && touch->size >= 4;
}

static struct comparer start(struct follower *follower, struct statement *statement,
                             const struct touch *touch) {
    struct body *body = follower->body;
    struct chunk *chunk = follower->chunk;
    const struct operand *address = touch->address;
    struct comparer at = {follower, statement, touch, {body->arena}, "", .address_bits = 64};
    if (statement->guard)
        at.guard = arena_print(body->arena, "@%s%s ", statement->is_guard_negated ? "!" : "",
                               statement->guard->reg->name);
    if (address->reference) {
        at.address = keep_for_replay(follower, statement, address->reference->reg);
        at.address_bits = address->reference->reg->bits;
    } else {
        struct buffer code = {body->arena};
        at.address = calculate(body, &code, 64, "mov.u64", "%.*s", SLICE(address->name));
        add_piece(body, &statement->pieces[BEFORE], code.data);
    }
    unsigned number = base_number(chunk, touch);
    if (number == MAX_BASES)
        chunk->bases[number = chunk->base_count++] = (struct base){*touch, at.address, at.address_bits};
    at.item = (struct item){.base = number,
                            .flags = (touch->space == PTX_SHARED ? ITEM_IN_SHARED_WINDOW : 0) |
                                     (follower->describer->hides_shared_accesses ? ITEM_NEEDS_A_RUN : 0)};
    return at;
}

static void make_load(struct comparer *at) {
    const struct touch *touch = at->touch;
    struct access access = {.statement = at->statement,
                            touch->kind,
                            touch->space,
                            touch->address,
                            touch->size,
                            .origin = touch->origin ?: &(struct origin){ORIGIN_NONE}};
    for (int i = 0; i < UNWRITTEN_SITES; i++)
        at->item.site =
            describe_site(at->follower->describer, at->follower->body, &access, PTX_ROLE_UNWRITTEN) - i;
    at->item.flags |= is_alone(at->statement, touch) ? ITEM_IS_ALONE : 0;
}

static uint32_t add_item(struct comparer *at, unsigned offset, unsigned size) {
    struct follower *follower = at->follower;
    struct chunk *chunk = follower->chunk;
    at->item.offset = (int32_t)at->touch->address->integer + (int32_t)offset;
    at->item.size = size;
    follower->has_items = true;
    if (at->touch->kind == PTX_READ && !has_modifier(at->statement, ".nc"))
        follower->loaded_spaces |= 1U << at->touch->space;
    chunk->items[chunk->item_count] = at->item;
    return 1U << chunk->item_count++;
}

// The inspector must not follow the address of an instruction that did not run.
static void finish(struct comparer *at, uint32_t items, struct piece **place) {
    struct follower *follower = at->follower;
    struct chunk *chunk = follower->chunk;
    const struct statement *statement = at->statement;
    if (statement->guard && items)
        print(&chunk->before, "\t@%s%s and.b32 %s, %s, %u;\n", statement->is_guard_negated ? "" : "!",
              keep_for_replay(follower, at->statement, statement->guard->reg), chunk->active, chunk->active,
              ~items);
    add_piece(follower->body, place, at->code.data);
}

static void compare(struct comparer *at, const char *word) {
    const char *is_suspected = at->follower->is_suspected;
    print(&at->code, "\t%ssetp.eq.or.b32 %s, %s, %u, %s;\n", at->guard, is_suspected, word, POISON,
          is_suspected);
}

// The low or the high 32 bits of a value.
static const char *word_of(struct comparer *at, const struct operand *value, int half) {
    struct body *body = at->follower->body;
    unsigned bits = value->reference ? value->reference->reg->bits : 0;
    if (!bits)
        return calculate(body, &at->code, 32, "mov.b32", "%u",
                         (uint32_t)((uint64_t)value->integer >> 32 * half));
    if (bits == 32)
        return value->reference->reg->name;
    const char *words[] = {temporary(body, 32), temporary(body, 32)}, *name = value->reference->reg->name;
    if (bits == 16)
        print(&at->code, "\tmov.b32 %s, {%s, %s};\n", words[half], name, name);
    else
        print(&at->code, "\tmov.b64 {%s, %s}, %s;\n", words[0], words[1], name);
    return words[half];
}

static const char *address_of(struct comparer *at, unsigned offset) {
    unsigned bits = at->address_bits;
    return calculate(at->follower->body, &at->code, bits, bits == 32 ? "add.s32" : "add.s64", "%s, %ld",
                     at->address, at->touch->address->integer + offset);
}

// Loads the whole word around an address, if `guard` lets it.
static const char *probe(struct comparer *at, const char *address, const char *guard) {
    struct body *body = at->follower->body;
    unsigned bits = at->address_bits;
    const char *aligned =
        calculate(body, &at->code, bits, bits == 32 ? "and.b32" : "and.b64", "%s, -4", address);
    const char *word = calculate(body, &at->code, 32, "mov.b32", "0");
    print(&at->code, "\t%sld%s.b32 %s, [%s];\n", guard, space_name(at->touch->space), word, aligned);
    return word;
}

// Reading back what was just stored is slow, so it is done only if the low byte is the poison's.
static void compare_part_stored(struct comparer *at, const struct operand *value, unsigned offset) {
    struct body *body = at->follower->body;
    struct buffer *code = &at->code;
    const char *address = address_of(at, offset);
    const char *low =
        at->address_bits == 32 ? address : calculate(body, code, 32, "cvt.u32.u64", "%s", address);
    const char *byte = calculate(body, code, 32, "prmt.b32", "%u, %u, %s", POISON, POISON,
                                 calculate(body, code, 32, "and.b32", "%s, 3", low));
    const char *change = calculate(body, code, 32, "xor.b32", "%s, %s", byte, word_of(at, value, 0));
    const char *matches = calculate(body, code, 1, "setp.eq.b32", "%s, 0",
                                    calculate(body, code, 32, "and.b32", "%s, 255", change));
    if (*at->guard)
        print(code, "\t@%s%s setp.ne.b32 %s, 0, 0;\n", at->statement->is_guard_negated ? "" : "!",
              at->statement->guard->reg->name, matches);
    compare(at, probe(at, address, arena_print(body->arena, "@%s ", matches)));
}

static uint32_t add_loaded(struct comparer *at, const struct operand *value, unsigned offset, int *probed) {
    unsigned size = at->touch->size;
    if (!is_source(at->statement, value))
        return 0;
    if (!at->item.site)
        make_load(at);
    if (size >= 4)
        compare(at, word_of(at, value, 0));
    else if (*probed != (int)offset / 4)
        compare(at, probe(at, address_of(at, offset), at->guard));
    *probed = (int)offset / 4;
    return add_item(at, offset, size);
}

static bool may_be_poison(const struct operand *value, unsigned size, int half) {
    if (value->kind == OPERAND_INTEGER && size < 4)
        return memchr(&(uint32_t){POISON}, (uint8_t)value->integer, 4);
    return value->kind == OPERAND_INTEGER ? (uint32_t)((uint64_t)value->integer >> 32 * half) == POISON
                                          : value->reference != NULL;
}

// Parts of one word have the item of the first.
static uint32_t add_stored(struct comparer *at, const struct operand *value, unsigned offset) {
    unsigned size = at->touch->size, whole = size * at->touch->count;
    uint32_t items = 0;
    for (int half = 0; half <= (size == 8) && offset % 4 == 0; half++) {
        if (!may_be_poison(value, size, half))
            continue;
        if (size < 4)
            compare_part_stored(at, value, offset);
        else
            compare(at, word_of(at, value, half));
        items |= add_item(at, offset + 4 * half, whole < 4 ? whole : 4);
    }
    return items;
}

// A running total may come to be the poison. The probe has told what it was.
static uint32_t add_updated(struct comparer *at) {
    const struct statement *statement = at->statement;
    const char *word = at->follower->probed_word;
    bool is_sum = has_modifier(statement, ".add .inc .dec");
    if (at->touch->size != 4 || at->touch->count != 1 || (is_sum && statement->type == 'f'))
        return 0;
    const char *operand = has_modifier(statement, ".inc")   ? "1"
                          : has_modifier(statement, ".dec") ? "-1"
                                                            : word_of(at, at->touch->values, 0);
    if (word && (is_sum || has_modifier(statement, ".xor")))
        operand = calculate(at->follower->body, &at->code, 32, is_sum ? "add.s32" : "xor.b32", "%s, %s", word,
                            operand);
    compare(at, operand);
    return add_item(at, 0, 4);
}

void add_items(struct follower *follower, struct statement *statement, const struct touch *touch,
               uint32_t *masks) {
    struct comparer at = start(follower, statement, touch);
    uint32_t all = 0;
    int probed = -1;
    at.item.flags |= touch->kind == PTX_READ ? 0 : ITEM_IS_STORE;
    for (unsigned i = 0; i < touch->count; i++)
        all |= masks[i] = touch->kind == PTX_READ
                              ? add_loaded(&at, &touch->values[i], i * touch->size, &probed)
                          : touch->kind == PTX_WRITE ? add_stored(&at, &touch->values[i], i * touch->size)
                                                     : add_updated(&at);
    finish(&at, all, touch->kind == PTX_ATOMIC ? &statement->pieces[BEFORE] : &statement->pieces[AFTER]);
}

uint32_t add_probe(struct follower *follower, struct statement *statement, const struct touch *touch) {
    follower->probed_word = NULL;
    if (has_modifier(statement, ".exch") ||
        (has_modifier(statement, ".cas") && statement->operands[2].reference))
        return 0; // what a swap expects was loaded before, and is followed from there
    struct comparer at = start(follower, statement, touch);
    make_load(&at);
    compare(&at, follower->probed_word = probe(&at, address_of(&at, 0), at.guard));
    uint32_t item = add_item(&at, 0, touch->size);
    finish(&at, item, &statement->pieces[BEFORE]);
    return item;
}
