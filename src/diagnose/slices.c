// What `run --slice` could not cut, and when to advise it.
#include "diagnose/progress.h"

#include "base/text.h"

enum {
    MANY_BLOCKS = 256 // a small GPU holds about as many at once
};

// A part goes on until the blocks that it has begun are done, so it is always a little longer than asked.
#define TOO_LONG 2

static double slice_of(const struct capture *capture) {
    return ROW(capture, watch, 0)->slice;
}

void advise_slicing(const struct capture *capture, json_t *finding, double blocks, double limit) {
    if (slice_of(capture) <= 0 && blocks >= MANY_BLOCKS)
        finding_advise(finding,
                       "`cuwhy run --slice %.0fms -- PROGRAM` runs such a launch in parts, with no change to "
                       "the program, if the kernel has PTX and more blocks than the GPU holds at once.",
                       limit < 0.01 ? 1 : 100 * limit);
}

const char *why_unsliced(const struct capture *capture, const struct launch_record *launch) {
    const struct outcome_record *outcome = ROW(capture, outcomes, launch->sequence % CAPACITY_outcomes);
    return outcome->sequence == launch->sequence  ? capture_text(capture, outcome->reason)
           : outcome->sequence < launch->sequence ? TAKEN_FOR_SHORT
                                                  : "";
}

void explain_unsliced(const struct capture *capture, json_t *finding, const char *reason) {
    if (slice_of(capture) <= 0 || !*reason)
        return;
    fact_text(finding, "not_sliced", "%s", reason);
    finding_explain(finding, "--slice could not shorten it: %s.", reason);
}

void note_slices(struct capture *capture, const struct timing_record *timing, struct findings *findings) {
    const char *symbol = capture_text(capture, ROW(capture, kernels, timing->kernel)->name);
    const char *reason = capture_text(capture, timing->why_long);
    struct phrase subject = subject_phrase(symbol, timing->is_graph);
    if (timing->sliced && ROW(capture, watch, 0)->wants_timings)
        findings_note(findings, "%s: %s of its launches ran in %s parts in all; the longest part took %s.",
                      subject.text, grouped(timing->sliced).text, grouped(timing->parts).text,
                      duration(timing->longest).text);
    if (slice_of(capture) > 0 && timing->longest > TOO_LONG * slice_of(capture))
        findings_note(findings, "%s ran for %s in one piece%s, in spite of --slice%s%s.", subject.text,
                      duration(timing->longest).text,
                      place_phrase(site_place(capture, timing->longest_site, symbol)).text,
                      *reason ? ": " : "", reason);
}
