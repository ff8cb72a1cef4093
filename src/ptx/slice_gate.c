// The code at the top of a kernel that may run in parts.
#include "abi/slice.h"
#include "ptx/slices.h"

#include <string.h>

static const char *const position[] = {"ctaid", "nctaid"};

void print_position(struct buffer *out, bool is_passed) {
    print(out, "\n\t.reg .b32 %s;\n", POSITION);
    for (int i = 0; i < 6; i++) {
        const char *name = position[i / 3];
        char axis = "xyz"[i % 3];
        if (is_passed)
            print(out, "\tld.param.b32 %%cuwhy_%s_%c, [__cuwhy_position%d];\n", name, axis, i);
        else
            print(out, "\tmov.u32 %%cuwhy_%s_%c, %%%s.%c;\n", name, axis, name, axis);
    }
}

void print_position_parameters(struct buffer *out) {
    for (int i = 0; i < 6; i++)
        print(out, "%s.param .b32 __cuwhy_position%d", i ? ", " : "", i);
}

_Static_assert(offsetof(struct slice_launch, log) == 8 && offsetof(struct slice_launch, nanoseconds) == 16 &&
                   offsetof(struct slice_launch, grid) == 24 && offsetof(struct slice_launch, blocks) == 36 &&
                   offsetof(struct slice_cell, front) == 8 && sizeof(struct slice_cell) == 16 &&
                   SLICE_CLOSED == 0x80000000,
               "the gate spells these out");

// ^ stands for the prefix of a register.
static const char gate[] =
    ".reg .pred ^p, ^runs, ^is_past, ^is_first, ^is_late;\n"
    ".reg .b32 ^r, ^first, ^block, ^blocks, ^front;\n"
    ".reg .b64 ^d, ^cell, ^now, ^began;\n"
    "ld.param.u64 ^cell, [__cuwhy_launch];\n"
    "setp.eq.u64 ^p, ^cell, 0;\n"
    "@^p bra.uni $cuwhy_begin;\n"
    "ld.global.u32 ^first, [^cell+-8];\n"
    "and.b32 ^first, ^first, 0x7fffffff;\n"
    "add.u32 ^block, ^first, ^ctaid_x;\n"
    "ld.param.u32 ^blocks, [__cuwhy_launch+36];\n"
    "setp.ge.u32 ^is_past, ^block, ^blocks;\n"
    // Block 0 goes on even past the end, to hand the front to the next part.
    "setp.ne.and.u32 ^p, ^ctaid_x, 0, ^is_past;\n"
    "@^p bra.uni $cuwhy_end;\n"
    // One thread decides for the block.
    "mov.pred ^runs, 0;\n"
    "mov.u32 ^r, %tid.x;\n"
    "mov.u32 ^front, %tid.y;\n"
    "or.b32 ^r, ^r, ^front;\n"
    "mov.u32 ^front, %tid.z;\n"
    "or.b32 ^r, ^r, ^front;\n"
    "setp.ne.u32 ^p, ^r, 0;\n"
    "@^p bra $cuwhy_vote;\n"
    "ld.volatile.global.u32 ^front, [^cell+8];\n"
    "ld.volatile.global.u64 ^began, [^cell];\n"
    "setp.ge.u32 ^p, ^front, 0x80000000;\n"
    "@^p bra $cuwhy_decide;\n"
    "mov.u64 ^now, %globaltimer;\n"
    "setp.eq.u64 ^p, ^began, 0;\n"
    "@^p atom.global.cas.b64 ^began, [^cell], 0, ^now;\n"
    "setp.eq.u64 ^is_first, ^began, 0;\n"
    "sub.s64 ^began, ^now, ^began;\n"
    "ld.param.u64 ^d, [__cuwhy_launch+16];\n"
    "setp.gt.and.s64 ^is_late, ^began, ^d, !^is_first;\n"
    // A block that is in time moves the front past itself, unless it is closed: then it is the larger number.
    // One that is late closes it. Blocks start in no promised order, so one below the front runs even then.
    "add.u32 ^r, ^block, 1;\n"
    "min.u32 ^r, ^r, ^blocks;\n"
    "selp.b32 ^r, ^first, ^r, ^is_late;\n"
    "atom.global.max.u32 ^front, [^cell+8], ^r;\n"
    "@^is_late atom.global.or.b32 ^front, [^cell+8], 0x80000000;\n"
    "@^is_late or.b32 ^front, ^front, 0x80000000;\n"
    "@!^is_first bra $cuwhy_decide;\n"
    // The host may use the cells again as soon as it sees the last log.
    "membar.gl;\n"
    "ld.param.u64 ^d, [__cuwhy_launch+8];\n"
    "mov.b64 ^began, {^first, ^nctaid_x};\n"
    "st.volatile.global.v2.u64 [^d], {^now, ^began};\n"
    "membar.sys;\n"
    "$cuwhy_decide:\n"
    "xor.b32 ^front, ^front, 0x80000000;\n"
    "setp.lt.and.u32 ^runs, ^block, ^front, !^is_past;\n"
    "$cuwhy_vote:\n"
    "bar.red.or.pred ^p, 0, ^runs;\n"
    "@^p bra.uni $cuwhy_place;\n"
    "$cuwhy_end:\n"
    "ret;\n"
    "$cuwhy_place:\n"
    "ld.param.u32 ^nctaid_x, [__cuwhy_launch+24];\n"
    "ld.param.u32 ^nctaid_y, [__cuwhy_launch+28];\n"
    "ld.param.u32 ^nctaid_z, [__cuwhy_launch+32];\n"
    "rem.u32 ^ctaid_x, ^block, ^nctaid_x;\n"
    "div.u32 ^r, ^block, ^nctaid_x;\n"
    "rem.u32 ^ctaid_y, ^r, ^nctaid_y;\n"
    "div.u32 ^ctaid_z, ^r, ^nctaid_y;\n"
    "$cuwhy_begin:\n";

void print_gate(struct buffer *out) {
    const char *at = gate;
    for (const char *mark; (mark = strchr(at, '^')); at = mark + 1)
        print(out, "%.*s%%cuwhy_", (int)(mark - at), at);
    print(out, "%s", at);
}
