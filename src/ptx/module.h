// The outline of a module: its variables, where its functions lie, and the names that line information uses.
#pragma once

#include "ptx/lexer.h"
#include "ptx/rewrite.h"

// A variable or a parameter.
struct variable {
    struct slice name;
    enum ptx_space space;
    uint64_t size, alignment; // the size is 0 for an array that states none
    bool is_external;
    bool is_pointer;        // a parameter marked .ptr
    uint32_t index, offset; // of a parameter
};

struct function {
    struct function *next;
    struct slice name;
    bool is_kernel, is_exported;
    bool is_pinned;          // its parameters must stay as they are: its address is taken, for one
    struct buffer callees;   // of struct function *, perhaps of declarations
    bool limits_registers;   // by .maxnreg
    bool limits_threads;     // by .maxntid or .reqntid, from which the assembler derives a limit of registers
    bool has_odd_parameters; // registers or opaque types
    struct slice parameters; // with the parentheses; empty, after the name, without any
    struct slice body;       // between the braces; no start if it is only declared
    uint32_t body_line;
    struct table *parameter_names; // -> struct variable
    uint32_t parameter_count, parameter_bytes;
    struct slice result; // the name of its return parameter
    bool is_skipped;
    uint32_t max_registers;
    uint32_t max_threads; // in a block
    struct outcome *outcome;
    struct slicing *slicing;
    const struct function *visitor; // the last kernel that was found to reach it
};

struct module {
    struct arena *arena;
    const struct ptx_options *options;
    struct slice text;
    const char *header_end;
    bool is_debug;                // built with -G: the assembler does not optimise it
    struct function *functions;   // definitions and declarations, in order
    struct table *function_names; // -> struct function: its definition, if there is one
    struct table *variables;      // -> struct variable
    struct table *files;          // the number as written -> struct slice, without quotes
    struct table *strings;        // label in .debug_str -> struct slice, from there to the end of the text
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `each`
#define EACH_POINTER(type, each, buffer)                                                                   \
    for (type **each = (type **)(buffer).data; (each) && (char *)(each) < (buffer).data + (buffer).length; \
         (each)++)
// NOLINTEND(bugprone-macro-parentheses)

void read_module(struct module *module, struct arena *arena, struct slice text);

// Whether `word` is a state space that variables live in, and which.
bool space_named(struct slice word, enum ptx_space *space);
const char *space_name(enum ptx_space space);

// Reads from the state space to the semicolon, and enters each variable in `names`.
void read_variables(struct lexer *lexer, struct table **names, bool is_external);
