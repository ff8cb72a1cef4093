// The device function that judges and reports accesses one by one, once a guard has failed.
//
// It hardly ever runs, but its registers add to those of every kernel. So it is told of a group in local
// memory, finds each site's constants in a table, and holds only a few values at a time.
#include "abi/check.h"
#include "ptx/checks.h"

// From `launch` to `block`, it is the report itself.
struct docket {
    uint64_t reports, launch;
    int64_t address;
    struct check_bounds bounds;
    uint32_t thread[3], block[3];
    uint32_t masks[2];
    uint32_t length; // if not 0, it replaces `to`
};

// Counting in device memory keeps a flood of bad accesses off the bus.
struct entry {
    int32_t step; // from the address of the group's previous site
    uint8_t alignment_mask, from, to, bit_and_flags;
    uint32_t next; // the group's next site, or 0
    uint32_t count;
};

enum {
    ENTRY_RELATIVE = 128
};

#define SAME_PLACE(field) (offsetof(struct docket, field) == offsetof(struct check_report, field))
_Static_assert(SAME_PLACE(launch) && SAME_PLACE(address) && SAME_PLACE(bounds) && SAME_PLACE(thread) &&
                   SAME_PLACE(block) && sizeof(struct check_report) == 64 && sizeof(struct docket) == 80 &&
                   sizeof(struct entry) == 16,
               "the offsets in the PTX below");

// clang-format off
#define PTX(...) #__VA_ARGS__ "\n"
#define ENTRY PTX(mov.u64 %%at, __cuwhy_sites; sub.s32 %%x, %%site, %1$u; mad.wide.u32 %%at, %%x, 16, %%at;)

static const char judge[] =
    PTX(.func __cuwhy_judge(.param .b32 docket, .param .b32 site) {)
    PTX(.reg .pred %%p, %%bad; .reg .b32 %%docket, %%site, %%x, %%y; .reg .b64 %%at, %%a, %%b;)
    PTX(ld.param.b32 %%docket, [docket]; ld.param.b32 %%site, [site];)
    PTX(ld.local.b64 %%a, [%%docket]; setp.eq.b64 %%p, %%a, 0; @%%p bra $done;)
    PTX($next: .pragma "nounroll";)
    ENTRY
    PTX(ld.global.s32 %%b, [%%at]; ld.local.b64 %%a, [%%docket+16]; add.s64 %%a, %%a, %%b; st.local.b64 [%%docket+16], %%a;)
    PTX(ld.global.u8 %%x, [%%at+4]; cvt.u32.u64 %%y, %%a; and.b32 %%x, %%x, %%y; setp.ne.b32 %%p, %%x, 0; @%%p bra $bad;)
    PTX(ld.global.u8 %%b, [%%at+5]; ld.local.b64 %%a, [%%docket+16]; add.s64 %%a, %%a, %%b;)
    PTX(ld.local.b64 %%b, [%%docket+24]; setp.lt.s64 %%p, %%a, %%b; @%%p bra $bad;)
    PTX(ld.local.u32 %%x, [%%docket+72]; setp.eq.b32 %%p, %%x, 0; @%%p ld.global.u8 %%x, [%%at+6];)
    PTX(ld.local.b64 %%b, [%%docket+32]; cvt.u64.u32 %%a, %%x; sub.s64 %%b, %%b, %%a;)
    PTX(ld.local.b64 %%a, [%%docket+16]; setp.le.s64 %%p, %%a, %%b; @%%p bra $judged;)
    PTX($bad:)
    PTX(ld.global.u8 %%x, [%%at+7]; and.b32 %%x, %%x, 63; mov.b64 %%b, 1; shl.b64 %%b, %%b, %%x;)
    PTX(ld.local.b64 %%a, [%%docket+64]; or.b64 %%a, %%a, %%b; st.local.b64 [%%docket+64], %%a;)
    PTX(ld.volatile.global.u32 %%x, [%%at+12]; setp.ge.u32 %%p, %%x, %2$d; @%%p bra $judged;)
    PTX(atom.global.add.u32 %%x, [%%at+12], 1; setp.ge.u32 %%p, %%x, %2$d; @%%p bra $judged;)
    PTX(ld.local.b64 %%a, [%%docket]; mad.wide.u32 %%a, %%site, 64, %%a; red.global.add.u32 [%%a+4], 1;)
    PTX(setp.ne.b32 %%p, %%x, 0; @%%p bra $judged;)
    PTX(mov.u32 %%x, %%tid.x; mov.u32 %%y, %%tid.y; st.local.v2.b32 [%%docket+40], {%%x, %%y};)
    PTX(mov.u32 %%x, %%tid.z; mov.u32 %%y, %%ctaid.x; st.local.v2.b32 [%%docket+48], {%%x, %%y};)
    PTX(mov.u32 %%x, %%ctaid.y; mov.u32 %%y, %%ctaid.z; st.local.v2.b32 [%%docket+56], {%%x, %%y};)
    PTX(ld.global.u8 %%x, [%%at+7]; setp.ge.u32 %%bad, %%x, 128; mov.b32 %%y, 8;)
    PTX($copy: .pragma "nounroll";)
    PTX(add.s32 %%x, %%docket, %%y; ld.local.b64 %%a, [%%x];)
    PTX(sub.s32 %%x, %%y, 16; setp.lt.and.u32 %%p, %%x, 24, %%bad; @%%p ld.local.b64 %%b, [%%docket+24]; @%%p sub.s64 %%a, %%a, %%b;)
    PTX(ld.local.b64 %%b, [%%docket]; mad.lo.s32 %%x, %%site, 64, %%y; mad.wide.u32 %%b, %%x, 1, %%b; st.volatile.global.b64 [%%b], %%a;)
    PTX(add.s32 %%y, %%y, 8; setp.lt.u32 %%p, %%y, 64; @%%p bra $copy;)
    PTX(membar.sys; ld.local.b64 %%b, [%%docket]; mad.wide.u32 %%a, %%site, 64, %%b; st.volatile.global.b32 [%%a], 1;)
    PTX(membar.sys; st.volatile.global.b32 [%%b], 1; membar.sys;)
    PTX($judged:)
    ENTRY
    PTX(ld.global.u32 %%site, [%%at+8]; setp.ne.b32 %%p, %%site, 0; @%%p bra $next;)
    PTX($done: ret; });
// clang-format on

void list_sites(struct body *body, struct buffer *entries, size_t count) {
    EACH_STATEMENT (statement, body)
        for (const struct access *access = statement->accesses; access; access = access->next) {
            const struct origin *origin = access->origin;
            bool is_relative = origin->kind == ORIGIN_OBJECT && is_windowed(origin->variable->space);
            struct entry entry = {(int32_t)access->step,
                                  access->size - 1,
                                  access->from,
                                  access->to,
                                  access->bit | (is_relative ? ENTRY_RELATIVE : 0),
                                  access->next_in_group ? access->next_in_group->site : 0};
            append(entries, &entry, sizeof entry);
        }
    while (entries->length < count * sizeof(struct entry))
        append(entries, &(struct entry){0}, sizeof(struct entry));
}

void print_judge(struct buffer *out, const struct buffer *entries, uint32_t first_site) {
    const uint32_t *words = (const uint32_t *)entries->data;
    if (!entries->length)
        return;
    print(out, ".global .align 16 .u32 __cuwhy_sites[%zu] = {", entries->length / 4);
    for (size_t i = 0; i < entries->length / 4; i += 4)
        print(out, "%s\n%u, %u, %u, 0", i ? "," : "", words[i], words[i + 1], words[i + 2]);
    print(out, "};\n");
    print(out, judge, first_site, CHECK_COUNT_LIMIT);
}

void print_docket(struct buffer *out) {
    print(out, "\t.local .align 8 .b8 __cuwhy_docket[%zu];\n", sizeof(struct docket));
}

#define ENTER(out, bits, field, value) \
    print(out, "\tst.local.b" #bits " [__cuwhy_docket+%zu], %s;\n", offsetof(struct docket, field), value)

void judge_segment(struct body *body, struct buffer *out, const struct segment *segment,
                   const char *masks[2]) {
    body->has_docket = true;
    ENTER(out, 64, reports, load_launch_field(body, out, offsetof(struct check_launch, reports)));
    ENTER(out, 64, launch, load_launch_field(body, out, offsetof(struct check_launch, id)));
    ENTER(out, 64, masks, "0");
    for (const struct group *group = segment->groups; group < segment->groups + segment->group_count;
         group++) {
        const struct access *leader = group->leader;
        struct view view = view_of(body, out, leader, early_values(body, out, segment, leader), leader->at);
        ENTER(out, 64, address, calculate(body, out, 64, "add.s64", "%s, %ld", view.address, view.offset));
        ENTER(out, 64, bounds.begin, view.begin);
        ENTER(out, 64, bounds.end, view.end);
        ENTER(out, 32, length, early_value(body, out, segment, leader->length) ?: "0");
        const char *docket = calculate(body, out, 32, "mov.u32", "__cuwhy_docket");
        const char *active = early_value(body, out, segment, leader->active);
        print(out, "\t%s%s call __cuwhy_judge, (%s, %u);\n", active ? "@" : "", active ?: "", docket,
              leader->site);
    }
    for (int i = 0; i < 2; i++)
        masks[i] = calculate(body, out, 32, "ld.local.b32", "[__cuwhy_docket+%zu]",
                             offsetof(struct docket, masks[i]));
}
