#include "diagnose/progress.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum stage launch_stage(const struct capture *capture, const struct launch_record *launch) {
    const struct position_record *position =
        ROW(capture, positions, (launch->sequence - 1) % CAPACITY_positions);
    const struct track_record *track = ROW(capture, tracks, position->track);
    if (position->sequence != launch->sequence || track->is_broken || !track->word ||
        track->word >= capture->marks.count)
        return STAGE_UNKNOWN;
    int32_t short_of_end = (int32_t)(2 * position->number - capture->marks.rows[track->word]);
    return short_of_end <= 0                                ? STAGE_ENDED
           : short_of_end == 1                              ? STAGE_RUNNING
           : short_of_end == 2 && !position->has_start_mark ? STAGE_NEXT
                                                            : STAGE_QUEUED;
}

bool track_is_running(const struct capture *capture, const struct track_record *track) {
    return track->running_word && !track->is_broken &&
           *ROW(capture, marks, track->word) == track->running_word;
}

void unfinished_init(struct inquiry *inquiry, struct capture *capture) {
    static const struct gpu_fault no_fault;
    *inquiry = (struct inquiry){capture, &no_fault, .kernel = ""};
    history_init(&inquiry->history, capture);
    objects_init(&inquiry->objects, capture);
    inquiry->suspects = xcalloc(inquiry->history.count + 1, sizeof(void *));
}

void unfinished_deinit(struct inquiry *inquiry) {
    free(inquiry->suspects);
    objects_deinit(&inquiry->objects);
    history_deinit(&inquiry->history);
}

void settle_kernel(struct inquiry *inquiry) {
    inquiry->kernel = inquiry->suspect_count ? inquiry->suspects[0]->name : "";
    for (size_t i = 0; i < inquiry->suspect_count; i++)
        if (strcmp(inquiry->suspects[i]->name, inquiry->kernel) != 0)
            inquiry->kernel = "";
}

struct phrase subject_phrase(const char *symbol, bool is_graph) {
    struct phrase phrase;
    AUTO_FREE char *name = name_bare(symbol);
    snprintf(phrase.text, sizeof phrase.text, "%s%s",
             *name      ? "kernel "
             : is_graph ? "a graph"
                        : "a kernel",
             name);
    return phrase;
}

void kernel_facts(json_t *finding, const char *symbol) {
    AUTO_FREE char *name = name_bare(symbol);
    if (*name) {
        fact_text(finding, "kernel", "%s", name);
        fact_text(finding, "symbol", "%s", symbol);
    }
}

void gpu_fact(const struct capture *capture, json_t *finding, uint32_t context) {
    if (context)
        fact_text(finding, "gpu", "%s", gpu_uuid(ROW(capture, contexts, context)->uuid).text);
}

void explain_call(struct inquiry *inquiry, const struct launch_record *call) {
    json_t *facts = fact_object(inquiry->finding, "launch");
    struct place place = site_place(inquiry->capture, call->site, inquiry->kernel);
    fact_number(facts, call->graph ? "replay" : "number", (int64_t)call->ordinal);
    if (place_is_known(place))
        place_facts(call->graph ? fact_object(facts, "graph") : facts, place);
    if (call->graph)
        finding_explain(inquiry->finding, "It was replay %s of a graph%s%s.", grouped(call->ordinal).text,
                        place_is_known(place) ? ", launched" : "", place_phrase(place).text);
    else
        finding_explain(inquiry->finding,
                        "It was launch %s of this kernel%s%s, with %s blocks of %s threads.",
                        grouped(call->ordinal).text, place_is_known(place) ? ", made" : "",
                        place_phrase(place).text, triple(call->grid).text, triple(call->block).text);
    gpu_fact(inquiry->capture, inquiry->finding, call->context);
}
