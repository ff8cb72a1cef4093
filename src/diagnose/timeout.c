// The display watchdog: the kernel that it stopped, or those that it would stop.
#include "diagnose/progress.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

// A launch that takes this share of the limit is near it, and is what a split should aim for.
#define NEAR 0.5
#define USUAL_LIMIT 2.0 // seconds
// Less than this from the first launch to the last is no trend.
#define TREND 1.2

static void advise_on_watchdog(json_t *finding) {
    finding_advise(
        finding,
        "to be rid of the watchdog, compute on a GPU that drives no display. Or, on Linux, stop the "
        "display server or put `Option \"Interactive\" \"0\"` in the Device section of xorg.conf; on "
        "Windows and WSL, raise TdrDelay in the registry.");
}

bool diagnose_timeout(struct capture *capture, struct findings *findings) {
    CLEANUP(unfinished_deinit) struct inquiry inquiry;
    unfinished_init(&inquiry, capture);
    const struct history *history = &inquiry.history;
    size_t queued = 0;
    bool is_one_call = true;
    for (const struct execution *item = history->items; item < history->items + history->count; item++) {
        enum stage stage = item->is_finished ? STAGE_ENDED : launch_stage(capture, item->call);
        if (stage == STAGE_UNKNOWN && !item->call->result)
            return false;
        queued += stage == STAGE_QUEUED;
        // A launch that itself returned the error has not run, unless launches block.
        bool may_have_run = !item->call->result || PROCESS(capture)->has_blocking_launches;
        if ((stage == STAGE_NEXT || stage == STAGE_RUNNING) && may_have_run) {
            inquiry.suspects[inquiry.suspect_count++] = item;
            is_one_call &= item->call == inquiry.suspects[0]->call;
        }
    }
    if (!capture->marks.count)
        return false;
    settle_kernel(&inquiry);
    bool is_graph = inquiry.suspect_count && is_one_call && inquiry.suspects[0]->is_in_graph;
    json_t *finding = inquiry.finding =
        findings_add(findings, CLASS_LAUNCH_TIMEOUT, SEVERITY_ERROR, "the display watchdog stopped %s",
                     inquiry.suspect_count ? subject_phrase(inquiry.kernel, is_graph).text : "the GPU");
    fact_text(finding, "error", "cudaErrorLaunchTimeout");
    kernel_facts(finding, inquiry.kernel);
    if (inquiry.suspect_count && is_one_call)
        explain_call(&inquiry, inquiry.suspects[0]->call);
    if (!*inquiry.kernel)
        list_suspects(&inquiry);
    if (inquiry.suspect_count && queued)
        finding_explain(finding, "%s more %s queued and never started.", grouped(queued).text,
                        queued == 1 ? "kernel was" : "kernels were");
    explain_notice(&inquiry);
    if (inquiry.suspect_count && is_one_call && !is_graph) {
        const struct launch_record *call = inquiry.suspects[0]->call;
        explain_unsliced(capture, finding, why_unsliced(capture, call));
        advise_slicing(capture, finding, (double)call->grid[0] * call->grid[1] * call->grid[2], USUAL_LIMIT);
    }
    finding_advise(finding,
                   "split the work into launches of well under a second, or look for a loop that never "
                   "ends. On a GPU with no watchdog, `cuwhy run --watchdog 2s -- PROGRAM` measures how "
                   "many parts it takes.");
    advise_on_watchdog(finding);
    return true;
}

static void explain_trend(json_t *finding, const struct timing_record *timing, double limit) {
    size_t count = timing->count < RECENT_TIMES ? timing->count : RECENT_TIMES;
    if (count < 2)
        return;
    json_t *recent = json_array();
    json_object_set_new(finding, "recent_seconds", recent);
    AUTO_FREE char *list = xstrdup("");
    double oldest = timing->recent[(timing->count - count) % RECENT_TIMES], last = 0;
    bool always_grew = true;
    for (uint64_t i = timing->count - count; i < timing->count; i++) {
        double seconds = timing->recent[i % RECENT_TIMES];
        always_grew &= seconds > last;
        last = seconds;
        json_array_append_new(recent, json_real(seconds));
        list = reconcat(list, list, *list ? ", " : "", duration(seconds).text, NULL);
    }
    finding_explain(finding, "%s %zu launches took %s.", count < timing->count ? "Its last" : "Its", count,
                    list);
    if (always_grew && count > 2 && oldest > 0 && last > TREND * oldest) {
        double factor = pow(last / oldest, 1.0 / (double)(count - 1)),
               left = ceil(log(limit / last) / log(factor));
        AUTO_FREE char *outlook =
            left >= 1 ? xasprintf("At that rate, %.0f more would reach the limit.", left) : NULL;
        fact_text(finding, "trend", "growing");
        finding_explain(finding, "Each took longer than the one before, by a factor of %.2f on average. %s",
                        factor, outlook ? outlook : "A longer run would need more parts.");
    } else if (count < timing->count && (last > TREND * timing->first || timing->first > TREND * last)) {
        finding_explain(finding, "Its first took %s.", duration(timing->first).text);
    }
}

static const char *timed_symbol(const struct capture *capture, const struct timing_record *timing) {
    return capture_text(capture, ROW(capture, kernels, timing->kernel)->name);
}

static void predict(struct capture *capture, const struct timing_record *timing, double limit,
                    struct findings *findings) {
    const char *symbol = timed_symbol(capture, timing);
    // A watchdog times each kernel of a graph by itself.
    bool is_over = timing->longest > limit;
    json_t *finding = findings_add(
        findings, CLASS_LAUNCH_TIMEOUT, is_over && !timing->is_graph ? SEVERITY_ERROR : SEVERITY_WARNING,
        "%s ran for %s, %s a watchdog's limit of %s", subject_phrase(symbol, timing->is_graph).text,
        duration(timing->longest).text, is_over ? "over" : "near", duration(limit).text);
    kernel_facts(finding, symbol);
    json_object_set_new(finding, "seconds", json_real(timing->longest));
    json_object_set_new(finding, "limit_seconds", json_real(limit));
    if (timing->over_limit)
        fact_number(finding, "count", (int64_t)timing->over_limit);
    struct place place = site_place(capture, timing->longest_site, symbol);
    json_t *launch = fact_object(finding, "launch");
    place_facts(launch, place);
    fact_number(launch, timing->is_graph ? "replay" : "number", (int64_t)timing->longest_ordinal);
    if (place.line)
        place_quote(capture, finding, place);
    finding_explain(finding, "That was launch %s%s. %s of its %s timed launch%s went over the limit.",
                    grouped(timing->longest_ordinal).text, place_phrase(place).text,
                    timing->over_limit ? grouped(timing->over_limit).text : "None",
                    grouped(timing->count).text, timing->count == 1 ? "" : "es");
    explain_trend(finding, timing, limit);
    explain_unsliced(capture, finding, capture_text(capture, timing->why_long));
    double parts = fmin(fmax(2, ceil(timing->longest / (NEAR * limit) - 0.02)), 1e15);
    if (timing->is_graph) {
        finding_advise(finding, "a graph is timed as a whole, and each of its kernels may be short. Run once "
                                "without the graph to time them.");
    } else {
        fact_number(finding, "parts", (int64_t)parts);
        advise_slicing(capture, finding, (double)timing->longest_blocks, limit);
        finding_advise(finding, "split it into %.0f launches of about %s each, %s. A slower GPU needs more.",
                       parts, duration(timing->longest / parts).text,
                       (double)timing->longest_blocks >= 1000 * parts
                           ? "by giving each a part of the grid and an offset"
                           : "by giving each thread less to do: a small grid is no faster in parts");
    }
}

static int longest_first(const void *left, const void *right) {
    const struct timing_record *one = left, *other = right;
    return (one->longest < other->longest) - (one->longest > other->longest);
}

static int most_time_first(const void *left, const void *right) {
    const struct timing_record *one = left, *other = right;
    return (one->total < other->total) - (one->total > other->total);
}

static void add_timing(struct capture *capture, const struct timing_record *timing, json_t *timings) {
    json_t *row = json_pack("{sI sI sf sf}", "pid", (json_int_t)PROCESS(capture)->pid, "launches",
                            (json_int_t)timing->count, "total_seconds", timing->total, "longest_seconds",
                            (double)fmaxf(timing->longest, timing->longest_whole));
    if (!row)
        return;
    if (timing->sliced) {
        fact_number(row, "sliced_launches", (int64_t)timing->sliced);
        fact_number(row, "parts", (int64_t)timing->parts);
        json_object_set_new(row, "longest_part_seconds", json_real(timing->longest));
    }
    json_array_append_new(timings, row);
    kernel_facts(row, timed_symbol(capture, timing));
    if (timing->is_graph)
        fact_text(row, "graph", "graph%s", place_phrase(site_place(capture, timing->longest_site, "")).text);
}

void diagnose_timings(struct capture *capture, struct findings *findings) {
    const struct watch_record *watch = ROW(capture, watch, 0);
    size_t count = capture->timings.count, size = count * sizeof(struct timing_record);
    size_t before = json_array_size(findings->list);
    AUTO_FREE struct timing_record *timings = xmemdup(count ? (void *)capture->timings.rows : "", size, size);
    qsort(timings, count, sizeof *timings, longest_first);
    for (size_t i = 0; i < count && watch->watchdog > 0 && timings[i].longest >= NEAR * watch->watchdog; i++)
        predict(capture, &timings[i], watch->watchdog, findings);
    if (json_array_size(findings->list) > before)
        advise_on_watchdog(json_array_get(findings->list, before));
    qsort(timings, count, sizeof *timings, most_time_first);
    for (size_t i = 0; i < count && watch->wants_timings; i++)
        if (timings[i].count)
            add_timing(capture, &timings[i], findings->timings);
    for (size_t i = 0; i < count; i++)
        note_slices(capture, &timings[i], findings);
    if (watch->untimed && (watch->wants_timings || watch->watchdog > 0))
        findings_note(findings,
                      "%s of %s launches %s not timed: most often, the program ended before they did.",
                      grouped(watch->untimed).text, grouped(PROCESS(capture)->launch_count).text,
                      watch->untimed == 1 ? "was" : "were");
}
