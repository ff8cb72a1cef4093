#include "ptx/slices.h"

#include "abi/check.h"
#include "abi/slice.h"
#include "ptx/flow.h"

#include <string.h>

#define IN_CLUSTERS "its blocks work in clusters"

// Graphs and the deprecated launches are handed a `struct check_launch` with no reports: an uncut launch.
_Static_assert(offsetof(struct check_launch, reports) == offsetof(struct slice_launch, cell), "both are 0");

static uint32_t added_bytes(void) {
    return check_launch_bytes(0) > sizeof(struct slice_launch) ? check_launch_bytes(0)
                                                               : sizeof(struct slice_launch);
}

static struct function *definition(const struct module *module, const struct function *function) {
    return table_find(module->function_names, function->name);
}

static bool is_position(struct slice token) {
    return slice_among(token, "%ctaid %nctaid");
}

// From the end of its parameters, so that the directives before its body are read too.
static void read_tokens(struct arena *arena, const struct function *function, struct slicing *slicing) {
    const char *start = function->parameters.start + function->parameters.length;
    struct slice text = {start, function->body.start + function->body.length - start};
    for (struct lexer lexer = lexer_over(arena, text, 1); lexer.kind != TOKEN_END;) {
        struct slice token = advance(&lexer);
        slicing->reads_position |= is_position(token);
        if (is_position(token) && !slice_among(lexer.text, ".x .y .z"))
            slicing->obstacle = "it reads its block's index as a vector";
        if (slice_starts(token, "%cluster") ||
            slice_among(token, "%nclusterid .explicitcluster .reqnctapercluster clusterlaunchcontrol"))
            slicing->obstacle = IN_CLUSTERS;
        if (slice_is(token, "%gridid") || slice_starts(token, "%envreg"))
            slicing->obstacle = "it uses its grid as a whole, as cooperative groups do";
    }
}

static void study(struct module *module, struct arena *scratch, struct function *function) {
    struct slicing *slicing = function->slicing = NEW(module->arena, struct slicing, 1);
    slicing->called_in_loops.arena = module->arena;
    if (!function->body.start) {
        if (!slice_among(function->name, "vprintf malloc free __assertfail"))
            slicing->obstacle = arena_print(module->arena, "it calls %.*s, which is defined elsewhere",
                                            SLICE(function->name));
        return;
    }
    read_tokens(module->arena, function, slicing);
    scratch->work = 0;
    if (setjmp(scratch->escape) == 0) {
        struct body body = {scratch, module, function};
        read_body(&body);
        find_flow(&body);
        find_waits(&body, function->slicing);
    } else {
        function->slicing->obstacle = arena_print(module->arena, "%s", scratch->reason);
    }
    arena_release(scratch);
}

// Whether its callers are all known, so that it can be handed the position.
static bool takes_position(const struct function *function) {
    return !function->is_kernel && function->slicing->reads_position && !function->is_pinned &&
           !function->has_odd_parameters;
}

// Returns whether the caller has learnt anything.
static bool inherit(struct slicing *caller, const struct function *function, bool is_in_loop) {
    const struct slicing *callee = function->slicing;
    const char *obstacle = callee->obstacle;
    if (is_in_loop && callee->polls)
        obstacle = MAY_WAIT;
    if (callee->reads_position && !takes_position(function))
        obstacle = "it reads its block's index in a function that is called through a pointer or is linked";
    bool is_news = (obstacle && !caller->obstacle) || callee->polls > caller->polls ||
                   callee->reads_position > caller->reads_position;
    caller->obstacle = caller->obstacle ?: obstacle;
    caller->polls |= callee->polls;
    caller->reads_position |= callee->reads_position;
    return is_news;
}

static bool inherit_all(const struct module *module, const struct function *function) {
    struct slicing *slicing = function->slicing;
    bool is_news = false;
    spend(module->arena, 1 + function->callees.length / sizeof(struct function *));
    EACH_POINTER (struct function, callee, function->callees)
        is_news |= inherit(slicing, definition(module, *callee), false);
    EACH_POINTER (struct function, callee, slicing->called_in_loops)
        is_news |= inherit(slicing, *callee, true);
    bool has_target = false;
    for (const struct function *any = module->functions; any && slicing->calls_pointer; any = any->next) {
        spend(module->arena, 1);
        if (any->slicing && any->is_pinned && !any->is_kernel) {
            is_news |= inherit(slicing, any, true);
            has_target = true;
        }
    }
    bool may_leave = module->options->linked_with_checked_units || !has_target;
    if (slicing->calls_pointer && may_leave && !slicing->obstacle) {
        slicing->obstacle = "it calls through a pointer, perhaps into another unit";
        return true;
    }
    return is_news;
}

static bool learn_finite(const struct module *module, const struct function *function) {
    struct slicing *slicing = function->slicing;
    if (slicing->is_finite)
        return false;
    spend(module->arena, 1 + function->callees.length / sizeof(struct function *));
    EACH_POINTER (struct function, callee, function->callees) {
        const struct slicing *called = definition(module, *callee)->slicing;
        if (called->reads_position && !called->is_finite)
            return false;
    }
    return slicing->is_finite = true;
}

// The position would make each level's frame larger, so a stack that sufficed might overflow.
static void leave_recursion(struct function *function) {
    if (function->slicing->is_finite)
        return;
    function->is_pinned |= !function->is_kernel;
    function->slicing->obstacle = "it reads its block's index in a recursive function";
}

static void describe(struct describer *describer, struct function *kernel) {
    const char **obstacle = &kernel->slicing->obstacle;
    if (kernel->is_pinned)
        *obstacle = "it may be launched from the device";
    if (kernel->has_odd_parameters || launch_room(kernel) < added_bytes())
        *obstacle = "its parameters leave no room for one more";
    struct ptx_kernel entry = {add_string(describer, kernel->name),
                               *obstacle ? PTX_UNCHANGED : PTX_EXACT,
                               add_string(describer, slice_of(*obstacle ?: "")),
                               kernel->parameter_count,
                               kernel->parameter_bytes,
                               launch_offset(kernel),
                               added_bytes()};
    append(&describer->kernels, &entry, sizeof entry);
}

// The lexer is after the callee's name. The position goes first in the list of arguments.
static void print_position_arguments(struct buffer *out, const char **at, struct lexer *lexer) {
    bool has_list = accept_sign(lexer, ',') && accept_sign(lexer, '(');
    copy_until(out, at, lexer->consumed);
    print(out, has_list ? at_sign(lexer, ')') ? "%s" : "%s, " : ", (%s)", POSITION);
}

static void print_statements(const struct module *module, const struct function *function, struct buffer *out,
                             const char **at) {
    bool is_in_call = false;
    for (struct lexer lexer = lexer_over(module->arena, function->body, 1); lexer.kind != TOKEN_END;) {
        struct slice token = advance(&lexer);
        const struct function *callee = is_in_call ? table_find(module->function_names, token) : NULL;
        is_in_call = slice_is(token, "call") || (is_in_call && !callee && *token.start != ';');
        if (callee && takes_position(callee))
            print_position_arguments(out, at, &lexer);
        if (is_position(token) && slice_among(lexer.text, ".x .y .z")) {
            copy_until(out, at, token.start);
            print(out, "%%cuwhy_%.*s_%c", (int)token.length - 1, token.start + 1, advance(&lexer).start[1]);
            *at = lexer.consumed;
        }
    }
}

static void print_function(const struct module *module, const struct function *heading, struct buffer *out,
                           const char **at) {
    const struct function *function = definition(module, heading);
    bool is_cut = function->is_kernel && !function->slicing->obstacle;
    if (is_cut)
        print_extra_parameter(out, at, heading, added_bytes());
    if (takes_position(function)) {
        bool has_list = heading->parameters.length;
        copy_until(out, at, heading->parameters.start + has_list);
        print(out, has_list ? "" : "(");
        print_position_parameters(out);
        print(out, heading->parameter_count ? ", " : has_list ? "" : ")");
    }
    if (heading != function || !(is_cut || function->slicing->reads_position))
        return;
    if (is_cut && function->max_registers && !function->limits_threads)
        print(out, "\n.maxnreg %u\n", function->max_registers);
    copy_until(out, at, function->body.start);
    print_position(out, takes_position(function));
    if (is_cut)
        print_gate(out);
    print_statements(module, function, out, at);
}

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `each`
#define EACH_FUNCTION(each, module) \
    for (struct function *each = (module)->functions; each; (each) = (each)->next)
// NOLINTEND(bugprone-macro-parentheses)

// Until no function learns any more.
static void teach_all(const struct module *module,
                      bool (*learn)(const struct module *, const struct function *)) {
    for (bool is_news = true; is_news;) {
        is_news = false;
        EACH_FUNCTION(function, module)
        is_news |= function->slicing && learn(module, function);
    }
}

void slice_module(struct describer *describer, struct arena *scratch, struct buffer *out) {
    struct module *module = describer->module;
    EACH_FUNCTION(function, module)
    if (function == definition(module, function))
        study(module, scratch, function);
    teach_all(module, inherit_all);
    teach_all(module, learn_finite);
    EACH_FUNCTION(function, module)
    if (function->slicing)
        leave_recursion(function);
    EACH_FUNCTION(function, module)
    if (function->slicing && function->is_kernel && function->body.start)
        describe(describer, function);
    const char *at = module->text.start;
    EACH_FUNCTION(heading, module)
    print_function(module, heading, out, &at);
    copy_until(out, &at, module->text.start + module->text.length);
}
