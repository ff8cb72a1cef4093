// Rewriting for `run --slice`: no access is checked, and a kernel's own instructions stay as they are, but
// for where they get the block's position. abi/slice.h has what the result expects at run time.
#pragma once

#include "ptx/describe.h"

// What a function does, and in the end also what its callees do.
struct slicing {
    const char *obstacle; // a clause: why a kernel that reaches it cannot be cut
    bool reads_position;  // %ctaid or %nctaid
    bool polls;           // it uses a value that another block may change while it runs
    bool calls_pointer;
    bool is_finite;                // it hands the position to no function that is recursive
    struct buffer called_in_loops; // of struct function *
};

// rewrite.c: these copy the module's text from `at` onwards, and move it.
void copy_until(struct buffer *out, const char **at, const char *end);
void print_extra_parameter(struct buffer *out, const char **at, const struct function *heading,
                           uint32_t kernels_bytes);

// slices.c: prints the module, and describes its kernels. `scratch` is released after each function.
void slice_module(struct describer *describer, struct arena *scratch, struct buffer *out);

// slice_waits.c: fills in all but `reads_position`, from the function's own statements.
void find_waits(struct body *body, struct slicing *slicing);
#define MAY_WAIT "it may wait in a loop for another block, another kernel or the host"

// slice_gate.c: a rewritten function has its block's position in six registers.
#define POSITION \
    "%cuwhy_ctaid_x, %cuwhy_ctaid_y, %cuwhy_ctaid_z, %cuwhy_nctaid_x, %cuwhy_nctaid_y, %cuwhy_nctaid_z"
// Declares them, and fills them from the hardware's registers, or from the function's first parameters.
void print_position(struct buffer *out, bool is_passed);
void print_position_parameters(struct buffer *out);
// Follows that in a kernel. It ends the blocks that this part does not take, and renumbers the others.
void print_gate(struct buffer *out);
