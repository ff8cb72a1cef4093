#include "diagnose/races.h"

#include "abi/races.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/inquiry.h"
#include "diagnose/progress.h"
#include "diagnose/violations.h"
#include "ptx/rewrite.h"

#include <inttypes.h>
#include <string.h>

// One pair of lines, whichever of them noticed.
struct group {
    const struct race_pair_record *first;
    const struct race_side *sides[2]; // the finding's own, and the other
    struct place places[2];
    uint64_t count;
    bool is_count_stopped;
};

static bool is_of_barriers(const struct race_pair_record *pair) {
    return pair->kind >= RACE_OTHER_BARRIER;
}

// The line that got a wrong value comes first, or the barrier that was skipped; else the later line.
static struct group group_of(const struct capture *capture, const struct race_pair_record *pair) {
    const struct race_side *sides = pair->sides;
    struct place places[] = {violation_place(capture, &(struct violation_record){.frame = sides[0].frame}),
                             violation_place(capture, &(struct violation_record){.frame = sides[1].frame})};
    bool reads[] = {sides[0].access == PTX_READ, sides[1].access == PTX_READ};
    int own = pair->kind == RACE_SKIPPED_BARRIER ? 1
              : reads[0] != reads[1]             ? reads[1]
                                                 : places[1].line > places[0].line;
    return (struct group){pair, {&sides[own], &sides[!own]}, {places[own], places[!own]}};
}

static bool are_alike(const struct group *one, const struct group *other) {
    return one->first->launch.kernel == other->first->launch.kernel &&
           one->first->kind == other->first->kind && same_place(one->places[0], other->places[0]) &&
           (one->first->kind == RACE_SKIPPED_BARRIER ||
            (same_place(one->places[1], other->places[1]) && one->first->space == other->first->space &&
             one->first->variable == other->first->variable &&
             one->sides[0]->access == other->sides[0]->access));
}

static bool is_warning(const struct race_pair_record *pair) {
    return pair->kind == RACE_OF_VOLATILES ||
           (pair->kind == RACE_SKIPPED_BARRIER && pair->space != PTX_SHARED);
}

// Errors first, and then by the time of the launch.
static int compare(const void *left, const void *right) {
    const struct race_pair_record *one = ((const struct group *)left)->first,
                                  *other = ((const struct group *)right)->first;
    if (is_warning(one) != is_warning(other))
        return is_warning(one) ? 1 : -1;
    if (one->launch.began != other->launch.began)
        return one->launch.began < other->launch.began ? -1 : 1;
    if (one->launch.sequence != other->launch.sequence)
        return one->launch.sequence < other->launch.sequence ? -1 : 1;
    return (one > other) - (one < other);
}

static json_t *add_finding(struct findings *findings, const struct race_pair_record *pair,
                           const char *symbol) {
    AUTO_FREE char *name = name_bare(symbol);
    bool is_one_block = memcmp(pair->sides[0].block, pair->sides[1].block, sizeof pair->sides->block) == 0;
    const char *what = is_of_barriers(pair)        ? "a barrier that only part of a block reaches"
                       : pair->space == PTX_SHARED ? "a race in shared memory"
                       : is_one_block              ? "a race between threads of a block in global memory"
                                                   : "a race between blocks in global memory";
    json_t *finding = findings_add(findings, is_of_barriers(pair) ? CLASS_BARRIER : CLASS_RACE,
                                   is_warning(pair) ? SEVERITY_WARNING : SEVERITY_ERROR, "%s%s has %s",
                                   *name ? "kernel " : "a kernel", name, what);
    kernel_facts(finding, symbol);
    return finding;
}

static void report(struct capture *capture, const struct group *group, struct findings *findings) {
    const struct race_pair_record *pair = group->first;
    const char *symbol = capture_text(capture, ROW(capture, kernels, pair->launch.kernel)->name);
    json_t *finding = add_finding(findings, pair, symbol);
    fact_number(finding, "count", (int64_t)group->count);
    gpu_fact(capture, finding, pair->launch.context);
    json_t *facts[] = {finding, fact_object(finding, "other")};
    for (int i = 0; i < 2; i++) {
        place_facts(facts[i], group->places[i]);
        fact_triple(facts[i], "thread", group->sides[i]->thread);
        fact_triple(facts[i], "block", group->sides[i]->block);
        if (group->places[i].line && (!i || !same_place(group->places[0], group->places[1])))
            place_quote(capture, finding, group->places[i]);
    }
    (is_of_barriers(pair) ? explain_barrier : explain_race)(capture, pair, group->sides, group->places,
                                                            finding);
    if (group->count > 1)
        finding_explain(finding, "So far it was seen %s%s times.", group->is_count_stopped ? "at least " : "",
                        grouped(group->count).text);
    if (*symbol)
        explain_launch_of(capture, &(struct violation_record){pair->launch}, symbol, finding);
    if (!group->places[0].line)
        advise_line_information(finding);
}

void diagnose_races(struct capture *capture, struct findings *findings) {
    AUTO_FREE struct group *groups = xcalloc(capture->races.count + 1, sizeof *groups);
    size_t count = 0;
    for (size_t row = 1; row < capture->races.count; row++) {
        const struct race_pair_record *pair = &capture->races.rows[row];
        if (!pair->count || !pair->kind || pair->kind > RACE_SKIPPED_BARRIER) // half-written, or damaged
            continue;
        groups[count] = group_of(capture, pair);
        struct group *group = groups;
        while (!are_alike(group, &groups[count]) && group < groups + count)
            group++;
        count += group == groups + count;
        group->count += pair->count;
        group->is_count_stopped |= pair->count >= RACE_COUNT_LIMIT;
    }
    qsort(groups, count, sizeof *groups, compare);
    for (size_t i = 0; i < count; i++)
        report(capture, &groups[i], findings);
}
