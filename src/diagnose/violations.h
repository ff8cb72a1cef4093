// The findings of `check`.
#pragma once

#include "capture/capture.h"
#include "diagnose/places.h"
#include "findings/finding.h"

// Unrolling and inlining make several instructions of one access in the source.
struct violation_group {
    const struct violation_record *first;
    const struct violation_record *reading; // `first`, unless its value was used by way of shared memory
    struct place place;
    uint64_t count;
    bool is_count_stopped, may_be_echo;
};

// The innermost line in the user's own code, else the kernel's own.
struct place violation_place(const struct capture *capture, const struct violation_record *violation);

void explain_launch_of(struct capture *capture, const struct violation_record *violation, const char *symbol,
                       json_t *finding);
void advise_line_information(json_t *finding);

void diagnose_violations(struct capture *capture, struct findings *findings);
void diagnose_leaks(struct capture *capture, struct findings *findings);

// violation_objects.c: the object that an access was held against.
// "past-end" and the like, or NULL.
const char *violation_cause(const struct violation_record *violation);
// "its buffer", "a shared array".
const char *violation_object_name(const struct violation_record *violation);
void explain_violated_object(struct capture *capture, const struct violation_record *violation,
                             json_t *finding);
void advise_on_violation(const struct violation_record *violation, json_t *finding);
// Whether it is out of bounds by more than a slip in an index would explain.
bool is_wild(const struct violation_record *violation);

// unwritten.c
// A copy of unwritten values to shared memory, which is no finding by itself.
bool is_only_staged(const struct violation_record *violation);
// The one such copy that explains a read of shared memory, else the read itself.
const struct violation_record *unwritten_source(const struct capture *capture,
                                                const struct violation_record *reading);
json_t *add_unwritten(struct findings *findings, const struct violation_group *group, const char *kernel);
void explain_unwritten(struct capture *capture, const struct violation_group *group, json_t *finding);

// unwritten_gaps.c
void add_unwritten_gaps(json_t *sentences, const struct capture *capture, bool has_unseen_pool);
