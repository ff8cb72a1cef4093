#include "cli/supervise.h"

#include "base/memory.h"
#include "base/text.h"
#include "capture/incident.h"
#include "capture/protocol.h"
#include "monitor/child.h"
#include "shim/shim.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

bool supervision_take_option(struct supervision *options, int option, const char *usage) {
    char *end;
    if (option == 'h') {
        fputs(usage, stdout);
        exit(0);
    } else if (option == 'k' && *optarg) {
        options->keep = optarg;
    } else if (option == 'n') {
        options->no_dump = true;
    } else if (option == 't') {
        options->wants_timings = true;
    } else if (option == 'w' || option == 'a') {
        if (!parse_duration(optarg, option == 'w' ? &options->watchdog : &options->hang_after)) {
            complain("--%s takes a time, such as 2s or 500ms", option == 'w' ? "watchdog" : "hang-after");
            return false;
        }
    } else if (option == 'l') {
        if (options->monitor.check)
            complain(
                "--slice works with `cuwhy run` only: a kernel is rewritten either for checks or for slices");
        else if (!parse_duration(optarg, &options->slice) || options->slice < 1e-3 || options->slice > 3600)
            complain("--slice takes a time from 1ms to 1h, such as 200ms");
        else
            return true;
        return false;
    } else if (option == 'e') {
        long status = strtol(optarg, &end, 10);
        if (end == optarg || *end || status < 0 || status > 255) {
            complain("--error-exitcode takes a number from 0 to 255");
            return false;
        }
        options->error_status = (int)status;
        options->has_error_status = true;
    } else if (!outputs_take_option(&options->outputs, option)) {
        fputs(usage, stderr);
        return false;
    }
    return true;
}

static char *capture_folder(const struct monitor_options *monitor, pid_t pid) {
    return expand_name(((const struct supervision *)monitor)->keep, pid);
}

static bool write_files(const struct monitor_options *monitor, const struct findings *findings, pid_t pid,
                        bool is_final) {
    struct error error;
    if (outputs_write(&((const struct supervision *)monitor)->outputs, findings, pid, is_final, &error))
        return true;
    complain("%s", error.message);
    return false;
}

static void prepend(const char *variable, const char *value) {
    const char *old = getenv(variable);
    AUTO_FREE char *joined = concat(value, old && *old ? ":" : "", old ? old : "", NULL);
    setenv(variable, joined, true);
}

static int open_libraries(const char *agent, char **folder, struct error *error) {
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside = xasprintf("%.*s/../lib", program ? (int)(strrchr(program, '/') - program) : 0,
                                       program ? program : "");
    *folder = realpath(beside, NULL);
    int descriptor = *folder ? open(*folder, O_PATH | O_CLOEXEC) : -1;
    if (faccessat(descriptor, SHIM_LIBRARY, R_OK, 0) == 0 && faccessat(descriptor, agent, R_OK, 0) == 0)
        return descriptor;
    fail(error, "cannot find " SHIM_LIBRARY " and %s in %s; copy lib/ along with bin/", agent, beside);
    return -1;
}

// The loader of a 32-bit child complains of a 64-bit preload. Where there can be such a child, each loader is
// left to choose a folder by its own name for the processor. A copy of lib/ may have lost those links.
static const char *shim_name(int folder) {
    static const char *const needed[] = {"x86_64/" SHIM_LIBRARY, "haswell/" SHIM_LIBRARY,
                                         "xeon_phi/" SHIM_LIBRARY, "i686/" SHIM_LIBRARY,
                                         "/lib/ld-linux.so.2"};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (faccessat(folder, needed[i], R_OK, 0) != 0)
            return SHIM_LIBRARY;
    return "$PLATFORM/" SHIM_LIBRARY;
}

// What CuPy has compiled without cuwhy has no PTX in it.
static void separate_cupy_cache(void) {
    const char *given = getenv("CUPY_CACHE_DIR"), *home = getenv("HOME");
    if (!given && !home)
        return;
    AUTO_FREE char *folder = concat(given ? given : home, given ? "" : "/.cupy/kernel_cache", "/cuwhy", NULL);
    setenv("CUPY_CACHE_DIR", folder, true);
}

static void prepare_environment(const struct supervision *options, const struct monitor *monitor,
                                const char *folder, int descriptor) {
    const char *name = shim_name(descriptor);
    // LD_PRELOAD cannot spell such a name, but the monitor holds the folder open.
    AUTO_FREE char *shim = strpbrk(folder, " :$")
                               ? xasprintf("/proc/%d/fd/%d/%s", monitor->pid, descriptor, name)
                               : xasprintf("%s/%s", folder, name);
    prepend("LD_PRELOAD", shim);
    // For a program that has default options of its own, which hide the shim's.
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    setenv(VARIABLE_MONITOR, monitor->address, true);
    AUTO_FREE char *watch =
        xasprintf("%.0f %.0f %d", options->watchdog * 1e9, options->hang_after * 1e9, options->wants_timings);
    setenv(VARIABLE_WATCH, watch, true);
    // Parts, marks and timers must not take the program's room: it may hold up the GPU until it has queued
    // all its work.
    if (options->slice > 0 || options->watchdog > 0 || options->hang_after > 0 || options->wants_timings)
        setenv("CUDA_SCALE_LAUNCH_QUEUES", "4x", true);
    setenv(VARIABLE_INCIDENTS, monitor->incidents, true);
    if (getenv(VARIABLE_CHECK))
        separate_cupy_cache();
    if (options->no_dump)
        setenv(VARIABLE_NO_DUMP, "1", true);
}

// A standard stream that is closed stays closed for the program, but none of our descriptors may take its
// place.
static void reserve_standard_streams(void) {
    int descriptor;
    while ((descriptor = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO) {
    }
    close(descriptor);
}

static bool is_usable(const struct supervision *options, char **program, const char *usage) {
    if (outputs_use_standard_output(&options->outputs))
        complain("standard output belongs to the program, so a report needs a file");
    else if (!*program)
        fputs(usage, stderr);
    else
        return true;
    return false;
}

int run_supervised(struct supervision *options, char **argv, const char *usage) {
    if (!is_usable(options, argv + optind, usage))
        return COULD_NOT_RUN;
    reserve_standard_streams();
    bool is_checking = options->monitor.check;
    options->keep = options->keep ? options->keep : "cuwhy-captures";
    options->monitor.capture_folder = capture_folder;
    options->monitor.write_files = write_files;
    options->monitor.writes_to_descriptor = outputs_use_descriptor(&options->outputs);
    struct error error;
    AUTO_FREE char *folder = NULL;
    AUTO_CLOSE int libraries =
        open_libraries(getenv(VARIABLE_CHECK) ? CHECK_LIBRARY : AGENT_LIBRARY, &folder, &error);
    if (libraries < 0) {
        complain("%s", error.message);
        return COULD_NOT_RUN;
    }
    struct child child = {.may_be_here = options->is_as_sanitizer};
    struct monitor monitor;
    child_hold_signals(&child);
    if (monitor_start(&monitor, &options->monitor, &error))
        prepare_environment(options, &monitor, folder, libraries);
    else
        complain("%s; the program runs unrecorded", error.message);
    int status;
    if (!child_start(&child, &program_invocation_name, argv + optind, &status, &error)) {
        complain("%s", error.message);
        return status;
    }
    monitor_begin(&monitor, child.pid);
    status = child_wait(&child, &monitor);
    struct verdict verdict = monitor_finish(&monitor, status);
    if (verdict.has_errors && options->error_status)
        return options->error_status;
    if (status == 0 && is_checking && verdict.has_errors && !options->has_error_status)
        return 1;
    if (status == 0 && !verdict.is_complete && (is_checking || outputs_are_wanted(&options->outputs)))
        return COULD_NOT_RUN;
    end_like(status);
}
