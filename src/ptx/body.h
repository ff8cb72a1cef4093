// A function's statements, as every pass sees them.
#pragma once

#include "ptx/module.h"

// The instructions that some pass treats in a way of its own.
#define OPCODES(X)                                                                                          \
    X(mov)                                                                                                  \
    X(add)                                                                                                  \
    X(sub)                                                                                                  \
    X(mul)                                                                                                  \
    X(mad)                                                                                                  \
    X(neg)                                                                                                  \
    X(shl)                                                                                                  \
    X(shr)                                                                                                  \
    X(rem)                                                                                                  \
    X(not )                                                                                                 \
    X(and)                                                                                                  \
    X(or)                                                                                                   \
    X(xor) X(min) X(max) X(cvt) X(cvta) X(selp) X(setp) X(ld) X(ldu) X(st) X(atom) X(red) X(cp) X(ldmatrix) \
        X(stmatrix) X(bra) X(brx) X(call) X(ret) X(exit) X(trap) X(cuwhy_find)

enum opcode {
    OP_other,
#define X(name) OP_##name,
    OPCODES(X)
#undef X
};

struct segment;

struct reg {
    const char *name; // one that is declared inside braces gets a new name, which the whole function sees
    unsigned bits;    // 1 for a predicate, 0 for a vector
    // From find_flow.
    uint32_t write_count, read_count;
    struct reference *writes; // chained by next_write
    struct statement *latest;
    // From find_origins.
    uint8_t traits;
    struct origin *origin;
    uint64_t sources;              // from find_losses
    struct pair *carried[2];       // its bounds, if they travel beside it; and the same with marks
    uint8_t zero_bits[2];          // for certain; and if the parameter that it came from is aligned
    const struct segment *read_in; // its value from before the block is needed there
    struct taint *taint;
    bool is_swapped; // the address of a compare-and-swap
};

// One mention of a register.
struct reference {
    struct reference *next, *next_write;
    struct reg *reg;
    struct statement *statement;
    struct slice text;            // within the statement's; empty if it is not printed there
    struct statement *definition; // for a read: the last write before it in the same block
    bool is_written;
    struct statement *place_after; // for a write: code about its value goes before this
};

enum operand_kind {
    OPERAND_OTHER,
    OPERAND_REGISTER,
    OPERAND_INTEGER,
    OPERAND_NAME,
    OPERAND_LIST
};

// A register, an integer or a name, plus `integer`; or a list in braces or parentheses.
struct operand {
    enum operand_kind kind;
    bool is_address; // in brackets
    bool is_negated;
    struct slice text, name;
    int64_t integer;
    struct reference *reference;
    struct variable *variable; // if the name is one that the whole function sees
    struct operand *elements;
    unsigned element_count;
};

// A .loc directive.
struct location {
    struct slice file, function_label;
    uint32_t line, column, depth;
    struct location *caller;
    uint32_t frame; // in the description, once it is there
};

enum statement_kind {
    STATEMENT_INSTRUCTION,
    STATEMENT_LABEL,
    STATEMENT_NOTE,        // .loc or .pragma
    STATEMENT_DECLARATION, // or a brace: code cannot be copied across it
    STATEMENT_DROPPED,
};

// Text that is printed with a statement, but not in a careful copy.
struct piece {
    struct piece *next;
    const char *text;
};

enum side_of_statement {
    BEFORE,
    AFTER,
    ASIDE // after the function
};

struct statement {
    struct statement *previous, *next;
    enum statement_kind kind;
    struct slice text; // an instruction's begins at its opcode and leaves out the semicolon
    uint32_t line;
    struct location *location;
    struct scope *scope;
    bool is_nested; // within braces that stay

    enum opcode op;
    struct slice opcode, mnemonic; // "ld.global.f32" and "ld"
    unsigned bits, source_bits;    // of the first and the last type in the opcode
    char type, source_type;        // their letters: b, u, s, p, or f for every other
    bool is_pure;                  // running it earlier, or twice, changes nothing but its result
    bool is_solitary;              // it does not depend on which other threads run it
    struct reference *guard, *references;
    bool is_guard_negated;
    struct operand *operands;
    unsigned operand_count;
    uint32_t used_bytes; // from the pragma before it, or 0

    struct statement *target; // of a branch
    bool is_target, is_table_target;

    // What later passes add, in their order.
    uint32_t index;
    struct block *block;
    bool is_looked_up; // its result is a pointer of no other origin
    struct known_range *range;
    struct access *accesses;
    struct watch *watch;
    bool is_in_carry_chain, is_tested;
    struct segment *segment; // that starts here
    bool ends_segment, is_movable, is_pulled;
    bool is_early;          // it can run at its segment's start
    const char *early_copy; // holds its result, by code in `early_buffer`
    const struct buffer *early_buffer;
    struct affine *forms[2]; // of its register in its loop: before it, and after it
    struct product *product;
    struct factors *factors;
    const char *replacement;         // the code in its place
    const char *careful_replacement; // if a careful copy needs other code
    struct piece *pieces[ASIDE + 1];
    bool has_branch[AFTER + 1]; // among them
};

struct scope {
    struct scope *parent;
    struct table *registers, *ranges, *labels, *variables;
    struct statement *opening;
    unsigned depth;
    bool stays;
};

struct body {
    struct arena *arena;
    struct module *module;
    struct function *function;
    struct scope scope;
    struct statement head;      // of a ring
    struct statement *prologue; // code that is inserted before it runs first
    uint32_t statement_count;
    struct buffer declarations; // of registers and outer variables
    struct buffer registers;    // of struct reg *
    uint32_t temporaries[4], renamed_count, label_count;
    struct table *outer_variables; // declared outside all braces
    struct table *locations;
    struct block *blocks;
    uint32_t block_count;
    struct table *origins;
    struct variable *depot;
    struct buffer frame_starts; // of uint64_t
    bool has_docket;
    const char *forget_taint; // code, for a careful copy
    uint32_t passed_bytes;    // of the bounds that its calls pass and return
    struct outcome *outcome;
    struct race_state *races;
};

// NOLINTBEGIN(bugprone-macro-parentheses): they declare `each`
#define EACH_STATEMENT(each, body) \
    for (struct statement *each = (body)->head.next; (each) != &(body)->head; (each) = (each)->next)
#define EACH_REFERENCE(each, statement) \
    for (struct reference *each = (statement)->references; each; (each) = (each)->next)

// NOLINTEND(bugprone-macro-parentheses)
#define EACH_REGISTER(each, body) EACH_POINTER (struct reg, each, (body)->registers)

// body.c
void read_body(struct body *body);
struct statement *new_statement(struct body *body, struct statement *place); // an empty one before `place`
// Parses `code` and puts it before `place`. Empties the buffer.
void insert_before(struct body *body, struct statement *place, struct buffer *code);

// instruction.c
void read_instruction(struct body *body, struct lexer *lexer, struct statement *statement);
bool has_modifier(const struct statement *statement, const char *modifiers); // any of these
// Makes the statement read one more register, without a change to its text.
struct reference *add_reference(struct body *body, struct statement *statement, const char *name);
// The register that an unconditional instruction with one result writes, or NULL.
struct reference *sole_result(const struct statement *statement);

// registers.c
void declare_registers(struct body *body, struct lexer *lexer, struct scope *scope);
void declare_temporaries(struct body *body);
void print_declarations(const struct body *body, struct buffer *out);
struct reg *find_register(struct body *body, struct scope *scope, struct slice name);
const char *temporary(struct body *body, unsigned bits); // 1, 16, 32 or 64
const char *new_label(struct body *body);
// Prints "OPCODE result, OPERANDS;" and returns the new register that holds the result.
const char *calculate(struct body *body, struct buffer *out, unsigned bits, const char *opcode,
                      const char *operands, ...) PRINTF(5);
const char *operand_text(struct body *body, const struct operand *operand); // of a register or a constant

// Prints an instruction without its guard. `name`, if given, may return another name for a register.
typedef const char *renamer(const struct reference *reference, void *context);
void print_unguarded(struct buffer *out, const struct statement *statement, renamer *name, void *context);
void print_guard(struct buffer *out, const struct statement *statement);
