// What `run` and `check` share: their options, and running the program beside the monitor.
#pragma once

#include "cli/command.h"
#include "monitor/monitor.h"

enum {
    COULD_NOT_RUN = 125
};

struct supervision {
    struct monitor_options monitor;
    struct outputs outputs;
    const char *keep;
    bool no_dump, has_error_status, wants_timings, is_as_sanitizer;
    double watchdog, hang_after, slice;
    int error_status;
};

// The last rows of both commands' option tables.
#define SUPERVISION_OPTIONS                                                                       \
    {"keep", required_argument, NULL, 'k'}, {"no-dump", no_argument, NULL, 'n'},                  \
        {"watchdog", required_argument, NULL, 'w'}, {"hang-after", required_argument, NULL, 'a'}, \
        {"slice", required_argument, NULL, 'l'}, {"timings", no_argument, NULL, 't'},             \
        {"error-exitcode", required_argument, NULL, 'e'}, COMMON_OPTIONS
#define SUPERVISION_USAGE                                                                             \
    "  --watchdog TIME      name the kernels that a display watchdog of this limit would stop (2s)\n" \
    "  --timings            print the time that each kernel took\n"                                   \
    "  --hang-after TIME    report a kernel that has run this long (60s); the program goes on\n"      \
    "  --keep DIR           where a failed run's capture goes (default: cuwhy-captures)\n"            \
    "  --no-dump            do without the driver's core dump: lists suspects, but no line\n"         \
    "  --error-exitcode N   exit with N if an error was found\n" COMMON_USAGE

// Takes the option that next_option() just returned. False, after a complaint, if it is wrong.
bool supervision_take_option(struct supervision *options, int option, const char *usage);

// Runs the program at argv[optind]. Returns the exit status, unless it ends this process as the program
// ended.
int run_supervised(struct supervision *options, char **argv, const char *usage);
