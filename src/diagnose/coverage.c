#include "diagnose/coverage.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/races.h"
#include "diagnose/violations.h"
#include "findings/read.h"

#include <string.h>

enum {
    MOST_NAMED = 6,
    MOST_REASONS = 8
};

static const char *const levels[] = {[LEVEL_EXACT] = "exact",
                                     [LEVEL_PARTIAL] = "partial",
                                     [LEVEL_COARSE] = "coarse",
                                     [LEVEL_SKIPPED] = "skipped"};

static const char lost_violations[] =
    "more instructions made bad accesses than could be kept; the first ones are reported.";

static size_t level_of(const json_t *kernel) {
    size_t level = LEVEL_EXACT;
    while (level < LEVEL_SKIPPED && strcmp(levels[level], text_of(kernel, "check")) != 0)
        level++;
    return level;
}

static json_t *list_at(json_t *object, const char *key) {
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

static void merge_sentences(json_t *to, const json_t *from, const char *key) {
    size_t index;
    json_t *sentence, *list = list_at(to, key);
    json_array_foreach (json_object_get(from, key), index, sentence) {
        size_t at = 0;
        while (at < json_array_size(list) && !json_equal(json_array_get(list, at), sentence))
            at++;
        if (at == json_array_size(list))
            json_array_append(list, sentence);
    }
}

static void merge_kernels(json_t *to, const json_t *from) {
    json_t *by_name = json_object(), *list = json_array(), *kernel;
    const json_t *both[2] = {json_object_get(to, "kernels"), json_object_get(from, "kernels")};
    size_t index;
    for (size_t i = 0; i < 2; i++)
        json_array_foreach (both[i], index, kernel) {
            AUTO_FREE char *name = xasprintf("%s %s", text_of(kernel, "symbol"), text_of(kernel, "library"));
            json_t *old = json_object_get(by_name, name);
            int64_t launches = number_of(old, "launches") + number_of(kernel, "launches");
            if (!old) {
                json_array_append_new(list, old = json_copy(kernel));
                json_object_set(by_name, name, old);
            } else if (level_of(kernel) > level_of(old)) {
                json_object_update(old, kernel);
            }
            fact_number(old, "launches", launches);
        }
    json_decref(by_name);
    int64_t counts[COUNT_OF(levels)] = {0};
    json_array_foreach (list, index, kernel)
        counts[level_of(kernel)]++;
    for (size_t level = LEVEL_EXACT; level < COUNT_OF(levels); level++)
        fact_number(to, levels[level], counts[level]);
    json_object_set_new(to, "kernels", list);
}

void coverage_merge(json_t *to, const json_t *from) {
    static const char *const sums[] = {"suppressed", "modules_compiled", "modules_cached",
                                       "compile_milliseconds"};
    merge_kernels(to, from);
    merge_sentences(to, from, "gaps");
    merge_sentences(to, from, "pools");
    if (json_array_size(json_object_get(from, "init")))
        merge_sentences(to, from, "init");
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        fact_number(to, sums[i], number_of(to, sums[i]) + number_of(from, sums[i]));
}

static void add_gaps(json_t *coverage, const struct capture *capture) {
    static const struct {
        enum check_loss loss;
        const char *sentence;
    } gaps[] = {
        {LOST_VIOLATIONS, lost_violations},
        {LOST_KERNELS,
         "some kernels are not listed: the driver gave no name, or there were too many to keep."},
        {LOST_TABLE, "in some launches, the pointers that a kernel loaded from memory had no bounds."},
        {LOST_REPORTS,
         "in some launches, pointers had no bounds: they were made with a deprecated call, or the "
         "GPU could not be given host memory to report to."},
        {LOST_PATCH, "some kernels in graphs kept the bounds that they were captured with, and have none for "
                     "pointers that they load from memory."},
        {LOST_SHADOW,
         "some launches were not checked for races: the GPU had no room for the records, or they were made "
         "with a deprecated call, into another context, or in a graph that cuwhy cannot renumber."},
        {LOST_BLOCKS, "in some launches, the blocks after the first 4,194,304 were not checked for races."},
        {LOST_BARRIERS, "some blocks were not checked for races after their first 262,143 barriers."}};
    const struct check_record *check = ROW(capture, check, 0);
    // A kernel in a graph gets its shadow by a patch.
    uint32_t losses = check->losses | (check->wants_races && check->losses & LOST_PATCH ? LOST_SHADOW : 0);
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (losses & gaps[i].loss)
            json_array_append_new(list_at(coverage, "gaps"), json_string(gaps[i].sentence));
    const char *pool = capture_text(capture, check->pool);
    AUTO_FREE char *name = printable(strstr(pool, "/cupy/") ? "CuPy" : base_name(pool));
    if (*pool && !(check->has_tensors && strstr(pool, "libc10_cuda")))
        json_array_append_new(list_at(coverage, "pools"), json_string(name));
}

void coverage_add_capture(json_t *coverage, const struct capture *capture) {
    json_t *own = json_object(), *kernels = list_at(own, "kernels");
    for (size_t row = 1; row < capture->coverage.count; row++) {
        const struct coverage_record *record = ROW(capture, coverage, row);
        const struct kernel_record *kernel = ROW(capture, kernels, row);
        if (!record->level || record->level >= COUNT_OF(levels))
            continue;
        json_t *item = json_object();
        AUTO_FREE char *name = name_bare(capture_text(capture, kernel->name));
        fact_text(item, "kernel", "%s", name);
        fact_text(item, "symbol", "%s", capture_text(capture, kernel->name));
        if (kernel->library)
            fact_text(item, "library", "%s", base_name(capture_text(capture, kernel->library)));
        fact_text(item, "check", "%s", levels[record->level]);
        if (record->level == LEVEL_PARTIAL || record->level == LEVEL_COARSE)
            fact_text(item, "reason", "%s", capture_text(capture, record->reason));
        race_coverage_add(item, capture, record);
        fact_number(item, "launches", (int64_t)(kernel->launch_count & INT64_MAX >> 16));
        json_array_append_new(kernels, item);
    }
    const struct check_record *check = ROW(capture, check, 0);
    fact_number(own, "modules_compiled", check->compiled);
    fact_number(own, "modules_cached", check->cached);
    bool is_a_time = check->compile_seconds > 0 && check->compile_seconds < 1e9;
    fact_number(own, "compile_milliseconds", is_a_time ? (int64_t)(check->compile_seconds * 1000) : 0);
    add_gaps(own, capture);
    add_unwritten_gaps(list_at(own, "init"), capture, json_object_get(own, "pools") != NULL);
    coverage_merge(coverage, own);
    json_decref(own);
}

bool coverage_has_lost_violations(const json_t *coverage) {
    size_t index;
    const json_t *gap;
    json_array_foreach (json_object_get(coverage, "gaps"), index, gap)
        if (strcmp(json_string_value(gap), lost_violations) == 0)
            return true;
    return false;
}

// "a, b and 3 more"
static char *name_some(const json_t *kernels) {
    json_t *names = json_object(), *kernel;
    char *list = xstrdup("");
    size_t index, unnamed = 0;
    json_array_foreach (kernels, index, kernel) {
        const char *name = text_of(kernel, "kernel");
        if (json_object_get(names, name))
            continue;
        if (json_object_size(names) == MOST_NAMED) {
            unnamed++;
            continue;
        }
        list = reconcat(list, list, *list ? ", " : "", name, NULL);
        json_object_set_new(names, name, json_true());
    }
    json_decref(names);
    return unnamed ? reconcat(list, list, " and ", grouped(unnamed).text, " more", NULL) : list;
}

void coverage_describe_some(struct findings *findings, const char *key, const char *value,
                            const char *reason_key, const char *how) {
    json_t *by_reason = json_object(), *kernel, *kernels;
    size_t index, told = 0;
    json_array_foreach (json_object_get(findings->coverage, "kernels"), index, kernel)
        if (strcmp(text_of(kernel, key), value) == 0)
            json_array_append(list_at(by_reason, text_of(kernel, reason_key)), kernel);
    const char *reason;
    json_object_foreach (by_reason, reason, kernels) {
        if (told++ == MOST_REASONS) {
            findings_note(findings, "more were %s for other reasons, which --json lists.", how);
            break;
        }
        size_t count = json_array_size(kernels);
        AUTO_FREE char *names = name_some(kernels);
        findings_note(findings, "%s kernel%s %s (%s)%s%s.", grouped(count).text,
                      count == 1 ? " was" : "s were", how, names,
                      !*reason     ? ""
                      : count == 1 ? ": "
                                   : ". For each, ",
                      reason);
    }
    json_decref(by_reason);
}

static void describe_level(struct findings *findings, size_t level, const char *how) {
    coverage_describe_some(findings, "check", levels[level], "reason", how);
}

void coverage_describe(struct findings *findings) {
    describe_level(findings, LEVEL_EXACT, "checked exactly");
    describe_level(findings, LEVEL_PARTIAL, "checked in part");
    describe_level(findings, LEVEL_COARSE, "checked only coarsely");
    describe_level(findings, LEVEL_SKIPPED, "left out by --kernel");
    race_coverage_describe(findings);
    if (number_of(findings->coverage, "coarse"))
        findings_note(
            findings,
            "the coarse check sees only what makes the GPU fault, and writes just past a "
            "cudaMalloc buffer or into a freed one. It misses an overrun inside a framework's "
            "pool. Code of your own gets PTX from `-arch=sm_XX` for this GPU, or from `-lineinfo`.");
    size_t index;
    json_t *value;
    json_array_foreach (json_object_get(findings->coverage, "gaps"), index, value)
        findings_note(findings, "%s", json_string_value(value));
    json_array_foreach (json_object_get(findings->coverage, "pools"), index, value)
        findings_note(findings,
                      "the arrays of %s were checked against the pool only, not each against its own size.",
                      json_string_value(value));
    json_array_foreach (json_object_get(findings->coverage, "init"), index, value)
        findings_note(findings, "%s", json_string_value(value));
    int64_t suppressed = number_of(findings->coverage, "suppressed");
    if (suppressed)
        findings_note(findings, "%s finding%s suppressed.", grouped(suppressed).text,
                      suppressed == 1 ? " was" : "s were");
}
