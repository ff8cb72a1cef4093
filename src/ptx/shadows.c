// What the replay knows of each register. Most of it is worked out here, so arithmetic needs no code there.
#include "ptx/unwritten.h"

#include <string.h>

// False if the state is full. Then the register's taint is lost at the end of its chunk.
static bool give_bit(struct follower *follower, struct taint *taint) {
    struct pool *pool = &follower->pools[taint->leaves_block];
    if (taint->has_bit)
        return true;
    if (pool->used == pool->capacity) {
        if (follower->word_count == MAX_STATE_WORDS)
            return false;
        follower->state[follower->word_count] = temporary(follower->body, 32);
        pool->words[pool->capacity / 32] = follower->word_count++;
        pool->capacity += 32;
    }
    taint->word = pool->words[pool->used / 32];
    taint->bit = pool->used++ % 32;
    return taint->has_bit = true;
}

struct shadow shadow_of(struct follower *follower, const struct reference *read) {
    struct taint *taint = read ? read->reg->taint : NULL;
    struct shadow shadow = {0};
    if (taint && taint->chunk == follower->chunk)
        return taint->latest->shadow;
    // One that was last written clean in this block is clean still.
    bool is_known_clean = taint && read->definition && taint->chunk &&
                          taint->block == read->statement->block && is_clean(&taint->latest->shadow);
    if (taint && !is_known_clean && give_bit(follower, taint))
        shadow.state[taint->word] = 1U << taint->bit;
    return shadow;
}

bool is_clean(const struct shadow *shadow) {
    uint32_t any = shadow->items;
    for (int i = 0; i < MAX_STATE_WORDS; i++)
        any |= shadow->state[i];
    return !any && !shadow->dynamic;
}

static const char *either(struct follower *follower, const char *one, const char *other) {
    if (!one || !other || one == other)
        return one ?: other;
    return calculate(follower->body, &follower->chunk->replay, 32, "or.b32", "%s, %s", one, other);
}

void join_shadows(struct follower *follower, struct shadow *to, struct shadow other) {
    to->items |= other.items;
    for (int i = 0; i < MAX_STATE_WORDS; i++)
        to->state[i] |= other.state[i];
    to->dynamic = either(follower, to->dynamic, other.dynamic);
}

const char *shadow_value(struct follower *follower, const struct shadow *shadow) {
    struct body *body = follower->body;
    struct buffer *out = &follower->chunk->replay;
    const char *value = NULL;
    for (int i = 0; i < MAX_STATE_WORDS; i++)
        if (shadow->state[i])
            value =
                either(follower, value,
                       calculate(body, out, 32, "and.b32", "%s, %u", follower->state[i], shadow->state[i]));
    if (value)
        value = calculate(body, out, 32, "selp.b32", "%u, 0, %s", 1U << BIT_FROM_EARLIER,
                          also(body, out, NULL, "ne", "b32", value, "0"));
    if (shadow->items)
        value = either(follower, value,
                       calculate(body, out, 32, "and.b32", "%s, %u", follower->chunk->found, shadow->items));
    return either(follower, value, shadow->dynamic) ?: "0";
}

bool same_shadow(const struct shadow *one, const struct shadow *other) {
    return one->items == other->items && one->dynamic == other->dynamic &&
           memcmp(one->state, other->state, sizeof one->state) == 0;
}

struct shadow select_shadow(struct follower *follower, const char *predicate, struct shadow yes,
                            struct shadow no) {
    const char *first = shadow_value(follower, &yes), *second = shadow_value(follower, &no);
    return (struct shadow){.dynamic = calculate(follower->body, &follower->chunk->replay, 32, "selp.b32",
                                                "%s, %s, %s", first, second, predicate)};
}

void set_shadow(struct follower *follower, const struct reference *write, struct shadow shadow) {
    struct taint *taint = write->reg->taint;
    struct chunk *chunk = follower->chunk;
    if (!taint)
        return;
    if (taint->chunk != chunk) {
        taint->latest = NEW(follower->body->arena, struct written, 1);
        *taint->latest = (struct written){chunk->written, taint};
        taint->chunk = chunk;
        taint->block = write->statement->block;
        chunk->written = taint->latest;
    }
    taint->latest->shadow = shadow;
}
