#include "base/memory.h"
#include "capture/protocol.h"
#include "cli/supervise.h"
#include "monitor/checks.h"
#include "monitor/suppressions.h"
#include "shim/shim.h"

#include <regex.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: cuwhy check [OPTION...] -- PROGRAM [ARGUMENT...]\n\n"
    "Does all that `cuwhy run` does, and checks each memory access of each kernel against the object that\n"
    "its pointer came from.\n\n"
    "  --init               also report reads of global or shared memory that nothing wrote\n"
    "  --races              also report data races, and barriers that only part of a block reaches\n"
    "  --kernel REGEX       check only the kernels whose name matches; may be repeated\n"
    "  --leaks              report the GPU memory that the program never freed\n"
    "  --require-exact      fail if a kernel could not be checked exactly\n"
    "  --suppressions FILE  leave out the findings that the file describes\n"
    "  --allow-no-cuda      pass even if no kernel ran\n" SUPERVISION_USAGE;

static bool is_pattern(const char *text) {
    regex_t pattern;
    int code = regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB);
    char reason[128];
    regerror(code, &pattern, reason, sizeof reason);
    if (code)
        complain("--kernel takes an extended regular expression: %s", reason);
    else
        regfree(&pattern);
    return !code;
}

static bool take_option(struct check_options *check, struct supervision *options, int option) {
    struct error error;
    if (option == 'K') {
        check->kernel = reconcat(check->kernel, check->kernel ? check->kernel : "", check->kernel ? "|" : "",
                                 optarg, NULL);
        return is_pattern(optarg);
    }
    if (option == 'S') {
        if (suppressions_read(check->suppressions, optarg, &error))
            return true;
        complain("%s", error.message);
        return false;
    }
    bool *flag = option == 'I'   ? &check->wants_init
                 : option == 'R' ? &check->wants_races
                 : option == 'L' ? &check->wants_leaks
                 : option == 'X' ? &check->requires_exact
                 : option == 'A' ? &check->allows_no_cuda
                                 : NULL;
    if (flag)
        *flag = true;
    return flag || supervision_take_option(options, option, usage);
}

// What CuPy has compiled without cuwhy has no PTX in it.
static void separate_cupy_cache(void) {
    const char *given = getenv("CUPY_CACHE_DIR"), *home = getenv("HOME");
    if (!given && !home)
        return;
    AUTO_FREE char *folder = concat(given ? given : home, given ? "" : "/.cupy/kernel_cache", "/cuwhy", NULL);
    setenv("CUPY_CACHE_DIR", folder, true);
}

int command_check(int argc, char **argv) {
    static const struct option table[] = {
        {"kernel", required_argument, NULL, 'K'},  {"leaks", no_argument, NULL, 'L'},
        {"require-exact", no_argument, NULL, 'X'}, {"suppressions", required_argument, NULL, 'S'},
        {"allow-no-cuda", no_argument, NULL, 'A'}, {"init", no_argument, NULL, 'I'},
        {"races", no_argument, NULL, 'R'},         SUPERVISION_OPTIONS};
    static struct check_options check;
    struct supervision options = {.monitor.check = &check};
    check.suppressions = json_array();
    for (int option; (option = getopt_long(argc, argv, "+h", table, NULL)) != -1;)
        if (!take_option(&check, &options, option))
            return COULD_NOT_RUN;
    AUTO_FREE char *wishes = concat("bounds", check.wants_leaks ? ",leaks" : "",
                                    check.wants_init ? ",init" : "", check.wants_races ? ",races" : "", NULL);
    setenv(VARIABLE_CHECK, wishes, true);
    if (check.kernel)
        setenv(VARIABLE_KERNEL, check.kernel, true);
    else
        unsetenv(VARIABLE_KERNEL);
    separate_cupy_cache();
    return run_supervised(&options, argv, usage);
}
