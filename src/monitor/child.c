#include "monitor/child.h"

#include "base/memory.h"
#include "monitor/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

// A sender that goes through a job's processes one by one reaches the witness within this time.
#define WITNESS_PATIENCE (&(struct timespec){.tv_nsec = 30000000})

#define TERMINAL_CHECK (&(struct timespec){.tv_nsec = 100000000})

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

void child_hold_signals(struct child *child) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &child->original_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->original_child_action);
}

// A signal sent to the whole group has reached the program already, and one sent to cuwhy alone has not. They
// look the same, so a witness sits in the group and is asked whether it got the signal too. It takes the
// program's command line, so that `pkill -f` matches it just when it matches the program.
static _Noreturn void be_witness(int channel, char **own_arguments, char **program) {
    prctl(PR_SET_NAME, "signal-witness");
    release_inherited_descriptors();
    memset(own_arguments[0], 0, program[0] - own_arguments[0]);
    for (int number; read(channel, &number, sizeof number) == sizeof number;) {
        sigset_t set = only(number);
        bool was_seen = TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, WITNESS_PATIENCE)) == number;
        (void)!write(channel, &was_seen, sizeof was_seen);
    }
    _exit(0);
}

static void start_witness(struct child *child, char **own_arguments, char **program) {
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    child->witness = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child->witness == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(0);
        close(ends[0]);
        be_witness(ends[1], own_arguments, program);
    }
    close(ends[1]);
    child->witness_channel = ends[0];
}

static void end_witness(const struct child *child) {
    close(child->witness_channel);
    if (child->witness > 0 && kill(child->witness, SIGKILL) == 0)
        waitpid(child->witness, NULL, 0);
}

bool child_start(struct child *child, char **own_arguments, char **program, int *status,
                 struct error *error) {
    *status = 125;
    start_witness(child, own_arguments, program);
    int ends[2], cause = 0;
    pid_t parent = getpid();
    if (pipe2(ends, O_CLOEXEC) != 0 || (child->pid = fork()) < 0)
        return fail(error, "cannot start a process: %m");
    if (child->pid == 0) {
        // SIGKILL cannot be passed on, so the kernel is asked to.
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            raise(SIGKILL);
        sigaction(SIGCHLD, &child->original_child_action, NULL);
        sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
        execvp(program[0], program);
        if (errno == ENOENT && child->may_be_here)
            execv(program[0], program);
        (void)!write(ends[1], &errno, sizeof errno);
        _exit(126);
    }
    close(ends[1]);
    (void)!read(ends[0], &cause, sizeof cause);
    close(ends[0]);
    *status = cause == ENOENT ? 127 : 126;
    return !cause || fail(error, "cannot run %s: %s", program[0], strerror(cause));
}

static bool witness_saw(const struct child *child, int number) {
    // After a SIGSTOP to the group and a SIGCONT to cuwhy alone, the witness is still stopped.
    siginfo_t stopped = {0};
    waitid(P_PID, child->witness, &stopped, WSTOPPED | WNOHANG);
    if (stopped.si_pid)
        kill(child->witness, SIGCONT);
    bool was_seen = false;
    if (send(child->witness_channel, &number, sizeof number, MSG_NOSIGNAL) == sizeof number)
        TEMP_FAILURE_RETRY(read(child->witness_channel, &was_seen, sizeof was_seen));
    return was_seen && !stopped.si_pid;
}

static void pass_on(const struct child *child, const siginfo_t *signal) {
    bool was_for_group = witness_saw(child, signal->si_signo);
    bool is_from_program = signal->si_code <= 0 && signal->si_pid == child->pid;
    if (was_for_group && getpgid(child->pid) == getpgrp())
        return;
    pid_t receiver = is_from_program && !was_for_group ? getppid() : child->pid;
    if (was_for_group && getpgrp() == getpid() && getpgid(child->pid) == child->pid)
        killpg(child->pid, signal->si_signo); // alone, the two groups would have been one
    else if (receiver > 0 && signal->si_code == SI_QUEUE)
        sigqueue(receiver, signal->si_signo, signal->si_value);
    else if (receiver > 0)
        kill(receiver, signal->si_signo);
}

static void act_by_default(int number) {
    sigset_t set = only(number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

// Alone, the program would have led the job's group, and making a group of its own would have changed
// nothing. Here that leaves it in the background, so it is given the terminal.
static bool hand_over_terminal(const struct child *child, int terminal) {
    pid_t group = terminal >= 0 ? getpgid(child->pid) : -1;
    if (group != child->pid || tcgetpgrp(terminal) != getpid() || tcsetpgrp(terminal, group) != 0)
        return false;
    kill(-group, SIGCONT);
    return true;
}

// Another process of the job, such as a pager, was stopped for using the terminal that was handed over.
static bool take_back_terminal(const struct child *child, int terminal, const siginfo_t *signal) {
    if ((signal->si_signo != SIGTTIN && signal->si_signo != SIGTTOU) || signal->si_code != SI_KERNEL ||
        tcgetpgrp(terminal) != child->pid || tcsetpgrp(terminal, getpid()) != 0)
        return false;
    killpg(getpid(), SIGCONT);
    return true;
}

int child_wait(struct child *child, const struct monitor *monitor) {
    release_inherited_descriptors();
    AUTO_CLOSE int terminal = getpgrp() == getpid() ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    sigset_t all;
    sigfillset(&all);
    // The shell watches cuwhy, so it stops when the program does; but only if it was told to as well, since
    // whoever stops the program alone will also continue it alone.
    int stop_signal = 0;
    bool is_stopped = false, is_terminal_shared = false;
    while (true) {
        siginfo_t signal;
        int number = sigtimedwait(&all, &signal, terminal >= 0 ? TERMINAL_CHECK : NULL), status;
        if (number > 0 && take_back_terminal(child, terminal, &signal)) {
            is_terminal_shared = true;
            continue;
        }
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
            stop_signal = number;
        if (number == SIGCONT)
            stop_signal = 0;
        if (number == SIGINT || number == SIGTERM)
            monitor_interrupt(monitor, number);
        if (number > 0 && number != SIGCHLD)
            pass_on(child, &signal);
        // Any child: as a container's first process, cuwhy inherits the orphans.
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
            if (pid == child->pid && (WIFEXITED(status) || WIFSIGNALED(status))) {
                end_witness(child);
                return status;
            }
            if (pid == child->witness && (WIFEXITED(status) || WIFSIGNALED(status)))
                child->witness = -1;
            if (pid == child->pid)
                is_stopped = WIFSTOPPED(status);
        }
        if (!is_terminal_shared && hand_over_terminal(child, terminal))
            is_stopped = false;
        if (is_stopped && tcgetpgrp(terminal) == child->pid) { // Ctrl-Z went to its group alone
            stop_signal = SIGTSTP;
            killpg(getpid(), SIGTSTP);
        }
        if (is_stopped && stop_signal) {
            act_by_default(stop_signal);
            stop_signal = 0;
            is_stopped = false;
        }
    }
}

void end_like(int status) {
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); // a core of cuwhy would overwrite the program's
        act_by_default(WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
