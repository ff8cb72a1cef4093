// The findings of `check --races`, and how much it could check.
#pragma once

#include "diagnose/places.h"

void diagnose_races(struct capture *capture, struct findings *findings);

// race_words.c. The finding's own side and place come first; `other` has the second's facts.
typedef void race_explainer(struct capture *capture, const struct race_pair_record *pair,
                            const struct race_side *const sides[2], const struct place places[2],
                            json_t *finding);
race_explainer explain_race, explain_barrier;

// race_coverage.c
// Adds `races`, and perhaps `races_reason`, to a kernel of the coverage.
void race_coverage_add(json_t *kernel, const struct capture *capture, const struct coverage_record *record);
void race_coverage_describe(struct findings *findings);
bool race_coverage_has_gaps(const json_t *coverage);
bool race_coverage_has_any(const json_t *coverage); // a kernel was checked, at least in part
