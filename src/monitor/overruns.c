#include "monitor/overruns.h"

#include "base/file.h"
#include "base/memory.h"
#include "capture/protocol.h"
#include "diagnose/diagnose.h"
#include "findings/read.h"
#include "monitor/keep.h"
#include "report/report.h"

static json_t *get(const json_t *object, const char *key) {
    return json_object_get(object, key);
}

static bool agree(const json_t *one, const json_t *other, const char *key) {
    return get(one, key) ? json_equal(get(one, key), get(other, key)) : !get(other, key);
}

// A dump may name the kernel of what was known only as a graph.
static bool is_same_hang(const json_t *one, const json_t *other) {
    const json_t *sequence = get(get(one, "launch"), "sequence");
    return agree(one, other, "class") &&
           (agree(one, other, "symbol") || json_equal(sequence, get(get(other, "launch"), "sequence")));
}

// Of a kernel that is slow again and again, only the 1st, 2nd, 4th... time is printed.
static bool is_worth_printing(const json_t *finding) {
    int64_t count = number_of(finding, "count");
    return (count & (count - 1)) == 0;
}

static void settle_earlier(const struct capture *capture, struct findings *all, struct findings *news) {
    size_t index;
    json_t *finding;
    json_array_foreach (all->list, index, finding) {
        if (get(finding, "finished") || PROCESS(capture)->fatal_error || !hang_is_over(capture, finding))
            continue;
        fact_text(finding, "severity", "warning");
        json_object_set_new(finding, "finished", json_true());
        const char *kernel = json_string_value(get(finding, "kernel"));
        if (is_worth_printing(finding))
            findings_note(news, "%s%s did finish in the end, so it was slow and not stuck.",
                          kernel ? "kernel " : "that work on the GPU", kernel ? kernel : "");
    }
}

static void merge(struct findings *all, const struct findings *latest, bool has_ended,
                  struct findings *news) {
    size_t index, known = json_array_size(all->list);
    json_t *finding, *note;
    json_array_foreach (latest->list, index, finding) {
        size_t at = 0;
        while (at < known && !is_same_hang(json_array_get(all->list, at), finding))
            at++;
        if (at == known) {
            json_array_append(all->list, finding);
            json_array_append(news->list, finding);
            continue;
        }
        const json_t *earlier = json_array_get(all->list, at);
        bool is_repeat = get(earlier, "finished");
        bool was_printed = is_worth_printing(earlier) && !is_repeat;
        fact_number(finding, "count", number_of(earlier, "count") + is_repeat);
        if (get(finding, "waiting") || (!was_printed && (has_ended || is_worth_printing(finding))))
            json_array_append(news->list, finding);
        json_array_set(all->list, at, finding);
    }
    json_array_foreach (latest->notes, index, note) {
        json_array_append(all->notes, note);
        json_array_append(news->notes, note);
    }
    json_array_extend(all->timings, latest->timings);
    json_array_extend(news->timings, latest->timings);
}

static bool has_anything(const struct evidence *evidence) {
    const struct watch_record *watch = evidence->recording->watch;
    return watch->is_waiting || watch->wants_timings || watch->watchdog > 0 || watch->hang_after > 0 ||
           watch->slice > 0 || json_array_size(evidence->overruns.list);
}

void overruns_report(struct evidence *evidence, const char *folder) {
    struct watch_record *watch = evidence->recording->watch;
    watch->has_ended = !evidence->is_alive;
    char pipe[PIPE_PATH_SIZE];
    dump_pipe_path(watch->pipe_token, pipe);
    if (watch->pipe_token && watch->has_ended)
        unlink(pipe);
    if (!has_anything(evidence))
        return;
    CLEANUP(capture_deinit) struct capture capture;
    CLEANUP(file_lookups_deinit) struct file_lookups lookups;
    evidence_capture(evidence, &capture, &lookups);
    struct bytes dump;
    if (watch->has_ended && file_map_descriptor(evidence->dump, &dump, &(struct error){0}))
        capture_adopt_dump(&capture, dump);

    CLEANUP(findings_deinit) struct findings latest;
    CLEANUP(findings_deinit) struct findings news;
    findings_init(&latest);
    findings_init(&news);
    diagnose_overruns(&capture, &latest);
    settle_earlier(&capture, &evidence->overruns, &news);
    merge(&evidence->overruns, &latest, watch->has_ended, &news);
    if (!evidence_has_fault_capture(evidence) &&
        (findings_error_count(&news) || (json_array_size(news.list) && watch->signal)))
        keep_and_note(&capture, folder, &evidence->capture_path, &news);
    report_text(&news, stderr);
    name_capture(evidence->capture_path, &evidence->overruns);
}

bool overruns_interrupt(struct evidence *evidence, int number) {
    struct watch_record *watch = evidence->recording->watch;
    bool is_first = watch->is_waiting && !watch->signal;
    if (is_first)
        watch->signal = number;
    return is_first && !(watch->caught_signals >> number & 1);
}
