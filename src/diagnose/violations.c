#include "diagnose/violations.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/places.h"
#include "diagnose/progress.h"
#include "ptx/rewrite.h"

#include <inttypes.h>
#include <string.h>

enum {
    DEEPEST = 64
};

struct place violation_place(const struct capture *capture, const struct violation_record *violation) {
    struct place place = {"", "", ""};
    for (uint32_t index = violation->frame, depth = 0; index && depth < DEEPEST; depth++) {
        const struct frame_record *frame = ROW(capture, frames, index);
        place.file = capture_text(capture, frame->file);
        place.line = *place.file ? frame->line : 0;
        if (place.line && !is_foreign_source(place.file))
            break;
        index = frame->caller;
    }
    return place;
}

static const char *kernel_symbol(const struct capture *capture, const struct violation_record *violation) {
    return violation->flags & VIOLATION_ONE_OF_SEVERAL
               ? ""
               : capture_text(capture, ROW(capture, kernels, violation->launch.kernel)->name);
}

static bool belongs_to(const struct violation_group *group, const struct violation_group *other) {
    const struct violation_record *first = group->first, *violation = other->first;
    uint32_t kinds = VIOLATION_IN_GUARD | VIOLATION_MISALIGNED | VIOLATION_UNWRITTEN;
    return same_place(group->place, other->place) && group->reading->use == other->reading->use &&
           first->launch.kernel == violation->launch.kernel && first->function == violation->function &&
           first->access == violation->access && (first->flags & kinds) == (violation->flags & kinds) &&
           first->owner == violation->owner && first->variable == violation->variable &&
           violation_cause(first) == violation_cause(violation) &&
           memcmp(&first->allocation.allocated_at, &violation->allocation.allocated_at,
                  sizeof(struct site)) == 0;
}

// By the time of the launch. Within one, instructions are in the order of the code, but an unwritten value
// comes before the wild accesses that it may have caused.
static int earlier_first(const void *left, const void *right) {
    const struct violation_record *one = ((const struct violation_group *)left)->first,
                                  *other = ((const struct violation_group *)right)->first;
    if (one->launch.sequence && other->launch.sequence && one->launch.sequence != other->launch.sequence)
        return one->launch.sequence < other->launch.sequence ? -1 : 1;
    int later = ((const struct violation_group *)left)->may_be_echo -
                ((const struct violation_group *)right)->may_be_echo;
    return later ?: (one > other) - (one < other);
}

static json_t *add_finding(struct findings *findings, const struct violation_record *violation,
                           const char *name) {
    bool is_misaligned = violation->flags & VIOLATION_MISALIGNED,
         is_guard = violation->flags & VIOLATION_IN_GUARD;
    const char *cause = violation_cause(violation);
    const char *verb = is_guard || violation->access == PTX_WRITE ? "wrote"
                       : violation->access == PTX_READ            ? "read"
                                                                  : "made an atomic access";
    AUTO_FREE char *where = is_misaligned                     ? xstrdup("at a misaligned address")
                            : violation->owner == OWNER_FREED ? xstrdup("in a buffer that had been freed")
                            : violation->owner == OWNER_NULL  ? xstrdup("through a null pointer")
                            : violation->owner == OWNER_HOST  ? xstrdup("through a pointer to host memory")
                            : !cause
                                ? xstrdup("at an address that cannot be valid")
                                : xasprintf("%s of %s", *cause == 'p' ? "past the end" : "before the start",
                                            violation_object_name(violation));
    json_t *finding =
        findings_add(findings, is_misaligned ? CLASS_MISALIGNED_ADDRESS : CLASS_ILLEGAL_ADDRESS,
                     SEVERITY_ERROR, "%s%s %s %s", *name ? "kernel " : "a kernel", name, verb, where);
    if (cause)
        fact_text(finding, "cause", "%s", cause);
    return finding;
}

static void explain_thread(const struct violation_group *group, json_t *finding) {
    static const char *const accesses[] = {
        [PTX_READ] = "read", [PTX_WRITE] = "write", [PTX_ATOMIC] = "atomic"};
    static const char *const spaces[] = {[PTX_SHARED] = "shared",
                                         [PTX_LOCAL] = "local",
                                         [PTX_CONSTANT] = "constant",
                                         [PTX_PARAMETER] = "parameter"};
    const struct violation_record *violation = group->first;
    const char *access = accesses[violation->access % COUNT_OF(accesses)],
               *space = spaces[violation->space % COUNT_OF(spaces)];
    fact_text(finding, "access", "%s", access);
    if (violation->size)
        fact_number(finding, "size", violation->size);
    if (space)
        fact_text(finding, "space", "%s", space);
    bool has_address = !space && violation->owner < OWNER_DYNAMIC_SHARED &&
                       (violation->owner != OWNER_VARIABLE || violation->begin);
    if (has_address)
        fact_address(finding, "address", violation->address);
    fact_triple(finding, "thread", violation->thread);
    fact_triple(finding, "block", violation->block);
    AUTO_FREE char *size = violation->size ? xasprintf("%u-byte", violation->size) : xstrdup("Bulk");
    AUTO_FREE char *where = has_address ? xasprintf(" at 0x%" PRIx64, violation->address)
                            : space     ? xasprintf(" of %s memory", space)
                                        : xstrdup("");
    AUTO_FREE char *repeats = group->count > 1 ? xasprintf(" So far there were %s%s like it.",
                                                           group->is_count_stopped ? "at least " : "",
                                                           grouped(group->count - 1).text)
                                               : xstrdup("");
    finding_explain(finding, "%s %s%s by thread %s of block %s. It was not carried out%s.%s", size, access,
                    where, triple(violation->thread).text, triple(violation->block).text,
                    violation->access == PTX_READ ? ", and gave zero" : "", repeats);
}

static void explain_guard(const struct violation_record *violation, const char *symbol, json_t *finding) {
    fact_text(finding, "access", "write");
    fact_address(finding, "address", violation->address);
    finding_explain(
        finding,
        "The coarse check found guard bytes changed, from 0x%" PRIx64
        " on, so no line or thread is known. %s",
        violation->address,
        *symbol ? "This kernel is the only one without the exact check that was given the buffer since they "
                  "were last whole."
        : violation->launch.kernel
            ? "Several kernels without the exact check were given the buffer since they were last whole."
            : "No kernel was given the buffer as an argument since they were last whole.");
}

void explain_launch_of(struct capture *capture, const struct violation_record *violation, const char *symbol,
                       json_t *finding) {
    const struct launch_record *launch = &violation->launch;
    const char *library = capture_text(capture, ROW(capture, kernels, launch->kernel)->library);
    if (*library)
        fact_text(finding, "library", "%s", base_name(library));
    struct place place = site_place(capture, launch->site, symbol);
    json_t *facts = fact_object(finding, "launch");
    place_facts(facts, place);
    if (!launch->sequence) {
        finding_explain(finding, "It ran as part of a graph%s%s.",
                        place_is_known(place) ? ", into which it was put" : "", place_phrase(place).text);
    } else if (violation->flags & VIOLATION_IN_GUARD) {
        finding_explain(finding, "It was launch %s of this kernel%s%s, or an earlier one.",
                        grouped(launch->ordinal).text, place_is_known(place) ? ", made" : "",
                        place_phrase(place).text);
    } else {
        fact_number(facts, "number", (int64_t)launch->ordinal);
        fact_triple(facts, "grid", launch->grid);
        fact_triple(facts, "block", launch->block);
        finding_explain(finding, "It was launch %s of this kernel%s%s, with a grid of %s and blocks of %s.",
                        grouped(launch->ordinal).text, place_is_known(place) ? ", made" : "",
                        place_phrase(place).text, triple(launch->grid).text, triple(launch->block).text);
    }
}

static void explain_bad_access(struct capture *capture, const struct violation_group *group,
                               const char *symbol, json_t *finding) {
    if (group->first->flags & VIOLATION_IN_GUARD)
        explain_guard(group->first, symbol, finding);
    else
        explain_thread(group, finding);
    explain_violated_object(capture, group->first, finding);
    advise_on_violation(group->first, finding);
}

void advise_line_information(json_t *finding) {
    finding_advise(finding,
                   "to see the kernel's line, compile it with `-lineinfo` (nvfortran: `-gpu=lineinfo`; "
                   "Numba: `lineinfo=True`). It does not slow the kernel down.");
}

static void report(struct capture *capture, const struct violation_group *group, struct findings *findings) {
    const struct violation_record *violation = group->first;
    const char *symbol = kernel_symbol(capture, violation);
    AUTO_FREE char *name = name_bare(symbol);
    bool is_unwritten = violation->flags & VIOLATION_UNWRITTEN;
    json_t *finding =
        is_unwritten ? add_unwritten(findings, group, name) : add_finding(findings, violation, name);
    kernel_facts(finding, symbol);
    fact_number(finding, "count", (int64_t)group->count);
    gpu_fact(capture, finding, violation->launch.context);
    place_facts(finding, group->place);
    if (group->place.line)
        place_quote(capture, finding, group->place);
    if (is_unwritten)
        explain_unwritten(capture, group, finding);
    else
        explain_bad_access(capture, group, symbol, finding);
    if (*symbol)
        explain_launch_of(capture, violation, symbol, finding);
    if (!group->place.line && !(violation->flags & VIOLATION_IN_GUARD))
        advise_line_information(finding);
}

void diagnose_violations(struct capture *capture, struct findings *findings) {
    AUTO_FREE struct violation_group *groups = xcalloc(capture->violations.count + 1, sizeof *groups);
    size_t count = 0;
    for (size_t row = 1; row < capture->violations.count; row++) {
        const struct violation_record *reading = &capture->violations.rows[row];
        if (!reading->count || is_only_staged(reading)) // the first if it was caught half-written
            continue;
        const struct violation_record *violation = unwritten_source(capture, reading);
        struct violation_group own = {violation, reading, violation_place(capture, violation),
                                      .may_be_echo =
                                          ROW(capture, check, 0)->wants_init && is_wild(violation)};
        struct violation_group *group = groups;
        while (group < groups + count && !belongs_to(group, &own))
            group++;
        if (group == groups + count) {
            groups[count++] = own;
        } else if (violation->launch.sequence && violation->launch.sequence < group->first->launch.sequence) {
            group->first = violation;
            group->reading = reading;
        }
        group->count += reading->count;
        group->is_count_stopped |= reading->flags & VIOLATION_COUNT_STOPPED;
    }
    qsort(groups, count, sizeof *groups, earlier_first);
    for (size_t i = 0; i < count; i++)
        report(capture, &groups[i], findings);
}
