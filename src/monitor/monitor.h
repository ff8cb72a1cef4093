// The monitor is the process that the agents talk to. It diagnoses and reports at the fault. It has a session
// of its own, so that it outlives a SIGKILL sent to the program's group, and a crash in it harms nobody.
#pragma once

#include "base/error.h"
#include "findings/finding.h"

#include <sys/types.h>

struct check_options;

struct monitor_options {
    // The malloc'ed name of the folder for a process's capture.
    char *(*capture_folder)(const struct monitor_options *options, pid_t pid);
    // Writes the report's files, at each fault and at the end. `pid` is the program's.
    bool (*write_files)(const struct monitor_options *options, const struct findings *findings, pid_t pid,
                        bool is_final);
    bool writes_to_descriptor;         // a file has a name like /dev/fd/3
    const struct check_options *check; // NULL under `run`
};

struct monitor {
    int channel;
    pid_t pid;
    char address[48], incidents[56];
};

bool monitor_start(struct monitor *monitor, const struct monitor_options *options, struct error *error);

// Tells it the program's process.
void monitor_begin(const struct monitor *monitor, pid_t program);

// Tells it that SIGINT or SIGTERM has come.
void monitor_interrupt(const struct monitor *monitor, int number);

struct verdict {
    bool is_complete; // false if the monitor died, or could not write a file, or `check` checked nothing
    bool has_errors;
    bool monitor_stays; // for a process that the program left behind
};

// Tells it the program's wait status, and waits for the rest of the report.
struct verdict monitor_finish(const struct monitor *monitor, int status);
