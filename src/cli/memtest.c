#include "base/memory.h"
#include "cli/command.h"
#include "memtest/supervise.h"
#include "memtest/verdict.h"

#include <signal.h>
#include <string.h>

enum {
    STATUS_FAULTY = 1,
    STATUS_NOT_TESTED = 2,
    MAX_GPUS = 64
};

// Static, for the signal handler.
static struct memtest_options options = {.seconds = 60, .tests = ~0U};

static void print_usage(void) {
    fputs("Usage: cuwhy memtest [OPTION...]\n\n"
          "Tests whether a GPU is faulty. Exits with 0 for a pass, 1 for a fault, 2 if it could not test.\n\n"
          "  --device N[,N...]    the GPUs to test, as CUDA numbers them (default: all, at once)\n"
          "  --size SIZE          how much memory to test, such as 8G (default: all that is free)\n"
          "  --time TIME          when to stop, such as 10m (default: 60s, or the end of the first round)\n"
          "  --rounds N           stop after N rounds of the tests\n"
          "  --tests NAME[,...]   run only these tests\n" COMMON_USAGE "\nTests:\n",
          stdout);
    for (int test = 0; test < TEST_COUNT; test++)
        printf("  %-20s %s\n", tests[test].name, tests[test].purpose);
}

// -1 unless the text is a number of at most `most`.
static long number_in(const char *text, long most) {
    char *end;
    long number = strtol(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && number <= most ? number : -1;
}

static long device_number(const char *text) {
    return number_in(text, MAX_GPUS - 1);
}

static long test_number(const char *name) {
    long test = TEST_COUNT - 1;
    while (test >= 0 && strcmp(name, tests[test].name) != 0)
        test--;
    return test;
}

// Sets a bit for each item of a list with commas.
static bool parse_list(const char *text, long (*number_of)(const char *), uint64_t *set) {
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        long number = number_of(strsep(&rest, ","));
        if (number < 0)
            return false;
        *set |= 1ULL << number;
    }
    return true;
}

// Returns the status to exit with, or -1 to go on.
static int parse_options(int argc, char **argv, uint64_t *devices, struct outputs *outputs) {
    static const struct option table[] = {
        {"device", required_argument, NULL, 'd'}, {"size", required_argument, NULL, 's'},
        {"time", required_argument, NULL, 't'},   {"rounds", required_argument, NULL, 'r'},
        {"tests", required_argument, NULL, 'T'},  COMMON_OPTIONS};
    uint64_t chosen = 0;
    for (int option; (option = next_option(argc, argv, ":h", table)) != -1;) {
        const char *wanted = NULL;
        if (option == 'h') {
            print_usage();
            return 0;
        } else if (option == 'd') {
            wanted = parse_list(optarg, device_number, devices)
                         ? NULL
                         : "--device takes GPU numbers below 64, such as 0 or 0,2";
        } else if (option == 's') {
            // Whoever types 8 or 8000 does not mean bytes.
            wanted = parse_size(optarg, &options.size) && options.size >= REGION_BYTES
                         ? NULL
                         : "--size takes a size of 1M or more, such as 8G";
        } else if (option == 't') {
            options.timed = true;
            wanted = parse_duration(optarg, &options.seconds) ? NULL : "--time takes a time, such as 60s";
        } else if (option == 'r') {
            long rounds = number_in(optarg, INT32_MAX);
            options.rounds = rounds;
            wanted = rounds > 0 ? NULL : "--rounds takes a number above 0";
        } else if (option == 'T') {
            wanted = parse_list(optarg, test_number, &chosen)
                         ? NULL
                         : "--tests takes names from `cuwhy memtest --help`";
            options.tests = chosen;
        } else if (!outputs_take_option(outputs, option)) {
            return STATUS_NOT_TESTED;
        }
        if (wanted) {
            complain("%s, not \"%s\"", wanted, optarg);
            return STATUS_NOT_TESTED;
        }
    }
    if (optind == argc)
        return -1;
    complain("memtest takes only options, not \"%s\"; see `cuwhy memtest --help`", argv[optind]);
    return STATUS_NOT_TESTED;
}

// Fills in a run for each GPU asked for, or for all, and returns how many.
static size_t choose_gpus(uint64_t devices, struct run *runs, struct findings *findings) {
    struct error error;
    CUresult result = CUDA_SUCCESS;
    int present = 0;
    if (!driver_start(&result, &error) || !DRIVER_CALL(&error, cuDeviceGetCount, &present) ||
        (!present && !fail(&error, "the driver sees no GPU"))) {
        findings_add(findings,
                     result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ? CLASS_DRIVER_MISMATCH : CLASS_NO_DEVICE,
                     SEVERITY_ERROR, "nothing was tested: %s", error.message);
        return 0;
    }
    size_t count = 0;
    for (int ordinal = 0; ordinal < MAX_GPUS; ordinal++) {
        if (devices ? !(devices >> ordinal & 1) : ordinal >= present)
            continue;
        if (ordinal >= present) {
            findings_add(findings, CLASS_NO_DEVICE, SEVERITY_ERROR,
                         "nothing was tested: there is no GPU %d; CUDA sees %d, numbered from 0", ordinal,
                         present);
            return 0;
        }
        runs[count].options = &options;
        runs[count++].card.ordinal = ordinal;
    }
    return count;
}

static void interrupt(int signal_number) {
    (void)signal_number;
    options.interrupted = true;
}

int command_memtest(int argc, char **argv) {
    uint64_t devices = 0;
    struct outputs outputs = {0};
    int status = parse_options(argc, argv, &devices, &outputs);
    if (status >= 0)
        return status;
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings);
    AUTO_FREE struct run *runs = xcalloc(MAX_GPUS, sizeof *runs);
    size_t count = choose_gpus(devices, runs, &findings);
    enum outcome outcome = OUTCOME_INCOMPLETE;
    bool all_returned = true;
    if (count) {
        // A signal asks for the result so far. Some launchers send theirs twice, so the second is no
        // different.
        struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
        sigaction(SIGINT, &action, NULL);
        sigaction(SIGTERM, &action, NULL);
        // Without NVML the tests still run, and the report says what is missing.
        nvml_start(NULL, &(struct error){0});
        all_returned = supervise(runs, count);
        outcome = verdict_report(runs, count, &findings);
    }
    bool written = outputs_report(&outputs, &findings);
    status = outcome == OUTCOME_FAULTY              ? STATUS_FAULTY
             : outcome == OUTCOME_PASSED && written ? 0
                                                    : STATUS_NOT_TESTED;
    if (!all_returned)
        _exit(status);
    for (size_t i = 0; i < count; i++)
        run_deinit(&runs[i]);
    return status;
}
