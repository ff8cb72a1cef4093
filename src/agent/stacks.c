// Unwinding costs as much as a launch, so each stack is unwound once. What is kept is where its return
// addresses lay: if a later call has the same stack pointer and finds them all still there, it has the same
// stack. That takes a load per frame, and tells apart two launches of one kernel from adjacent lines.
#include "agent/stacks.h"

#include "agent/map.h"
#include "agent/modules.h"
#include "agent/python.h"
#include "agent/recorder.h"
#include "shim/processor.h"

#include <stdlib.h>
#include <unwind.h>

enum {
    DEEPEST = 32,
    BUCKETS = 2048,
    MOST_KNOWN = 8192,
    LONGEST_CHAIN = 128
};

struct known_stack {
    struct known_stack *next;
    const uintptr_t *top; // the slot of the innermost return address
    uint32_t frame, depth;
    uint32_t slots[DEEPEST]; // in words above `top`
    uintptr_t addresses[DEEPEST];
};

struct stack_cache {
    size_t count;
    struct known_stack *buckets[BUCKETS];
};

static void forget_chain(struct stack_cache *cache, struct known_stack **chain) {
    while (*chain) {
        struct known_stack *stack = *chain;
        *chain = stack->next;
        free(stack);
        cache->count--;
    }
}

static void forget_all(struct stack_cache *cache) {
    for (size_t i = 0; i < BUCKETS; i++)
        forget_chain(cache, &cache->buckets[i]);
}

void stack_cache_destroy(struct stack_cache *cache) {
    if (cache)
        forget_all(cache);
    free(cache);
}

uint32_t frame_intern(struct frame_record frame) {
    static struct map known;
    uint64_t key = hash_bytes(0, &frame, sizeof frame);
    uint32_t index = map_get(&known, key);
    if (!index && (index = RESERVE(frames, 1))) {
        recording->frames[index] = frame;
        map_put(&known, key, index);
    }
    return index;
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *data) {
    struct known_stack *stack = data;
    const uintptr_t *slot = return_address_slot(_Unwind_GetCFA(context));
    if (!stack->depth && slot < stack->top) // still the agent's own
        return _URC_NO_REASON;
    int is_signal_frame;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_signal_frame);
    if (!address || is_signal_frame || (size_t)(slot - stack->top) > UINT32_MAX || *slot != address)
        return _URC_END_OF_STACK;
    stack->slots[stack->depth] = slot - stack->top;
    stack->addresses[stack->depth++] = address;
    return stack->depth == DEEPEST ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void unwind(struct known_stack *stack) {
    _Unwind_Backtrace(take_frame, stack);
    struct placement placements[DEEPEST];
    modules_place(stack->addresses, stack->depth, placements);
    LOCKED;
    for (size_t i = stack->depth; i--;)
        stack->frame =
            frame_intern((struct frame_record){stack->frame, placements[i].module, placements[i].offset});
}

// From the inside out, so that a slot is read only if the frames below it vouch for it.
static bool is_current(const struct known_stack *stack, const uintptr_t *top) {
    if (stack->top != top)
        return false;
    for (size_t i = 0; i < stack->depth; i++)
        if (top[stack->slots[i]] != stack->addresses[i])
            return false;
    return true;
}

static __attribute__((cold, noinline)) uint32_t
learn_stack(struct stack_cache *cache, struct known_stack **chain, size_t length, const uintptr_t *top) {
    if (cache->count >= MOST_KNOWN)
        forget_all(cache);
    if (length >= LONGEST_CHAIN)
        forget_chain(cache, chain);
    struct known_stack *stack = malloc(sizeof *stack);
    if (!stack)
        return 0;
    *stack = (struct known_stack){*chain, top};
    unwind(stack);
    *chain = stack;
    cache->count++;
    return stack->frame;
}

static uint32_t native_stack(const struct call *call, uint64_t subject, bool may_unwind) {
    struct thread *thread = call->thread;
    const uintptr_t *top = call->return_slot;
    if (!thread->stack_cache && !(thread->stack_cache = calloc(1, sizeof *thread->stack_cache)))
        return 0;
    struct stack_cache *cache = thread->stack_cache;
    struct known_stack **chain = &cache->buckets[hash_word(subject << 20, (uintptr_t)top) % BUCKETS];
    size_t length = 0;
    for (const struct known_stack *known = *chain; known; known = known->next, length++)
        if (is_current(known, top))
            return known->frame;
    return may_unwind ? learn_stack(cache, chain, length, top) : 0;
}

struct site site_of(const struct call *call, uint64_t subject) {
    return (struct site){native_stack(call, subject, true), python_stack()};
}

struct site site_if_known(const struct call *call, uint64_t subject) {
    return (struct site){native_stack(call, subject, false), python_stack()};
}
