// Runs the program as if cuwhy were not there: same group, terminal, streams and signal dispositions.
#pragma once

#include "base/error.h"
#include "monitor/monitor.h"

#include <signal.h>
#include <sys/types.h>

struct child {
    pid_t pid, witness;
    int witness_channel;
    bool may_be_here; // a program that is not on the PATH is looked for in the working folder
    sigset_t original_mask;
    struct sigaction original_child_action;
};

// From here on, signals wait to be passed to the program.
void child_hold_signals(struct child *child);

// On failure, `status` is what `env` would exit with. `own_arguments` is the start of this process's argv.
bool child_start(struct child *child, char **own_arguments, char **program, int *status, struct error *error);

// Passes signals on until the program ends, and returns its wait status.
int child_wait(struct child *child, const struct monitor *monitor);

// Ends this process in the way that the wait status tells of.
_Noreturn void end_like(int status);
