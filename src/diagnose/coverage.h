// How much `check` could check: the `coverage` of its reports, which docs/check.md describes.
#pragma once

#include "capture/capture.h"
#include "findings/finding.h"

void coverage_add_capture(json_t *coverage, const struct capture *capture);
// A kernel that is in both counts once, at its worse level.
void coverage_merge(json_t *to, const json_t *from);

// Whether there were bad accesses that no finding tells of.
bool coverage_has_lost_violations(const json_t *coverage);

// Puts the coverage into words, as notes.
void coverage_describe(struct findings *findings);
// Notes the kernels whose `key` has the value, by their reasons.
void coverage_describe_some(struct findings *findings, const char *key, const char *value,
                            const char *reason_key, const char *how);
