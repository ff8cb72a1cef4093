#include "ptx/module.h"

#define MAX_VARIABLE_BYTES (UINT64_C(1) << 40)

enum {
    MAX_THREADS = 1024
};

static const char *const space_names[] = {"", ".global", ".shared", ".local", ".const", ".param"};

const char *space_name(enum ptx_space space) {
    return space_names[space];
}

bool space_named(struct slice word, enum ptx_space *space) {
    if (slice_among(word, ".shared::cta .param::entry .param::func"))
        word.length = word.start[1] == 's' ? sizeof ".shared" - 1 : sizeof ".param" - 1;
    for (enum ptx_space each = PTX_GLOBAL; each <= PTX_PARAMETER; each++)
        if (slice_is(word, space_names[each])) {
            *space = each;
            return true;
        }
    return false;
}

// Skips from an opening sign to its partner. Those of `functions` that are named on the way are pinned,
// unless they are called: then they are added to `callees`.
static void skip_group(struct lexer *lexer, char open, char close, struct table *functions,
                       struct buffer *callees) {
    size_t depth = 0;
    bool in_call = false;
    do {
        depth += at_sign(lexer, open);
        depth -= at_sign(lexer, close);
        in_call &= !at_sign(lexer, ';');
        // A kernel may be called "add", which is no mention of it before ".s32".
        const char *after = lexer->text.start + lexer->text.length;
        if (lexer->kind == TOKEN_NAME && *lexer->text.start != '%') {
            struct function *named =
                after < lexer->end && *after == '.' ? NULL : table_find(functions, lexer->text);
            if (named && in_call)
                append(callees, (const void *)&named, sizeof(struct function *));
            else if (named)
                named->is_pinned = true;
            in_call = callees && !named && (in_call || slice_is(lexer->text, "call"));
        }
        advance_inside(lexer);
    } while (depth);
}

static uint64_t times(struct lexer *lexer, uint64_t size, uint64_t count) {
    if (__builtin_mul_overflow(size, count, &size) || size > MAX_VARIABLE_BYTES)
        unexpected(lexer);
    return size;
}

// The directives before a variable's name.
static struct variable read_type(struct lexer *lexer) {
    struct variable type = {0};
    uint64_t lanes = 1;
    while (lexer->kind == TOKEN_DIRECTIVE) {
        struct slice word = advance(lexer);
        if (slice_is(word, ".align")) {
            uint64_t alignment = times(lexer, 1, expect_integer(lexer));
            // After .ptr, spaces and alignments describe what is pointed to.
            type.alignment = type.is_pointer ? type.alignment : alignment;
        } else if (slice_is(word, ".attribute") && at_sign(lexer, '(')) {
            skip_group(lexer, '(', ')', NULL, NULL);
        } else if (slice_among(word, ".v2 .v4 .v8")) {
            lanes = word.start[2] - '0';
        } else if (type_bits(word)) {
            type.size = type_bits(word) / 8;
        } else if (slice_is(word, ".ptr")) {
            type.is_pointer = true;
        } else if (!type.is_pointer) {
            space_named(word, &type.space);
        }
    }
    type.size *= lanes;
    type.alignment = type.alignment ?: type.size ?: 1;
    return type;
}

static struct variable *read_variable(struct lexer *lexer, struct variable type, struct table **names) {
    struct variable *variable = NEW(lexer->arena, struct variable, 1);
    *variable = type;
    variable->name = expect_name(lexer);
    for (; accept_sign(lexer, '['); expect_sign(lexer, ']'))
        variable->size = times(lexer, variable->size, at_sign(lexer, ']') ? 0 : expect_integer(lexer));
    table_set(lexer->arena, names, variable->name, variable);
    return variable;
}

static void read_variables_naming(struct lexer *lexer, struct table **names, bool is_external,
                                  struct table *functions) {
    struct variable type = read_type(lexer);
    type.is_external = is_external;
    do {
        read_variable(lexer, type, names);
        while (!at_sign(lexer, ',') && !at_sign(lexer, ';'))
            skip_group(lexer, '{', '}', functions, NULL);
    } while (accept_sign(lexer, ','));
    expect_sign(lexer, ';');
}

void read_variables(struct lexer *lexer, struct table **names, bool is_external) {
    read_variables_naming(lexer, names, is_external, NULL);
}

// Returns the last one's name.
static struct slice read_parameters(struct lexer *lexer, struct function *function) {
    struct slice name = {0};
    for (expect_sign(lexer, '('); !accept_sign(lexer, ')'); accept_sign(lexer, ',')) {
        struct variable *parameter = read_variable(lexer, read_type(lexer), &function->parameter_names);
        uint64_t offset = (function->parameter_bytes + parameter->alignment - 1) & -parameter->alignment;
        if (parameter->space != PTX_PARAMETER || !parameter->size || offset + parameter->size > INT32_MAX)
            function->has_odd_parameters = true;
        // A device function that takes its parameter's address gets a copy in its frame.
        parameter->space = function->is_kernel ? PTX_PARAMETER : PTX_LOCAL;
        parameter->index = function->parameter_count++;
        parameter->offset = offset;
        function->parameter_bytes = offset + parameter->size;
        name = parameter->name;
    }
    return name;
}

static struct function *read_function(struct module *module, struct lexer *lexer) {
    struct function *function = NEW(module->arena, struct function, 1);
    function->max_threads = MAX_THREADS;
    function->callees.arena = module->arena;
    function->is_kernel = slice_is(advance(lexer), ".entry");
    if (accept_word(lexer, ".attribute"))
        skip_group(lexer, '(', ')', NULL, NULL);
    if (at_sign(lexer, '(')) {
        function->result = read_parameters(lexer, function);
        function->parameter_count = function->parameter_bytes = 0;
    }
    function->name = expect_name(lexer);
    const char *parameters = at_sign(lexer, '(') ? lexer->text.start : lexer->consumed;
    if (at_sign(lexer, '('))
        read_parameters(lexer, function);
    function->parameters = (struct slice){parameters, lexer->consumed - parameters};

    struct function *earlier = table_find(module->function_names, function->name);
    function->is_pinned = earlier && earlier->is_pinned;
    if (!earlier || !earlier->body.start)
        table_set(module->arena, &module->function_names, function->name, function);

    while (!at_sign(lexer, '{')) {
        if (accept_sign(lexer, ';'))
            return function;
        if (accept_word(lexer, ".pragma")) {
            while (!accept_sign(lexer, ';'))
                advance_inside(lexer);
        } else if (accept_word(lexer, ".maxntid") || accept_word(lexer, ".reqntid")) {
            uint64_t threads = 1;
            do
                threads = times(lexer, threads, expect_integer(lexer));
            while (accept_sign(lexer, ','));
            function->max_threads = threads < MAX_THREADS ? threads : MAX_THREADS;
            function->limits_threads = true;
        } else {
            function->limits_registers |= slice_is(advance_inside(lexer), ".maxnreg");
        }
    }
    const char *body = lexer->text.start + 1;
    function->body_line = lexer->line;
    skip_group(lexer, '{', '}', module->function_names, &function->callees);
    function->body = (struct slice){body, lexer->consumed - 1 - body};
    return function;
}

static void keep_slice(struct module *module, struct table **table, struct slice name, struct slice value) {
    struct slice *kept = NEW(module->arena, struct slice, 1);
    *kept = value;
    table_set(module->arena, table, name, kept);
}

static void read_file(struct module *module, struct lexer *lexer) {
    struct slice number = lexer->text, name = {0};
    expect_integer(lexer);
    while (lexer->kind == TOKEN_STRING)
        name = advance(lexer);
    if (!name.length)
        unexpected(lexer);
    keep_slice(module, &module->files, number, (struct slice){name.start + 1, name.length - 2});
    while (accept_sign(lexer, ','))
        expect_integer(lexer);
}

static void read_section(struct module *module, struct lexer *lexer) {
    bool has_strings = slice_is(advance(lexer), ".debug_str");
    for (expect_sign(lexer, '{'); !accept_sign(lexer, '}');) {
        struct slice label = advance_inside(lexer);
        if (has_strings && accept_sign(lexer, ':'))
            keep_slice(module, &module->strings, label,
                       (struct slice){lexer->consumed, lexer->end - lexer->consumed});
    }
}

static void read_header(struct module *module, struct lexer *lexer) {
    if (!accept_word(lexer, ".version"))
        give_up(lexer->arena, "it does not begin as PTX does");
    advance(lexer);
    if (!accept_word(lexer, ".target"))
        unexpected(lexer);
    do
        module->is_debug |= slice_is(expect_name(lexer), "debug");
    while (accept_sign(lexer, ','));
    if (!accept_word(lexer, ".address_size") || expect_integer(lexer) != 64)
        give_up(lexer->arena, "its addresses are not 64 bits wide");
}

void read_module(struct module *module, struct arena *arena, struct slice text) {
    *module = (struct module){.arena = arena, .text = text};
    struct lexer lexer = lexer_over(arena, text, 1);
    read_header(module, &lexer);
    module->header_end = lexer.consumed;
    for (struct function **last = &module->functions; lexer.kind != TOKEN_END;) {
        bool is_external = false, is_exported = slice_among(lexer.text, ".visible .weak");
        while (slice_among(lexer.text, ".extern .visible .weak .common"))
            is_external |= slice_is(advance(&lexer), ".extern");
        enum ptx_space space;
        if (slice_among(lexer.text, ".entry .func")) {
            *last = read_function(module, &lexer);
            (*last)->is_exported = is_exported;
            last = &(*last)->next;
        } else if (space_named(lexer.text, &space)) {
            read_variables_naming(&lexer, &module->variables, is_external, module->function_names);
        } else if (accept_word(&lexer, ".file")) {
            read_file(module, &lexer);
        } else if (accept_word(&lexer, ".section")) {
            read_section(module, &lexer);
        } else if (slice_among(lexer.text, ".pragma .alias .tex")) {
            while (!accept_sign(&lexer, ';'))
                skip_group(&lexer, '{', '}', module->function_names, NULL);
        } else {
            unexpected(&lexer);
        }
    }
}
