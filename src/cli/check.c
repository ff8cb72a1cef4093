#include "base/memory.h"
#include "capture/protocol.h"
#include "cli/kernel_filter.h"
#include "cli/sanitizer.h"
#include "cli/supervise.h"
#include "monitor/checks.h"
#include "monitor/suppressions.h"
#include "shim/shim.h"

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
    "  --allow-no-cuda      pass even if no kernel ran\n" SUPERVISION_USAGE SANITIZER_USAGE;

static bool take_option(struct check_options *check, struct supervision *options, int option) {
    struct error error;
    if (is_sanitizer_option(option))
        return sanitizer_take_option(check, option);
    if (option == 'K')
        return filter_add_pattern(&check->kernel, optarg);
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

static void set_or_unset(const char *variable, const char *value) {
    value ? setenv(variable, value, true) : unsetenv(variable);
}

static int check_program(int argc, char **argv, bool is_as_sanitizer) {
    static const struct option own[] = {
        {"kernel", required_argument, NULL, 'K'},  {"leaks", no_argument, NULL, 'L'},
        {"require-exact", no_argument, NULL, 'X'}, {"suppressions", required_argument, NULL, 'S'},
        {"allow-no-cuda", no_argument, NULL, 'A'}, {"init", no_argument, NULL, 'I'},
        {"races", no_argument, NULL, 'R'},         SUPERVISION_OPTIONS};
    static struct check_options check = {.summary.prefix = "========="};
    struct supervision options = {.monitor.check = &check, .is_as_sanitizer = is_as_sanitizer};
    check.suppressions = json_array();
    AUTO_FREE struct option *table = with_sanitizer_options(own);
    for (int option; (option = next_option(argc, argv, "+:h" SANITIZER_LETTERS, table)) != -1;)
        if (!take_option(&check, &options, option))
            return COULD_NOT_RUN;
    if (is_as_sanitizer && !sanitizer_stand_in(&check, argv))
        return COULD_NOT_RUN;
    AUTO_FREE char *wishes = concat("bounds", check.wants_leaks ? ",leaks" : "",
                                    check.wants_init ? ",init" : "", check.wants_races ? ",races" : "", NULL);
    setenv(VARIABLE_CHECK, wishes, true);
    set_or_unset(VARIABLE_KERNEL, check.kernel);
    set_or_unset(VARIABLE_SYMBOLS, check.symbols);
    set_or_unset(VARIABLE_EXCLUDED_SYMBOLS, check.excluded_symbols);
    return run_supervised(&options, argv, usage);
}

int command_check(int argc, char **argv) {
    return check_program(argc, argv, false);
}

int check_as_sanitizer(int argc, char **argv) {
    return check_program(argc, argv, true);
}
