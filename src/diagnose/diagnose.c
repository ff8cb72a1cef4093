#include "diagnose/diagnose.h"

#include "base/memory.h"
#include "base/names.h"
#include "base/text.h"
#include "diagnose/coverage.h"
#include "diagnose/exception.h"
#include "diagnose/figures.h"
#include "diagnose/hardware.h"
#include "diagnose/history.h"
#include "diagnose/host.h"
#include "diagnose/job.h"
#include "diagnose/places.h"
#include "diagnose/progress.h"
#include "diagnose/races.h"
#include "diagnose/refused.h"
#include "diagnose/violations.h"

#include <string.h>

static void name_process(const struct capture *capture, json_t *finding) {
    const struct process_record *process = PROCESS(capture);
    if (*capture_text(capture, process->host))
        fact_text(finding, "host", "%s", capture_text(capture, process->host));
    if (process->pid)
        fact_number(finding, "pid", process->pid);
    if (process->pid && process->rank >= 0)
        fact_number(finding, "rank", process->rank);
}

static void finish_findings(struct capture *capture, struct findings *findings, size_t first) {
    for (size_t i = first; i < json_array_size(findings->list); i++)
        name_process(capture, json_array_get(findings->list, i));
    add_figures(capture, findings, first);
    rank_place(capture); // for its line of source, which a stored capture must hold
}

void diagnose_host(struct capture *capture, struct findings *findings) {
    size_t first = json_array_size(findings->list);
    if (capture->host_allocation.count)
        diagnose_host_allocation(capture, findings);
    else if (capture->host_crash.count)
        diagnose_host_crash(capture, findings);
    else if (capture->host_kill.count)
        diagnose_host_kill(capture, findings);
    else if (ROW(capture, host_memory, 0)->word_size == 4)
        diagnose_narrow_program(capture, findings);
    finish_findings(capture, findings, first);
}

void diagnose(struct capture *capture, const struct gpu_fault *fault, struct findings *findings) {
    diagnose_host(capture, findings);
    size_t first = json_array_size(findings->list);
    if (fault && fault->damage)
        findings_note(findings, "%s", fault->damage);
    if (fault && fault->kind == FAULT_NONE)
        fault = NULL;
    diagnose_xids(capture, findings);
    // What was refused before a fault may have led to it, so it goes first; but the fault tells whether it
    // did.
    CLEANUP(findings_deinit) struct findings later;
    findings_init(&later);
    bool has_timed_out =
        !fault && PROCESS(capture)->fatal_error == ERROR_LAUNCH_TIMEOUT && diagnose_timeout(capture, &later);
    if (!has_timed_out && (fault || PROCESS(capture)->fatal_error))
        diagnose_exception(capture, fault, &later);
    json_t *exception = json_array_get(later.list, 0);
    size_t position = json_array_size(findings->list);
    position += diagnose_refusals(capture, exception, findings);
    if (exception)
        json_array_insert(findings->list, position, exception);
    diagnose_health(capture, findings);
    finish_findings(capture, findings, first);
}

void diagnose_overruns(struct capture *capture, struct findings *findings) {
    size_t first = json_array_size(findings->list);
    diagnose_hangs(capture, findings);
    if (ROW(capture, watch, 0)->has_ended)
        diagnose_timings(capture, findings);
    finish_findings(capture, findings, first);
}

void diagnose_checks(struct capture *capture, struct findings *findings) {
    if (!capture->check.count)
        return;
    size_t first = json_array_size(findings->list);
    diagnose_violations(capture, findings);
    diagnose_races(capture, findings);
    diagnose_leaks(capture, findings);
    coverage_add_capture(findings->coverage, capture);
    finish_findings(capture, findings, first);
}

char *describe_last_launch(struct capture *capture) {
    CLEANUP(history_deinit) struct history history;
    history_init(&history, capture);
    const struct execution *last = history.count ? &history.items[history.count - 1] : NULL;
    uint64_t count = PROCESS(capture)->launch_count;
    if (!last || last->call->sequence != count || !*last->name)
        return xasprintf("It made %s launch%s.", grouped(count).text, count == 1 ? "" : "es");
    AUTO_FREE char *name = name_bare(last->name);
    return xasprintf("It made %s launch%s, the last of kernel %s%s, which %s.", grouped(count).text,
                     count == 1 ? "" : "es", name,
                     place_phrase(site_place(capture, last->launch->site, last->name)).text,
                     last->is_finished ? "finished" : "was not seen to finish");
}

void diagnose_ending(struct capture *capture, struct findings *findings) {
    const struct process_record *process = PROCESS(capture);
    AUTO_FREE char *ending =
        process->ending == ENDING_EXIT ? xasprintf("exited with status %u", process->status)
        : process->ending == ENDING_SIGNAL
            ? xasprintf("was ended by signal %u (%s)", process->status, strsignal((int)process->status))
        : process->ending == ENDING_NOT_YET ? xstrdup("was still running")
                                            : xstrdup("ended without exit(), so perhaps by a signal");
    AUTO_FREE char *launches = describe_last_launch(capture);
    findings_note(
        findings, "%s (process %u) %s, and no GPU fault was recorded. %s%s",
        base_name(capture_text(capture, process->program)), process->pid, ending, launches,
        process->dump_state == DUMP_USERS_OWN
            ? " It has core dump settings of its own: if it wrote a dump, give that to `cuwhy explain`."
            : "");
}
