#include "diagnose/coverage.h"
#include "diagnose/races.h"
#include "findings/read.h"

#include <string.h>

void race_coverage_add(json_t *kernel, const struct capture *capture, const struct coverage_record *record) {
    const struct check_record *check = ROW(capture, check, 0);
    if (!check->wants_races || record->level == LEVEL_SKIPPED)
        return;
    const char *reason =
        capture_text(capture, record->level == LEVEL_COARSE ? record->reason : record->race_reason);
    bool is_checked = record->checks_races && check->has_checked_races;
    if (record->checks_races && !is_checked)
        reason = "no launch could be given the GPU memory that this needs";
    fact_text(kernel, "races", !is_checked ? "unchecked" : *reason ? "partial" : "checked");
    if (*reason)
        fact_text(kernel, "races_reason", "%s", reason);
}

void race_coverage_describe(struct findings *findings) {
    coverage_describe_some(findings, "races", "checked", "races_reason", "checked for races");
    coverage_describe_some(findings, "races", "partial", "races_reason", "checked for races in part");
    coverage_describe_some(findings, "races", "unchecked", "races_reason", "not checked for races");
}

static bool has_other_than(const json_t *coverage, const char *level) {
    size_t index;
    const json_t *kernel;
    json_array_foreach (json_object_get(coverage, "kernels"), index, kernel)
        if (*text_of(kernel, "races") && strcmp(text_of(kernel, "races"), level) != 0)
            return true;
    return false;
}

bool race_coverage_has_gaps(const json_t *coverage) {
    return has_other_than(coverage, "checked");
}

bool race_coverage_has_any(const json_t *coverage) {
    return has_other_than(coverage, "unchecked");
}
