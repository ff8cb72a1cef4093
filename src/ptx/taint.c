// Which instructions touch memory that may be unwritten, and which registers its contents can reach.
#include "ptx/unwritten.h"

enum {
    MAX_OFFSET = 1 << 30,
    NEARBY = 32 // statements
};

bool is_original(const struct body *body, const struct statement *statement) {
    struct slice text = body->function->body;
    return statement->kind == STATEMENT_INSTRUCTION && statement->block->order &&
           (uintptr_t)statement->text.start - (uintptr_t)text.start < text.length;
}

static bool is_value(const struct operand *value) {
    return !value->reference || (value->reference->reg->bits >= 16 && value->reference->reg->bits <= 64);
}

bool touch_of(struct body *body, const struct statement *statement, struct touch *touch) {
    enum opcode op = statement->op;
    bool is_load = op == OP_ld || op == OP_ldu;
    if ((!is_load && op != OP_st && op != OP_atom && op != OP_red) || statement->operand_count < 2 ||
        has_modifier(statement, ".mmio .async .bulk .shared::cluster"))
        return false;
    const struct operand *address = &statement->operands[is_load || op == OP_atom];
    const struct operand *value =
        is_load ? statement->operands : address + 1 + has_modifier(statement, ".cas");
    *touch = (struct touch){is_load       ? PTX_READ
                            : op == OP_st ? PTX_WRITE
                                          : PTX_ATOMIC,
                            space_of(statement),
                            operand_origin(body, address),
                            address,
                            value->element_count ? value->elements : value,
                            value->element_count ?: 1,
                            statement->bits / 8};
    if (address->variable && !touch->space)
        touch->space = address->variable->space;
    if (touch->origin->kind != ORIGIN_OBJECT ||
        (touch->space && touch->space != touch->origin->variable->space))
        touch->origin = NULL;
    enum ptx_space space = space_reached(touch);
    unsigned bits = address->reference ? address->reference->reg->bits : 0;
    bool is_understood = address->is_address && (uint64_t)address->integer + MAX_OFFSET < 2U * MAX_OFFSET &&
                         (address->variable || bits == 64 || (bits == 32 && touch->space == PTX_SHARED)) &&
                         touch->size && touch->size <= 8 && touch->count <= MAX_VALUES &&
                         touch->count * touch->size <= POISON_RUN;
    for (unsigned i = 0; i < touch->count; i++)
        is_understood &= is_value(&touch->values[i]);
    // A __device__ variable starts as zeros.
    return is_understood && space <= PTX_SHARED && !(space == PTX_GLOBAL && touch->origin && op != OP_st);
}

// A bit field is set by loading its word, changing some bits and storing it again.
static bool only_gets_bits_changed(const struct statement *load, const struct reg *reg) {
    const struct statement *each = load;
    const struct operand *address = &load->operands[1];
    for (int i = 0; i < NEARBY && each != load->block->last && reg->read_count == 1; i++) {
        each = each->next;
        bool reads = false;
        EACH_REFERENCE (read, each)
            reads |= !read->is_written && read->reg == reg;
        if (!reads)
            continue;
        if (each->op == OP_st)
            return reg != load->operands->reference->reg && slices_equal(each->operands->text, address->text);
        bool is_first = reg == load->operands->reference->reg;
        bool masks = (each->op == OP_and || each->op == OP_or) &&
                     (!is_first || each->operands[2].kind == OPERAND_INTEGER);
        if (!sole_result(each) || !(masks || slice_among(each->mnemonic, "bfi prmt")))
            return false;
        reg = sole_result(each)->reg;
    }
    return false;
}

bool is_source(const struct statement *statement, const struct operand *value) {
    const struct reg *reg = value->reference ? value->reference->reg : NULL;
    return reg && reg->read_count &&
           (value != statement->operands || !only_gets_bits_changed(statement, reg));
}

bool is_shuffle(const struct statement *statement) {
    return slice_is(statement->mnemonic, "shfl");
}

bool may_shuffle_taint(const struct statement *statement) {
    const struct reference *read = is_shuffle(statement) ? statement->operands[1].reference : NULL;
    return read && read->reg->taint;
}

bool passes_taint(const struct statement *statement) {
    if (statement->operands[0].is_address || (statement->operands[1].is_address && statement->op))
        return false;
    return statement->is_solitary || is_shuffle(statement) || has_modifier(statement, ".cc") ||
           slice_among(statement->mnemonic, "addc subc madc");
}

static bool only_moves(const struct statement *statement) {
    return statement->op == OP_mov || statement->op == OP_selp || is_shuffle(statement) ||
           slice_among(statement->mnemonic, "prmt bfi") ||
           (statement->op == OP_cvt && statement->type != 'f' && statement->source_type != 'f');
}

static bool spread(struct body *body, struct reference *write) {
    const struct statement *statement = write->statement;
    if (!is_original(body, statement))
        return false;
    bool is_tainted = false, is_computed = false;
    struct touch touch;
    if (!write->reg->taint && statement->op != OP_atom && touch_of(body, statement, &touch))
        is_tainted = write->reg->read_count;
    if (passes_taint(statement))
        EACH_REFERENCE (read, statement)
            if (!read->is_written && read->reg->taint) {
                is_tainted = true;
                is_computed |= read->reg->taint->is_computed || !only_moves(statement);
            }
    struct taint *taint = write->reg->taint;
    if (!is_tainted || (taint && taint->is_computed >= is_computed))
        return false;
    write->reg->taint = taint ?: NEW(body->arena, struct taint, 1);
    write->reg->taint->is_computed = is_computed;
    return true;
}

void find_taint(struct body *body) {
    settle(body, spread);
    EACH_STATEMENT (statement, body)
        EACH_REFERENCE (reference, statement)
            if (reference->reg->taint &&
                (reference->is_written ? statement->guard || reference->reg->write_count > 1
                                       : !reference->definition))
                reference->reg->taint->leaves_block = true;
}
