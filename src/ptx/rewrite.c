#include "ptx/rewrite.h"

#include "abi/check.h"
#include "ptx/slices.h"
#include "ptx/unwritten.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ATTEMPTS = 4,
    MAX_CALL_DEPTH = 100,
    MANY_GROUPS = 8
};

struct job {
    struct arena module_arena, function_arena;
    struct module module;
    struct describer describer;
    struct buffer entries; // for the judge
};

static bool calls_through_pointer(const struct outcome *outcome) {
    EACH_POINTER (struct function, callee, outcome->calls)
        if (!*callee)
            return true;
    return false;
}

// 0 for none. Spilling registers in loops costs more than a few warps do. Any block launches with 64.
static uint32_t register_limit(const struct function *kernel) {
    // The detector's calls need many. But blocks that wait for each other must still fit at once.
    const struct race_summary *races = &kernel->outcome->races;
    if (races->is_watched && races->effects & (EFFECT_LISTEN | EFFECT_DEVICE_FENCE))
        return kernel->max_registers;
    if (!kernel->max_registers || kernel->limits_threads)
        return 0;
    if (races->is_watched && kernel->max_registers < 64)
        return 64;
    bool needs_more = kernel->outcome->groups_in_loops >= MANY_GROUPS && kernel->max_registers <= 56;
    return kernel->max_registers + (needs_more ? 8 : 0);
}

static void rewrite_function(struct job *job, struct function *function) {
    struct body body = {&job->function_arena, &job->module, function, .outcome = function->outcome};
    if (function->has_odd_parameters)
        give_up(body.arena, "it has a parameter of an unknown kind");
    if (function->is_kernel && function->is_pinned)
        give_up(body.arena, "it may be launched from the device");
    if (function->is_kernel && launch_room(function) < sizeof(struct check_launch))
        give_up(body.arena, "its parameters leave no room for one more");
    body.races = job->module.options->wants_races ? NEW(body.arena, struct race_state, 1) : NULL;
    read_body(&body);
    find_flow(&body);
    find_origins(&body);
    find_rebasing(&body);
    find_alignments(&body);
    find_calls(&body);
    find_losses(&body);
    if (body.outcome->cycle || (function->is_pinned && calls_through_pointer(body.outcome)))
        give_up(body.arena, "checks could overflow the stack, as it may be recursive");
    find_accesses(&body);
    find_effects(&body, next_site(&job->describer));
    supply_bounds(&body);
    plan_watches(&body);
    find_flow(&body);
    plan_segments(&body);
    describe_sites(&job->describer, &body);
    if (job->module.options->wants_init)
        follow_unwritten(&job->describer, &body);
    keep_products_fused(&body);
    struct buffer text = {body.arena};
    print_body(&body, &text);
    list_sites(&body, &job->entries, next_site(&job->describer) - job->describer.first_site);
    body.outcome->body = (struct slice){
        memcpy(arena_take(job->module.arena, text.length), text.data, text.length), text.length};
}

// Leaves the function unchanged if any pass gives up.
static void try_function(struct job *job, struct function *function) {
    size_t sites = job->describer.sites.length;
    job->function_arena.work = 0;
    if (setjmp(job->function_arena.escape) == 0) {
        rewrite_function(job, function);
    } else {
        job->describer.sites.length = sites;
        function->outcome->reason = arena_print(job->module.arena, "%s", job->function_arena.reason);
    }
    arena_release(&job->function_arena);
}

// Callees come first, since a caller must know which bounds they want. A cycle cannot be ordered so.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static void rewrite_callees_first(struct job *job, struct function *function, int depth) {
    struct arena *arena = job->module.arena;
    if (!function->body.start || function->outcome || depth == MAX_CALL_DEPTH) {
        function->is_pinned |= !function->outcome || !function->outcome->is_done;
        return;
    }
    function->outcome = NEW(arena, struct outcome, 1);
    function->outcome->calls.arena = function->outcome->pointers.arena = arena;
    struct outcome *outcome = function->outcome;
    outcome->depth = depth;
    EACH_POINTER (struct function, named, function->callees) {
        struct function *callee = table_find(job->module.function_names, (*named)->name);
        rewrite_callees_first(job, callee, depth + 1);
        const struct outcome *cycle =
            callee->outcome && callee->outcome->is_done ? callee->outcome->cycle : callee->outcome;
        if (cycle && !cycle->is_done && (!outcome->cycle || cycle->depth < outcome->cycle->depth))
            outcome->cycle = cycle;
    }
    if (!function->is_skipped)
        try_function(job, function);
    function->outcome->is_done = true;
}

static void rewrite_functions(struct job *job, const struct ptx_options *options) {
    describer_init(&job->describer, &job->module, options);
    job->entries = (struct buffer){job->module.arena};
    for (struct function *function = job->module.functions; function; function = function->next)
        function->outcome = NULL;
    for (struct function *function = job->module.functions; function; function = function->next)
        if (function->body.start && function == table_find(job->module.function_names, function->name))
            rewrite_callees_first(job, function, 0);
}

// Returns whether a function that takes bounds has a caller that passes none.
static bool pin_callees_of_unchanged(const struct module *module) {
    bool is_needed = false;
    for (const struct function *function = module->functions; function; function = function->next)
        if (function->is_skipped || (function->outcome && !function->outcome->body.start))
            EACH_POINTER (struct function, named, function->callees) {
                struct function *callee = table_find(module->function_names, (*named)->name);
                is_needed |= takes_bounds(callee);
                callee->is_pinned = true;
            }
    return is_needed;
}

static void choose_functions(const struct module *module, const struct ptx_options *options) {
    for (struct function *function = module->functions; function; function = function->next) {
        bool is_linked = options->linked_with_checked_units;
        if (!function->is_kernel)
            function->is_pinned |= (function->is_exported && is_linked) ||
                                   (!function->parameter_count && !options->wants_slices);
        if (!function->is_kernel || !function->body.start || !options->choose)
            continue;
        struct ptx_choice choice =
            options->choose(arena_print(module->arena, "%.*s", SLICE(function->name)), options->context);
        function->is_skipped = choice.skip;
        if (!function->limits_registers &&
            !(is_linked && memmem(function->body.start, function->body.length, "call", 4)))
            function->max_registers = choice.max_registers;
    }
    pin_callees_of_unchanged(module);
}

void copy_until(struct buffer *out, const char **at, const char *end) {
    append(out, *at, end - *at);
    *at = end;
}

void print_extra_parameter(struct buffer *out, const char **at, const struct function *heading,
                           uint32_t kernels_bytes) {
    const char *end = heading->parameters.start + heading->parameters.length;
    copy_until(out, at, heading->parameters.length ? end - 1 : end);
    print(out, "%s\n\t", heading->parameter_count ? "," : heading->parameters.length ? "" : "(");
    if (heading->is_kernel)
        print(out, ".param .align 8 .b8 __cuwhy_launch[%u]\n)", kernels_bytes);
    else
        print(out, ".param .b32 __cuwhy_bounds\n)");
    *at = end;
}

static void print_module(const struct job *job, struct buffer *out) {
    const struct module *module = &job->module;
    const char *at = module->text.start;
    copy_until(out, &at, module->header_end);
    print_slots(out);
    print_judge(out, &job->entries, job->describer.first_site);
    if (module->options->wants_races)
        print_detector(out, next_site(&job->describer));
    print_inspector(out, &job->describer);
    for (const struct function *heading = module->functions; heading; heading = heading->next) {
        const struct function *function = table_find(module->function_names, heading->name);
        if (!function->outcome || !function->outcome->body.start)
            continue;
        if (function->is_kernel || takes_bounds(function))
            print_extra_parameter(out, &at, heading, launch_bytes(function));
        if (heading != function)
            continue;
        if (register_limit(function))
            print(out, "\n.maxnreg %u\n", register_limit(function));
        copy_until(out, &at, function->body.start);
        append(out, function->outcome->body.start, function->outcome->body.length);
        at += function->body.length;
    }
    copy_until(out, &at, module->text.start + module->text.length);
}

// With the NUL that follows it.
static void *hand_over(struct buffer *buffer) {
    void *copy = malloc(buffer->length + 1);
    if (!copy)
        give_up(buffer->arena, "memory ran out");
    return memcpy(copy, buffer->data, buffer->length + 1);
}

static void check_module(struct job *job, const struct ptx_options *options, struct buffer *out) {
    // A second attempt is needed only if a function that passes bounds turns out not to be understood.
    int attempts = 0;
    do {
        if (attempts++ == MAX_ATTEMPTS)
            give_up(out->arena, "too many of its functions are not understood");
        rewrite_functions(job, options);
    } while (pin_callees_of_unchanged(&job->module));
    for (struct function *function = job->module.functions; function; function = function->next)
        if (function->is_kernel && function->outcome)
            describe_kernel(&job->describer, function);
    print_module(job, out);
}

static void rewrite_module(struct job *job, struct slice text, const struct ptx_options *options,
                           struct ptx_result *result) {
    struct arena *arena = &job->module_arena;
    if (text.length > PTX_MAX_BYTES)
        give_up(arena, "it is larger than %d MiB", PTX_MAX_BYTES >> 20);
    static const char *const own_names[] = {"__cuwhy_", "%cuwhy_", "$cuwhy_", "cuwhy_find"};
    for (size_t i = 0; i < sizeof own_names / sizeof *own_names; i++)
        if (memmem(text.start, text.length, own_names[i], strlen(own_names[i])))
            give_up(arena, "it uses names that the checks need");
    read_module(&job->module, arena, text);
    job->module.options = options;
    choose_functions(&job->module, options);
    struct buffer module = {arena}, description = {arena};
    if (options->wants_slices) {
        describer_init(&job->describer, &job->module, options);
        slice_module(&job->describer, &job->function_arena, &module);
    } else {
        check_module(job, options, &module);
    }
    pack_description(&job->describer, &description);
    result->text = hand_over(&module);
    result->length = module.length;
    result->description = hand_over(&description);
}

static void try_module(struct job *job, struct slice text, const struct ptx_options *options,
                       struct ptx_result *result) {
    if (setjmp(job->module_arena.escape) == 0) {
        rewrite_module(job, text, options, result);
    } else {
        ptx_result_free(result);
        snprintf(result->error, sizeof result->error, "%s", job->module_arena.reason);
    }
}

bool ptx_rewrite(const char *text, size_t length, const struct ptx_options *options,
                 struct ptx_result *result) {
    int saved_errno = errno;
    struct job job = {0};
    *result = (struct ptx_result){0};
    try_module(&job, (struct slice){text, strnlen(text, length)}, options, result);
    arena_release(&job.function_arena);
    arena_release(&job.module_arena);
    errno = saved_errno;
    return result->text != NULL;
}

void ptx_result_free(struct ptx_result *result) {
    free(result->text);
    free(result->description);
    *result = (struct ptx_result){0};
}

// A block's warps are spread over four register files of 16,384, and a thread's share grows in eights.
uint32_t ptx_register_cap(uint32_t registers) {
    if (registers > 248)
        return 255;
    uint32_t warps = 512 / (registers < 32 ? 32 : (registers + 7) & ~7U), cap = 512 / warps & ~7U;
    return cap > 255 ? 255 : cap;
}
