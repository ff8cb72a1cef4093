#include "base/memory.h"
#include "cli/supervise.h"
#include "shim/shim.h"

#include <stdlib.h>

static const char usage[] = "Usage: cuwhy run [OPTION...] -- PROGRAM [ARGUMENT...]\n\n"
                            "Runs the program at full speed. If it fails on the GPU, names the kernel, the "
                            "line and the cause.\n\n"
                            "  --slice TIME         run each long launch in parts of this length, to get "
                            "past a watchdog (200ms)\n" SUPERVISION_USAGE;

int command_run(int argc, char **argv) {
    static const struct option table[] = {SUPERVISION_OPTIONS};
    struct supervision options = {0};
    for (int option; (option = next_option(argc, argv, "+:h", table)) != -1;)
        if (!supervision_take_option(&options, option, usage))
            return COULD_NOT_RUN;
    unsetenv(VARIABLE_CHECK); // that of a `check` further out
    AUTO_FREE char *wish = xasprintf(SLICE_WISH "%.0f", options.slice * 1e9);
    if (options.slice > 0)
        setenv(VARIABLE_CHECK, wish, true);
    return run_supervised(&options, argv, usage);
}
