#include "ptx/describe.h"

#include "abi/check.h"
#include "ptx/unwritten.h"

#include <string.h>

#define LENGTH(buffer, type) ((uint32_t)((buffer).length / sizeof(type)))

void describer_init(struct describer *describer, struct module *module, const struct ptx_options *options) {
    struct buffer empty = {module->arena};
    *describer = (struct describer){
        module, options, options->first_site ?: CHECK_FIRST_SITE, empty, empty, empty, empty, empty};
    describer->items = empty;
    if (options->wants_init)
        survey_shared_accesses(describer);
    append(&describer->strings, "", 1);
    append(&describer->frames, &(struct ptx_frame){0}, sizeof(struct ptx_frame));
}

ptx_string add_string(struct describer *describer, struct slice text) {
    ptx_string string = text.length ? (uintptr_t)table_find(describer->known_strings, text) : 0;
    if (text.length && !string) {
        string = describer->strings.length;
        append(&describer->strings, text.start, text.length);
        append(&describer->strings, "", 1);
        table_set(describer->module->arena, &describer->known_strings, text, (void *)(uintptr_t)string);
    }
    return string;
}

// A name in .debug_str is spelt as ".b8 95,90,...,0".
static ptx_string inlined_name(struct describer *describer, struct arena *arena, struct slice label) {
    struct module *module = describer->module;
    const struct slice *spelling = label.length ? table_find(module->strings, label) : NULL;
    ptx_string string = spelling ? (uintptr_t)table_find(describer->known_labels, label) : 0;
    if (!spelling || string)
        return string;
    struct buffer name = {module->arena};
    struct lexer lexer = lexer_over(arena, *spelling, 0);
    while ((accept_word(&lexer, ".b8") || accept_sign(&lexer, ',')) && lexer.kind == TOKEN_INTEGER &&
           lexer.integer)
        append(&name, &(char){(char)expect_integer(&lexer)}, 1);
    string = add_string(describer, (struct slice){name.data, name.length});
    table_set(module->arena, &describer->known_labels, label, (void *)(uintptr_t)string);
    return string;
}

// NOLINTNEXTLINE(misc-no-recursion): PTX_MAX_INLINE_DEPTH bounds it
static uint32_t add_frame(struct describer *describer, struct arena *arena, struct location *location) {
    if (!location || location->frame)
        return location ? location->frame : 0;
    const struct slice *file = table_find(describer->module->files, location->file);
    struct ptx_frame frame = {.line = location->line, .column = location->column};
    frame.caller = add_frame(describer, arena, location->caller);
    frame.file = file ? add_string(describer, *file) : 0;
    frame.function = inlined_name(describer, arena, location->function_label);
    append(&describer->frames, &frame, sizeof frame);
    return location->frame = LENGTH(describer->frames, frame) - 1;
}

// Whether the value is a widened result of 32-bit arithmetic, or a sum or multiple of one.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static bool has_narrow_index(struct body *body, const struct reference *read, int depth) {
    const struct statement *definition = read && depth ? definition_of(body, read) : NULL;
    if (!definition || !definition->is_pure)
        return false;
    enum opcode op = definition->op;
    bool is_arithmetic = op == OP_add || op == OP_sub || op == OP_mul || op == OP_mad || op == OP_shl;
    if (read->reg->bits == 32 && op != OP_mov)
        return is_arithmetic;
    for (unsigned i = 1; i < 4 && (is_arithmetic || op == OP_cvt || op == OP_cvta || op == OP_mov); i++)
        if (has_narrow_index(body, definition->operands[i].reference, depth - 1))
            return true;
    return false;
}

static void describe_object(struct describer *describer, const struct body *body, const struct origin *origin,
                            struct ptx_site *site) {
    const struct ptx_pointer *pointers = (const struct ptx_pointer *)body->outcome->pointers.data;
    for (uint32_t i = 0;
         body->function->is_kernel && origin->count == 1 && i < LENGTH(body->outcome->pointers, *pointers);
         i++)
        if (pointers[i].offset == origin->candidates->parameter->offset + origin->candidates->offset) {
            site->object = PTX_OBJECT_PARAMETER;
            site->pointer = LENGTH(describer->pointers, *pointers) + i;
        }
    if (origin->kind != ORIGIN_OBJECT)
        return;
    site->space = origin->variable->space;
    site->object = is_frame(origin) ? PTX_OBJECT_LOCAL
                   : origin->size   ? PTX_OBJECT_VARIABLE
                                    : PTX_OBJECT_DYNAMIC_SHARED;
    site->object_name = is_frame(origin) ? 0 : add_string(describer, origin->variable->name);
    site->object_size = origin->size;
}

uint32_t next_site(const struct describer *describer) {
    return describer->first_site + LENGTH(describer->sites, struct ptx_site);
}

uint32_t describe_site(struct describer *describer, struct body *body, const struct access *access,
                       enum ptx_role role) {
    struct ptx_site site = {add_string(describer, body->function->name),
                            access->statement->line,
                            .size = access->size,
                            .access = access->kind,
                            .space = access->space,
                            .role = role};
    site.frame = add_frame(describer, body->arena, access->statement->location);
    describe_object(describer, body, access->origin, &site);
    site.narrow_index = !is_windowed(site.space) && has_narrow_index(body, access->base, 6);
    append(&describer->sites, &site, sizeof site);
    return next_site(describer) - 1;
}

void describe_sites(struct describer *describer, struct body *body) {
    EACH_STATEMENT (statement, body)
        for (struct access *access = statement->accesses; access; access = access->next)
            access->site = describe_site(describer, body, access, PTX_ROLE_BOUNDS);
    describe_watches(describer, body);
    body->outcome->first_pointer = LENGTH(describer->pointers, struct ptx_pointer);
    if (body->function->is_kernel)
        append(&describer->pointers, body->outcome->pointers.data, body->outcome->pointers.length);
}

struct search {
    const struct function *kernel;
    struct buffer found; // of struct function *
};

static void visit(struct search *search, struct function *function) {
    if (function->visitor != search->kernel)
        append(&search->found, (const void *)&function, sizeof(struct function *));
    function->visitor = search->kernel;
}

// A kernel is checked as well as the worst of the functions that it may reach.
static const char *weakest_reason(struct describer *describer, struct function *kernel,
                                  uint32_t *uses_table) {
    struct module *module = describer->module;
    struct search search = {kernel, {module->arena}};
    const char *reason = NULL;
    bool calls_any = false;
    visit(&search, kernel);
    for (uint32_t i = 0; i < LENGTH(search.found, struct function *); i++) {
        const struct function *function = ((struct function **)search.found.data)[i];
        const struct outcome *outcome = function->outcome;
        *uses_table |= !outcome || outcome->uses_table;
        if (!outcome && !reason && !describer->options->linked_with_checked_units)
            reason = arena_print(module->arena, "it calls %.*s, which is defined elsewhere",
                                 SLICE(function->name));
        if (!outcome)
            continue;
        if (!reason && outcome->reason)
            reason = i ? arena_print(module->arena, "in %.*s, %s", SLICE(function->name), outcome->reason)
                       : outcome->reason;
        for (uint32_t call = 0; call < LENGTH(outcome->calls, struct function *); call++) {
            struct function *callee = ((struct function **)outcome->calls.data)[call];
            if (callee)
                visit(&search, callee);
            for (struct function *each = module->functions; !callee && !calls_any && each; each = each->next)
                if (!each->is_kernel && each->is_pinned && each->outcome)
                    visit(&search, each);
            *uses_table |= !callee;
            calls_any |= !callee;
        }
    }
    return reason;
}

uint32_t launch_bytes(const struct function *kernel) {
    return check_launch_bytes(LENGTH(kernel->outcome->pointers, struct ptx_pointer)) +
           (kernel->outcome->races.is_watched ? sizeof(struct race_launch) : 0);
}

void describe_kernel(struct describer *describer, struct function *kernel) {
    const struct outcome *outcome = kernel->outcome;
    const char *reason = outcome->reason;
    struct ptx_kernel entry = {
        add_string(describer, kernel->name), kernel->is_skipped ? PTX_SKIPPED : PTX_UNCHANGED,
        .parameter_count = kernel->parameter_count, .parameter_bytes = kernel->parameter_bytes,
        .max_threads = kernel->max_threads};
    if (outcome->body.start) {
        reason = weakest_reason(describer, kernel, &entry.uses_table);
        entry.coverage = reason ? PTX_PARTIAL : PTX_EXACT;
        entry.launch_offset = launch_offset(kernel);
        entry.launch_bytes = launch_bytes(kernel);
        entry.checks_races = outcome->races.is_watched;
        entry.race_reason = add_string(describer, slice_of(outcome->races.reason ?: ""));
        entry.pointers =
            (struct ptx_span){outcome->first_pointer, LENGTH(outcome->pointers, struct ptx_pointer)};
    }
    entry.reason = add_string(describer, slice_of(reason ?: ""));
    append(&describer->kernels, &entry, sizeof entry);
}

static uint32_t pack_array(struct buffer *out, const struct buffer *array) {
    append(out, &(uint64_t){0}, -out->length % 8);
    append(out, array->data, array->length);
    return out->length - array->length;
}

void pack_description(const struct describer *describer, struct buffer *out) {
    struct ptx_description header = {.first_site = describer->first_site,
                                     .kernel_count = LENGTH(describer->kernels, struct ptx_kernel),
                                     .site_count = LENGTH(describer->sites, struct ptx_site),
                                     .pointer_count = LENGTH(describer->pointers, struct ptx_pointer),
                                     .frame_count = LENGTH(describer->frames, struct ptx_frame)};
    append(out, &header, sizeof header);
    header.kernels_at = pack_array(out, &describer->kernels);
    header.sites_at = pack_array(out, &describer->sites);
    header.pointers_at = pack_array(out, &describer->pointers);
    header.frames_at = pack_array(out, &describer->frames);
    header.strings_at = pack_array(out, &describer->strings);
    header.bytes = out->length;
    memcpy(out->data, &header, sizeof header);
}
