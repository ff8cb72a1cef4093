#include "diagnose/coverage.h"
#include "diagnose/races.h"
#include "findings/read.h"

#include <string.h>

void race_coverage_add(json_t *kernel, const struct capture *capture, const struct coverage_record *record) {
    if (!ROW(capture, check, 0)->wants_races || record->level == LEVEL_SKIPPED)
        return;
    const char *reason =
        capture_text(capture, record->level == LEVEL_COARSE ? record->reason : record->race_reason);
    fact_text(kernel, "races", !record->checks_races ? "unchecked" : *reason ? "partial" : "checked");
    if (*reason)
        fact_text(kernel, "races_reason", "%s", reason);
}

void race_coverage_describe(struct findings *findings) {
    coverage_describe_some(findings, "races", "checked", "races_reason", "checked for races");
    coverage_describe_some(findings, "races", "partial", "races_reason", "checked for races in part");
    coverage_describe_some(findings, "races", "unchecked", "races_reason", "not checked for races");
}

bool race_coverage_has_gaps(const json_t *coverage) {
    size_t index;
    const json_t *kernel;
    json_array_foreach (json_object_get(coverage, "kernels"), index, kernel)
        if (*text_of(kernel, "races") && strcmp(text_of(kernel, "races"), "checked") != 0)
            return true;
    return false;
}
