// The two device functions that a replay calls. Like the judge, they hardly ever run, so they are written for
// few registers: they are told of a chunk in local memory, and find its items in a table.
//
// A word that holds the poison may have been stored so. Each such store marks the word in a small table.
// Marks are never taken back, and words share them, so the table can only err towards silence.
#include "abi/check.h"
#include "ptx/unwritten.h"

// A mark has a byte for each of: the poison was stored here; by a thread that had read none; and as a sign
// that the value comes from unwritten memory.
enum {
    MARKS = 1 << 14,
    WARPS = 1 << 12
};

#define AT(field) offsetof(struct inspection, field)
_Static_assert(AT(kept) == 16 && AT(active) == 32 && AT(found) == 36 && AT(in_runs) == 40 &&
                   AT(carried) == 44 && AT(sinks) == 48 && AT(certain) == 72 && AT(in_shared) == 76 &&
                   AT(bases) == 80 && AT(starts) == 112 && sizeof(struct item) == 16 && MARKS == 16384 &&
                   WARPS == 4096 && POISON_RUN == 32 && READER_IS_CERTAIN == 0x4000000 &&
                   READER_IS_WHOLE == 0x8000000 && READER_IN_SHARED == 0x10000000 &&
                   READER_IS_CARRIED == 0x20000000 && sizeof(struct check_report) == 64,
               "the numbers in the PTX below");

// clang-format off
#define PTX(...) #__VA_ARGS__ "\n"
#define OPEN(name, more) ".func " #name "(.param .b32 docket, .param .b32 first, .param .b32 mask, .param .b64 reports" more ") {\n" \
    PTX(.reg .pred %%p, %%q, %%shared; .reg .b32 %%docket, %%item, %%bit, %%form, %%site, %%limit, %%x, %%y; .reg .b64 %%a, %%b, %%c;) \
    PTX(ld.param.b32 %%docket, [docket]; ld.param.b32 %%item, [first]; ld.param.b32 %%y, [mask];) \
    PTX(ld.param.b64 %%a, [reports]; st.local.b64 [%%docket], %%a; setp.eq.b64 %%p, %%a, 0;)
#define ITEM PTX(mov.u64 %%b, __cuwhy_items; mad.wide.u32 %%b, %%item, 16, %%b;)
// Leaves the item's base, size and flags in the bytes of `form`, and its generic address in `a`.
#define ADDRESS ITEM \
    PTX(ld.global.b32 %%form, [%%b+4]; ld.global.s32 %%b, [%%b]; and.b32 %%x, %%form, 255; mad.lo.s32 %%x, %%x, 8, %%docket;) \
    PTX(ld.local.b64 %%a, [%%x+80]; add.s64 %%a, %%a, %%b; and.b32 %%x, %%form, 0x20000; setp.ne.b32 %%p, %%x, 0;) \
    PTX(@%%p and.b64 %%a, %%a, 0xffffffff; @%%p cvta.shared.u64 %%a, %%a; isspacep.shared %%shared, %%a;)
#define MARK \
    PTX(mov.u64 %%b, %%gridid; cvt.u32.u64 %%y, %%b; cvt.u32.u64 %%x, %%a; shr.u32 %%x, %%x, 2; @%%shared mad.lo.s32 %%x, %%y, 0x9e3779b1, %%x;) \
    PTX(and.b32 %%x, %%x, 16383; mov.u64 %%b, __cuwhy_marks; mad.wide.u32 %%b, %%x, 4, %%b;)
#define ADD_BIT(field) "ld.local.b32 %%x, [%%docket+" #field "]; or.b32 %%x, %%x, %%bit; st.local.b32 [%%docket+" #field "], %%x;\n"
#define ADD_BIT_IF(predicate, field) "ld.local.b32 %%x, [%%docket+" #field "]; @%%" #predicate " or.b32 %%x, %%x, %%bit; st.local.b32 [%%docket+" #field "], %%x;\n"
#define HAS_BIT(predicate, field) "ld.local.b32 %%x, [%%docket+" #field "]; and.b32 %%x, %%x, %%bit; setp.ne.b32 %%" #predicate ", %%x, 0;\n"
#define FORM_HAS(predicate, bits) "and.b32 %%x, %%form, " #bits "; setp.ne.b32 %%" #predicate ", %%x, 0;\n"
// Gives an earlier reading's `bit` what its reader, in `form`, tells.
#define RECALL(bit) "mov.b32 %%bit, " #bit ";" FORM_HAS(p, 0x4000000) ADD_BIT_IF(p, 72) FORM_HAS(p, 0x10000000) ADD_BIT_IF(p, 76)
#define WARP PTX(mov.u32 %%x, %%smid; mov.u32 %%y, %%warpid; mad.lo.s32 %%x, %%x, 64, %%y; and.b32 %%x, %%x, 4095;) \
    PTX(mov.u64 %%b, __cuwhy_warps; mad.wide.u32 %%b, %%x, 16, %%b;)

// Sets the bit in `found` of each load in `mask` that is unwritten, and of each store that has left the poison.
// `site` holds the marks that excuse even a certain load: after such a store, its second is not yet set.
static const char look[] =
    OPEN(__cuwhy_look, "")
    PTX(st.local.b32 [%%docket+32], %%y; mov.b32 %%site, 0xff00;)
    PTX(st.local.b32 [%%docket+36], 0; st.local.b64 [%%docket+40], 0; st.local.b64 [%%docket+72], 0; @%%p bra $done;)
    PTX(ld.local.b32 %%form, [%%docket+28];) RECALL(0x80000000)
    PTX(setp.eq.b32 %%p, %2$d, 0; mov.b32 %%bit, 1; @%%p bra $next;)
    WARP PTX(ld.volatile.global.b32 %%form, [%%b+12];) RECALL(0x40000000)
    PTX(mov.b32 %%bit, 1;)
    PTX($next: .pragma "nounroll";)
    HAS_BIT(p, 32) PTX(@!%%p bra $looked;)
    ADDRESS
    PTX(isspacep.global %%p, %%a; or.pred %%p, %%p, %%shared; @!%%p bra $looked;)
    PTX(and.b64 %%b, %%a, -4; ld.volatile.b32 %%x, [%%b]; setp.ne.b32 %%p, %%x, %1$u; @%%p bra $looked;)
    FORM_HAS(p, 0x800) PTX(@%%p ld.volatile.b32 %%x, [%%b+4]; setp.ne.and.b32 %%p, %%x, %1$u, %%p; @%%p bra $looked;)
    PTX(and.b64 %%b, %%a, -32; mov.b32 %%y, 8;)
    PTX($word: .pragma "nounroll";)
    PTX(ld.volatile.b32 %%x, [%%b]; setp.ne.b32 %%p, %%x, %1$u; @%%p bra $measured;)
    PTX(add.s64 %%b, %%b, 4; sub.s32 %%y, %%y, 1; setp.ne.b32 %%p, %%y, 0; @%%p bra $word;)
    ADD_BIT(40)
    PTX($measured:)
    MARK PTX(ld.volatile.global.b32 %%y, [%%b];)
    FORM_HAS(p, 0x10000) PTX(@%%p bra $stored;)
    // Eight bytes of the poison are no chance, nor is a run. But a single byte in a run may have been stored.
    HAS_BIT(q, 40)
    PTX(and.b32 %%x, %%form, 0xe00; setp.ne.and.b32 %%q, %%x, 0, %%q; and.b32 %%x, %%form, 0x800; setp.ne.or.b32 %%q, %%x, 0, %%q;)
    PTX(setp.ge.and.u32 %%p, %%y, 0x10000, %%shared;) ADD_BIT_IF(p, 44)
    PTX(and.b32 %%x, %%form, 0xc00; setp.ne.and.b32 %%p, %%x, 0, %%p; or.pred %%q, %%q, %%p;)
    PTX(selp.b32 %%x, %%site, 0xffff, %%q; and.b32 %%y, %%y, %%x; setp.ne.b32 %%p, %%y, 0; @%%p bra $looked;)
    FORM_HAS(p, 0x80000) PTX(and.pred %%p, %%p, %%shared; @%%q bra $unwritten; @%%p bra $looked;)
    PTX($unwritten: or.pred %%q, %%q, %%shared;) ADD_BIT_IF(q, 72) ADD_BIT_IF(shared, 76) PTX(bra $found;)
    PTX($stored: mov.b32 %%site, 0xffff; and.b32 %%y, %%y, 255; setp.ne.b32 %%p, %%y, 0; @%%p bra $marked;)
    PTX(st.volatile.global.u8 [%%b], 1; ld.local.b64 %%b, [%%docket]; @!%%shared st.volatile.global.b32 [%%b+4], 1;)
    PTX($marked:)
    HAS_BIT(p, 40) FORM_HAS(q, 0x400) PTX(or.pred %%p, %%p, %%q; @!%%p bra $looked;)
    PTX($found:)
    ADD_BIT(36)
    PTX($looked: add.s32 %%item, %%item, 1; shl.b32 %%bit, %%bit, 1;)
    PTX(ld.local.b32 %%x, [%%docket+32]; setp.ge.u32 %%p, %%x, %%bit; @%%p bra $next;)
    PTX($done: ret; });

// Reports the readings that have reached a sink, and keeps one for the taint that outlives the chunk. `form`
// goes on to hold the reader. The kept one comes first, since it may be replaced. A store whose own bit is in a
// sink has carried taint into shared memory. `mask` has a bit for each word from `found` on that is to be zero:
// stores in each replay would double the time that the assembler takes.
static const char settle_chunk[] =
    OPEN(__cuwhy_settle, ", .param .b64 launch")
    PTX(@%%p bra $done; ld.param.b64 %%a, [launch]; st.local.b64 [%%docket+8], %%a; mov.b32 %%site, %%docket;)
    PTX($clear: .pragma "nounroll";)
    PTX(and.b32 %%x, %%y, 1; setp.ne.b32 %%p, %%x, 0; @%%p st.local.b32 [%%site+36], 0;)
    PTX(add.s32 %%site, %%site, 4; shr.u32 %%y, %%y, 1; setp.ne.b32 %%p, %%y, 0; @%%p bra $clear;)
    PTX(mov.b32 %%bit, 0x80000000; add.s32 %%item, %%item, 31;)
    PTX($next: .pragma "nounroll";)
    PTX(ld.local.v4.b32 {%%x, %%y, %%form, %%site}, [%%docket+48]; or.b32 %%y, %%x, %%y; or.b32 %%y, %%y, %%form; or.b32 %%y, %%y, %%site;)
    PTX(ld.local.v2.b32 {%%x, %%site}, [%%docket+64]; or.b32 %%y, %%x, %%y; setp.eq.b32 %%q, %%y, 0; or.b32 %%y, %%y, %%site;)
    PTX(ld.local.b32 %%x, [%%docket+36]; or.b32 %%y, %%x, %%y;)
    PTX($skip: .pragma "nounroll";)
    PTX(and.b32 %%x, %%y, %%bit; setp.ne.b32 %%p, %%x, 0; @%%p bra $chosen;)
    PTX(shr.u32 %%bit, %%bit, 1; sub.s32 %%item, %%item, 1; setp.ne.b32 %%p, %%bit, 0; @%%p bra $skip; bra $done;)
    PTX($chosen: setp.lt.u32 %%p, %%bit, 0x40000000; @%%p bra $own;)
    PTX(setp.eq.b32 %%p, %%bit, 0x40000000; @%%p bra $lane;)
    PTX(ld.local.b64 %%a, [%%docket+16]; ld.local.v2.b32 {%%site, %%form}, [%%docket+24]; bra $weigh;)
    PTX($lane:)
    WARP PTX(ld.volatile.global.v2.b64 {%%a, %%c}, [%%b]; mov.b64 {%%site, %%form}, %%c; bra $keep;)
    PTX($own:)
    ADDRESS
    FORM_HAS(p, 0x10000) PTX(@!%%p bra $loaded;)
    MARK PTX(@%%q st.volatile.global.u8 [%%b+1], 1;)
    HAS_BIT(p, 64) HAS_BIT(q, 60)
    PTX(@%%p st.volatile.b32 [%%a], %4$u; or.pred %%p, %%p, %%q; @%%p st.volatile.global.u8 [%%b+2], 1; bra $settled;)
    PTX($loaded: @!%%shared bra $placed;)
    PTX(and.b32 %%x, %%form, 255; mad.lo.s32 %%x, %%x, 4, %%docket; ld.local.u32 %%b, [%%x+112];)
    PTX(cvta.to.shared.u64 %%a, %%a; and.b64 %%a, %%a, 0xffffffff; sub.s64 %%a, %%a, %%b;)
    PTX($placed:)
    ITEM PTX(ld.global.v2.b32 {%%site, %%y}, [%%b+8]; ld.local.b32 %%x, [%%docket+32]; and.b32 %%y, %%y, %%x;)
    HAS_BIT(p, 40) FORM_HAS(q, 0x40000)
    PTX(or.pred %%p, %%p, %%q; ld.local.b32 %%x, [%%docket+36]; and.b32 %%x, %%x, %%y; setp.eq.and.b32 %%p, %%x, %%y, %%p;)
    HAS_BIT(q, 72)
    PTX(mov.u32 %%form, %%tid.z; mov.u32 %%x, %%tid.y; mad.lo.s32 %%form, %%form, 1024, %%x; mov.u32 %%x, %%tid.x; mad.lo.s32 %%form, %%form, 1024, %%x;)
    PTX(@%%q or.b32 %%form, %%form, 0x4000000; @%%p or.b32 %%form, %%form, 0x8000000; @%%shared or.b32 %%form, %%form, 0x10000000;)
    HAS_BIT(p, 44) PTX(@%%p or.b32 %%form, %%form, 0x20000000;)
    PTX($keep:)
    HAS_BIT(p, 68) PTX(@!%%p bra $weigh;)
    PTX(mov.b64 %%c, {%%site, %%form}; st.local.v2.b64 [%%docket+16], {%%a, %%c}; setp.eq.b32 %%p, %3$d, 0; @%%p bra $weigh;)
    WARP PTX(st.volatile.global.v2.b64 [%%b], {%%a, %%c}; membar.cta;)
    PTX($weigh: setp.eq.b32 %%p, %%site, 0; @%%p bra $settled;)
    HAS_BIT(p, 48) PTX(mov.b32 %%y, 1; @%%p bra $report;)
    HAS_BIT(p, 64) PTX(mov.b32 %%y, 5; @%%p bra $stage;)
    FORM_HAS(p, 0x8000000) PTX(@!%%p bra $settled;)
    HAS_BIT(p, 52) PTX(mov.b32 %%y, 2; @%%p bra $report;)
    HAS_BIT(p, 56) PTX(and.b32 %%x, %%form, 0x10000000; setp.eq.and.b32 %%p, %%x, 0, %%p; mov.b32 %%y, 3; @%%p bra $report;)
    HAS_BIT(p, 60) PTX(@!%%p bra $settled; mov.b32 %%y, 4;)
    PTX($stage: add.s32 %%site, %%site, 2; bra $count;)
    PTX($report:)
    FORM_HAS(p, 0x4000000) PTX(@!%%p add.s32 %%site, %%site, 1;)
    PTX($count: mov.u64 %%b, __cuwhy_counts; sub.s32 %%x, %%site, %1$u; mad.wide.u32 %%b, %%x, 4, %%b;)
    // Healthy kernels stage values all the time, and a count costs a trip over the bus.
    PTX(setp.ge.u32 %%p, %%y, 4; selp.b32 %%limit, 1, %2$d, %%p;)
    PTX(ld.volatile.global.u32 %%x, [%%b]; setp.ge.u32 %%p, %%x, %%limit; @%%p bra $settled;)
    PTX(atom.global.add.u32 %%x, [%%b], 1; setp.ge.u32 %%p, %%x, %%limit; @%%p bra $settled;)
    PTX(ld.local.b64 %%b, [%%docket]; mad.wide.u32 %%b, %%site, 64, %%b; red.global.add.u32 [%%b+4], 1;)
    PTX(setp.ne.b32 %%p, %%x, 0; @%%p bra $settled;)
    PTX(st.volatile.global.b64 [%%b+16], %%a; st.volatile.global.b32 [%%b+24], %%y; st.volatile.global.b32 [%%b+32], %%form;)
    PTX(ld.local.b64 %%a, [%%docket+8]; st.volatile.global.b64 [%%b+8], %%a; mov.u32 %%x, %%ctaid.x; st.volatile.global.b32 [%%b+52], %%x;)
    PTX(mov.u32 %%x, %%ctaid.y; st.volatile.global.b32 [%%b+56], %%x; mov.u32 %%x, %%ctaid.z; st.volatile.global.b32 [%%b+60], %%x;)
    PTX(membar.sys; st.volatile.global.b32 [%%b], 1; membar.sys; ld.local.b64 %%b, [%%docket]; st.volatile.global.b32 [%%b], 1; membar.sys;)
    PTX($settled: shr.u32 %%bit, %%bit, 1; sub.s32 %%item, %%item, 1; setp.ne.b32 %%p, %%bit, 0; @%%p bra $next;)
    PTX($done: ret; });
// clang-format on

void print_inspector(struct buffer *out, const struct describer *describer) {
    if (!describer->has_replays)
        return;
    const uint32_t *words = (const uint32_t *)describer->items.data;
    print(out, ".weak .global .align 4 .b8 __cuwhy_marks[%d];\n", 4 * MARKS);
    print(out, ".global .align 16 .b8 __cuwhy_warps[%zu];\n",
          (describer->shuffles_taint ? WARPS : 1) * sizeof(struct reading));
    print(out, ".global .align 4 .u32 __cuwhy_counts[%u];\n",
          next_site(describer) - describer->first_site + 1);
    print(out, ".global .align 16 .u32 __cuwhy_items[%zu] = {", describer->items.length / 4 + 1);
    for (size_t i = 0; i < describer->items.length / 4; i += 4)
        print(out, "\n%u, %u, %u, %u,", words[i], words[i + 1], words[i + 2], words[i + 3]);
    print(out, " 0};\n");
    print(out, look, POISON, describer->shuffles_taint);
    print(out, settle_chunk, describer->first_site, CHECK_COUNT_LIMIT, describer->shuffles_taint, POISON);
}
