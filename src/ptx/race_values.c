// What a store writes, as the detector takes it.
#include "ptx/checks.h"

static const struct operand *elements_of(const struct access *access, unsigned *count) {
    const struct operand *value = &access->statement->operands[1];
    *count = value->element_count ?: 1;
    return value->element_count ? value->elements : value;
}

bool can_pack_value(const struct access *access) {
    unsigned count, bits = access->statement->bits;
    const struct operand *elements = elements_of(access, &count);
    bool can = count * bits == access->size * 8;
    for (const struct operand *each = elements; each < elements + count; each++)
        can &= each->kind == OPERAND_REGISTER
                   ? each->reference->reg->bits >= bits && (each->reference->reg->bits <= 64 || bits == 128)
                   : bits <= 64 && (each->kind == OPERAND_INTEGER ||
                                    slice_starts(each->text, bits == 32 ? "0f" : "0d"));
    return can;
}

// With anything above its own bits.
static const char *widen(struct body *body, struct buffer *out, const struct operand *element,
                         unsigned bits) {
    bits = element->reference ? element->reference->reg->bits : element->kind == OPERAND_INTEGER ? 64 : bits;
    const char *value = operand_text(body, element);
    if (bits > 8)
        value = calculate(body, out, bits, arena_print(body->arena, "mov.b%u", bits), "%s", value);
    return bits == 64 ? value
                      : calculate(body, out, 64, arena_print(body->arena, "cvt.u64.u%u", bits), "%s", value);
}

void pack_value(struct body *body, struct buffer *out, const struct access *access, const char *words[4]) {
    unsigned count, bits = access->statement->bits;
    const struct operand *elements = elements_of(access, &count);
    for (unsigned i = 0; i < count; i++) {
        const char **word = &words[i * bits / 64];
        if (bits == 128)
            print(out, "\tmov.b128 {%s, %s}, %s;\n", word[0] = temporary(body, 64),
                  word[1] = temporary(body, 64), operand_text(body, &elements[i]));
        else if (i * bits % 64 == 0)
            *word = widen(body, out, &elements[i], bits);
        else
            *word = calculate(body, out, 64, "bfi.b64", "%s, %s, %u, %u",
                              widen(body, out, &elements[i], bits), *word, i * bits % 64, bits);
    }
}
