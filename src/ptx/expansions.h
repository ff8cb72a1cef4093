// What the assembler makes of single instructions, as far as that decides which products it fuses. All of it
// was found by experiment, and the tests compare it with the installed assembler.
#pragma once

#include "ptx/body.h"

// Whether its last step is a multiplication that may be fused: that of an approximate division is too.
bool ends_in_product(const struct statement *statement);
// Of such an instruction. That product is fused across basic blocks too.
bool has_constant_factor(const struct statement *statement);
// Prints what comes before the multiplication, and leaves its factors in two new registers. Returns the
// modifiers of a `mul` that finishes it.
struct slice print_factors(struct body *body, struct buffer *out, const struct statement *statement,
                           const char *factors[2]);

// Whether the assembler makes a branch for it.
bool ends_basic_block(const struct statement *statement);
