#include "monitor/session.h"

#include "base/memory.h"
#include "diagnose/diagnose.h"
#include "monitor/checks.h"
#include "monitor/descriptors.h"
#include "monitor/overruns.h"
#include "report/report.h"

#include <signal.h>
#include <sys/wait.h>
#include <utlist.h>

enum {
    LAUNCH_FAILED = 719,
    MOST_UNDECIDED = 8
};

void session_init(struct session *session, const struct monitor_options *options, pid_t program) {
    *session = (struct session){options, program};
    findings_init(&session->findings);
    findings_init(&session->overruns);
    findings_init(&session->violations);
}

void session_connect(struct session *session, int socket, pid_t pid) {
    struct client *client = xcalloc(1, sizeof *client);
    client->socket = socket;
    client->pid = pid;
    DL_APPEND(session->clients, client);
}

// `status` is the program's wait status at its end, and NULL at other times.
static struct verdict write_reports(const struct session *session, const int *status) {
    CLEANUP(findings_deinit) struct findings all;
    findings_init(&all);
    struct verdict checked = checks_gather(session, &all);
    bool is_hosts_fault = findings_error_count(&session->host.findings); // then it comes first
    if (is_hosts_fault)
        findings_extend(&all, &session->host.findings);
    findings_extend(&all, &session->findings);
    uint64_t launches = session->launches;
    const struct client *client;
    DL_FOREACH (session->clients, client)
        if (client->is_recorded) {
            findings_extend(&all, &client->evidence.findings);
            launches += client->evidence.recording->process->launch_count;
        }
    findings_extend(&all, &session->overruns);
    DL_FOREACH (session->clients, client)
        if (client->is_recorded)
            findings_extend(&all, &client->evidence.overruns);
    if (!is_hosts_fault)
        findings_extend(&all, &session->host.findings);
    fact_number(all.coverage, "processes", (int64_t)session->recorded);
    fact_number(all.coverage, "launches", (int64_t)launches);
    if (session->unrecorded)
        fact_number(all.coverage, "unrecorded_processes", (int64_t)session->unrecorded);
    struct verdict verdict = {
        session->options->write_files(session->options, &all, session->program, status) &&
            checked.is_complete,
        checked.has_errors || findings_error_count(&all) > 0};
    if (status && session->options->check && session->options->check->summary.descriptor)
        summary_write(&session->options->check->summary, &all, verdict, *status);
    return verdict;
}

static void write_files(const struct session *session) {
    write_reports(session, NULL);
}

struct telling session_begin_telling(const struct session *session, const struct client *client) {
    // The monitor has let go of cuwhy's standard error by then, so a process left behind gets it on its own.
    AUTO_FREE char *own_stream = xasprintf("/proc/%d/fd/2", client->pid);
    if (session->has_ended)
        redirect_standard_error(own_stream);
    return (struct telling){session->options->capture_folder(session->options, client->pid),
                            session->has_ended};
}

void session_end_telling(struct telling *telling) {
    if (telling->has_borrowed_stream)
        redirect_standard_error("/dev/null");
    free(telling->folder);
}

static void report(const struct session *session, struct client *client, bool has_failed) {
    TELLING(telling, session, client);
    evidence_report(&client->evidence, telling.folder, has_failed);
}

static void report_overruns(const struct session *session, struct client *client) {
    TELLING(telling, session, client);
    overruns_report(&client->evidence, telling.folder);
}

void session_interrupt(struct session *session, int number) {
    ranks_interrupt(session, number);
    struct client *client;
    DL_FOREACH (session->clients, client)
        if (client->is_recorded && overruns_interrupt(&client->evidence, number)) {
            report_overruns(session, client);
            write_files(session);
        }
}

uint32_t session_handle(struct session *session, struct client *client, enum message message,
                        const int descriptors[HELLO_DESCRIPTORS]) {
    struct evidence *evidence = &client->evidence;
    if (!client->is_recorded) {
        client->is_recorded =
            message == MESSAGE_HELLO && evidence_init(evidence, client->pid, descriptors[0], descriptors[1]);
        session->recorded += client->is_recorded;
        session->unrecorded +=
            message == MESSAGE_UNRECORDED || (message == MESSAGE_HELLO && !client->is_recorded);
        return message == MESSAGE_DUMPED || message == MESSAGE_FAILED ? LAUNCH_FAILED : 0;
    }
    if (message == MESSAGE_DUMPED)
        return evidence_fault(evidence) ? fault_error(evidence_fault(evidence)) : LAUNCH_FAILED;
    if (message == MESSAGE_HUNG)
        report_overruns(session, client);
    else if (message == MESSAGE_FOUND)
        checks_report(session, client);
    else
        report(session, client, false);
    write_files(session);
    return 1;
}

void session_serve_host(struct session *session) {
    if (host_watch_serve(session))
        write_files(session);
}

static void discard(struct client *client) {
    if (client && client->is_recorded)
        evidence_deinit(&client->evidence);
    free(client);
}

// The program itself, then a process that did not end well, then any.
static int likelihood(const struct session *session, const struct client *client) {
    const struct process_record *process = client->evidence.recording->process;
    return client->pid == session->program ? 2 : process->ending != ENDING_EXIT || process->status;
}

// Reports on a process that has ended, if there is anything to say.
static void conclude(struct session *session, struct client *client, bool has_failed) {
    struct evidence *evidence = &client->evidence;
    if (!evidence->is_reported && (has_failed || evidence_shows_trouble(evidence)))
        report(session, client, has_failed);
    findings_extend(&session->findings, &evidence->findings);
    json_array_clear(evidence->findings.list);
    json_array_clear(evidence->findings.notes);
}

static void retire(struct session *session, struct client *client) {
    // What the program's own refusals mean depends on how it ends, which is told later.
    if (client->pid != session->program || session->has_ended || client->evidence.is_reported)
        conclude(session, client, false);
    ranks_hold(session, client);
    if (!client->evidence.is_reported && !session->has_ended &&
        (!session->likeliest || likelihood(session, client) >= likelihood(session, session->likeliest))) {
        struct client *displaced = session->likeliest;
        session->likeliest = client;
        client = displaced;
        if (client && client->pid == session->program) // it called exec
            conclude(session, client, false);
    }
    discard(client);
}

void session_disconnect(struct session *session, struct client *client) {
    DL_DELETE(session->clients, client);
    close(client->socket);
    if (client->is_recorded) {
        client->evidence.is_alive = false;
        ranks_note_end(session, client);
        checks_report(session, client);
        report_overruns(session, client);
        findings_extend(&session->overruns, &client->evidence.overruns);
        session->has_hung |=
            client->evidence.recording->watch->signal && json_array_size(client->evidence.overruns.list);
        session->launches += client->evidence.recording->process->launch_count;
        size_t waiting;
        struct client *other;
        DL_COUNT(session->undecided, other, waiting);
        // A child that ended without exit() may have aborted, or be a healthy worker. The run's status tells.
        if (client->pid != session->program && !session->has_ended && !client->evidence.is_reported &&
            !client->evidence.recording->process->ending && evidence_shows_trouble(&client->evidence) &&
            waiting < MOST_UNDECIDED)
            DL_APPEND(session->undecided, client);
        else
            retire(session, client);
    } else {
        discard(client);
    }
}

// Ctrl-C and a closed pipe are the user's own doing.
static bool is_failure(int status) {
    return WIFSIGNALED(status) ? WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE
                               : WEXITSTATUS(status) != 0;
}

static void report_unrecorded(struct session *session) {
    findings_note(
        &session->findings, "the program failed, and was not recorded: %s",
        session->unrecorded
            ? "there was no room for the recording (see `ulimit -f`, and free memory)."
            : "cuwhy saw no process start the CUDA driver. If that happens in a container, on another host, "
              "or "
              "under a script that replaces LD_PRELOAD, put `cuwhy run --` inside, next to the program.");
    report_text(&session->findings, stderr);
}

struct verdict session_end(struct session *session, int status) {
    host_watch_end(session, status, is_failure(status));
    // A run that is killed from outside says nothing about its children.
    while (session->undecided) {
        struct client *child = session->undecided;
        DL_DELETE(session->undecided, child);
        child->evidence.recording->process->run_has_failed = WIFEXITED(status) && WEXITSTATUS(status);
        retire(session, child);
    }
    bool is_explained = findings_error_count(&session->findings) ||
                        findings_error_count(&session->violations) ||
                        findings_error_count(&session->host.findings) || session->has_hung;
    struct client *ended = session->likeliest, *running = NULL, *client;
    DL_FOREACH (session->clients, client) {
        is_explained |= client->is_recorded && client->evidence.is_reported;
        running = client->is_recorded && (!running || client->pid == session->program) ? client : running;
    }
    bool needs_report = is_failure(status) && !is_explained;
    client = running && (!ended || running->pid == session->program) ? running : ended;
    struct process_record *process = client ? client->evidence.recording->process : NULL;
    if (client && client->pid == session->program) {
        process->ending = WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_EXIT;
        process->status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    } else if (client && client == running && !process->ending) {
        process->ending = ENDING_NOT_YET;
    }
    ranks_keep(session, status, is_failure(status));
    if (client && (needs_report || client->pid == session->program))
        conclude(session, client, needs_report);
    else if (needs_report && !session->recorded && !session->options->check)
        report_unrecorded(session);
    checks_end(session);
    session->has_ended = true;
    return write_reports(session, &status);
}
