// What all the hooks of `check` share. agent/checking.h tells how they fit in.
#pragma once

#include "agent/driver.h"
#include "agent/intercept.h"
#include "agent/recorder.h"

extern const struct hook copy_hooks[], guard_hooks[], handle_hooks[], legacy_hooks[], link_hooks[],
    load_hooks[], mapping_hooks[], node_hooks[], replay_hooks[], swap_hooks[];

// `run --slice` loads this library too: see slicing.h.
extern bool is_slicing;

// Makes the call as the program did.
static inline CUresult pass_down(const struct call *call) {
    return call_guarded(call->thread, call->entry->kind, call->entry->real, call->argument);
}

// A copy of the call's arguments, to change and pass down.
struct changed {
    uint64_t argument[MOST_ARGUMENTS];
};

static inline struct changed change(const struct call *call) {
    struct changed changed;
    memcpy(changed.argument, call->argument, sizeof changed.argument);
    return changed;
}

static inline CUresult pass_changed(const struct call *call, const struct changed *changed) {
    return call_guarded(call->thread, call->entry->kind, call->entry->real, changed->argument);
}

static inline CUresult pass_with(const struct call *call, int index, uint64_t value) {
    struct changed changed = change(call);
    changed.argument[index] = value;
    return pass_changed(call, &changed);
}

#define DETAIL(call) ((call)->entry->lower->detail)

static inline void note_loss(enum check_loss loss) {
    __atomic_or_fetch(&recording->check->losses, loss, __ATOMIC_RELAXED);
}

static inline uint64_t round_up(uint64_t size, uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

// The path of the innermost library in the call's stack that contains one of the texts, or 0.
uint32_t caller_among(const struct call *call, const char *const *texts);

// Starts the thread that looks for reports, and has the process look once more at its exit.
void watch_reports(void);
