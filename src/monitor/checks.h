// The part of a session that is `cuwhy check`: violations as they come, and coverage at the end. Under `run`
// none of these does anything.
#pragma once

#include "monitor/session.h"
#include "monitor/summary.h"

struct check_options {
    char *kernel, *symbols, *excluded_symbols; // regular expressions, or NULL
    int log;                                   // a descriptor for the text, or 0
    struct summary_options summary;
    const char *doubtful_word; // the program, if it may have been meant for a command
    json_t *suppressions;
    bool wants_leaks, wants_init, wants_races, requires_exact, allows_no_cuda;
};

// Diagnoses the process again, and prints what is new. If it has ended, its results go to the session.
void checks_report(struct session *session, struct client *client);

// The program has ended: prints the coverage.
void checks_end(struct session *session);

// Adds the violations and the coverage of all the processes to an empty report.
struct verdict checks_gather(const struct session *session, struct findings *all);
