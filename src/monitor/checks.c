#include "monitor/checks.h"

#include "base/memory.h"
#include "base/text.h"
#include "diagnose/coverage.h"
#include "diagnose/diagnose.h"
#include "diagnose/races.h"
#include "findings/read.h"
#include "monitor/keep.h"
#include "monitor/suppressions.h"
#include "report/report.h"

#include <utlist.h>

static bool was_printed(const struct findings *earlier, const json_t *finding) {
    static const char *const keys[] = {"summary", "symbol", "path", "line", "thread", "block", "address"};
    size_t index;
    json_t *old;
    json_array_foreach (earlier->list, index, old) {
        size_t same = 0;
        for (; same < COUNT_OF(keys); same++) {
            const json_t *one = json_object_get(old, keys[same]),
                         *other = json_object_get(finding, keys[same]);
            if (one != other && !json_equal(one, other))
                break;
        }
        if (same == COUNT_OF(keys))
            return true;
    }
    return false;
}

static void suppress(struct findings *findings, const json_t *rules) {
    size_t before = json_array_size(findings->list);
    for (size_t i = before; i--;)
        if (is_suppressed(rules, json_array_get(findings->list, i)))
            json_array_remove(findings->list, i);
    if (json_array_size(findings->list) < before)
        fact_number(findings->coverage, "suppressed", (int64_t)(before - json_array_size(findings->list)));
}

static void examine(struct evidence *evidence, const struct check_options *options, const char *folder) {
    CLEANUP(capture_deinit) struct capture capture;
    CLEANUP(file_lookups_deinit) struct file_lookups lookups;
    evidence_capture(evidence, &capture, &lookups);
    // Its destructors may be yet to run, so nothing is a leak.
    if (evidence->is_alive && capture.process.count)
        capture.process.rows->ending = ENDING_UNKNOWN;
    struct findings latest;
    findings_init(&latest);
    diagnose_checks(&capture, &latest);
    suppress(&latest, options->suppressions);

    CLEANUP(findings_deinit) struct findings news;
    findings_init(&news);
    size_t index;
    json_t *finding;
    json_array_foreach (latest.list, index, finding)
        if (!was_printed(&evidence->violations, finding))
            json_array_append(news.list, finding);
    if (json_array_size(latest.list) && !evidence_has_fault_capture(evidence) &&
        (evidence->capture_path || json_array_size(news.list)))
        keep_and_note(&capture, folder, &evidence->capture_path, &news);
    report_text(&news, stderr);
    name_capture(evidence->capture_path, &latest);
    findings_deinit(&evidence->violations);
    evidence->violations = latest;
}

static void add(struct findings *to, const struct findings *from) {
    json_array_extend(to->list, from->list);
    coverage_merge(to->coverage, from->coverage);
}

void checks_report(struct session *session, struct client *client) {
    if (!session->options->check)
        return;
    TELLING(telling, session, client);
    examine(&client->evidence, session->options->check, telling.folder);
    if (!client->evidence.is_alive)
        add(&session->violations, &client->evidence.violations);
}

// NULL if something was checked.
static const char *why_nothing_was_checked(const struct session *session, const json_t *coverage) {
    if (session->unrecorded)
        return "a CUDA process was not checked: there was no room for its recording (see `ulimit -f`, and "
               "free memory).";
    if (!session->recorded)
        return "nothing was checked: cuwhy saw no process start the CUDA driver. If that happens in a "
               "container, "
               "on another host, or under a script that replaces LD_PRELOAD, put `cuwhy check --` inside, "
               "next "
               "to the program. If no GPU work is expected, give --allow-no-cuda.";
    if (number_of(coverage, "exact") + number_of(coverage, "partial") + number_of(coverage, "coarse"))
        return NULL;
    return number_of(coverage, "skipped")
               ? "nothing was checked: no kernel that ran matches --kernel."
               : "nothing was checked: no kernel ran. If none is expected to, give --allow-no-cuda.";
}

struct verdict checks_gather(const struct session *session, struct findings *all) {
    const struct check_options *options = session->options->check;
    if (!options)
        return (struct verdict){true};
    add(all, &session->violations);
    const struct client *client;
    DL_FOREACH (session->clients, client)
        if (client->is_recorded)
            add(all, &client->evidence.violations);
    const char *failure = why_nothing_was_checked(session, all->coverage);
    bool is_excused = options->allows_no_cuda && !session->unrecorded && !number_of(all->coverage, "skipped");
    coverage_describe(all);
    if (failure && is_excused)
        findings_note(all, "no kernel ran, so nothing was checked.");
    else if (failure)
        findings_note(all, "%s", failure);
    bool is_inexact = number_of(all->coverage, "partial") || number_of(all->coverage, "coarse") ||
                      race_coverage_has_gaps(all->coverage) ||
                      json_array_size(json_object_get(all->coverage, "gaps"));
    if (options->requires_exact && is_inexact)
        findings_note(all, "error: --require-exact was given, and not all was checked exactly.");
    return (struct verdict){!failure || is_excused, (options->requires_exact && is_inexact) ||
                                                        coverage_has_lost_violations(all->coverage)};
}

static bool has_other_errors(const struct session *session) {
    const struct client *client;
    DL_FOREACH (session->clients, client)
        if (client->is_recorded && findings_error_count(&client->evidence.findings))
            return true;
    return findings_error_count(&session->findings) || findings_error_count(&session->host.findings);
}

static void advise_when_clean(const struct check_options *options, struct findings *all) {
    static const char *const found[2][2] = {{"", " or race"},
                                            {" or uninitialised read", ", uninitialised read or race"}};
    bool has_races = race_coverage_has_any(all->coverage), has_more = !options->wants_init || !has_races;
    const char *races = options->wants_races ? "races, " : "races (`cuwhy check --races`), ";
    findings_note(
        all,
        "no %sbad access%s was found. If the results are still wrong, look for what this did not "
        "check: %s%s%sa faulty card (`cuwhy memtest`).",
        number_of(all->coverage, "suppressed") ? "other " : "", found[options->wants_init][has_races],
        options->wants_init ? "" : "reads of memory that was never written (`cuwhy check --init`), ",
        has_races ? "" : races, has_more ? "and " : "");
}

void checks_end(struct session *session) {
    if (!session->options->check)
        return;
    struct client *client;
    DL_FOREACH (session->clients, client)
        if (client->is_recorded)
            checks_report(session, client);
    CLEANUP(findings_deinit) struct findings all;
    findings_init(&all);
    checks_gather(session, &all);
    if (!json_array_size(all.list) && !has_other_errors(session) &&
        !coverage_has_lost_violations(all.coverage) && !why_nothing_was_checked(session, all.coverage))
        advise_when_clean(session->options->check, &all);
    if (session->options->check->doubtful_word && !session->recorded)
        findings_note(
            &all,
            "\"%s\" is no command of cuwhy, so it was run as a program; `cuwhy --help` lists the commands.",
            session->options->check->doubtful_word);
    json_array_clear(all.list);
    report_text(&all, stderr);
}
