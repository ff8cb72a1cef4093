#include "cli/sanitizer.h"

#include "base/file.h"
#include "base/memory.h"
#include "cli/kernel_filter.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FIRST_SANITIZER_OPTION = 0x2000
};

static bool is_among(const char *value, const char *values) {
    AUTO_FREE char *copy = xstrdup(values);
    for (char *rest = copy, *each; (each = strsep(&rest, "|"));)
        if (strcasecmp(value, each) == 0)
            return true;
    return false;
}

static bool value_is(const char *values) {
    return is_among(optarg, values);
}

#define YES "yes|true|on|1"
#define NO "no|false|off|0"
#define EITHER YES "|" NO

static bool take_tool(struct check_options *check) {
    check->wants_init |= value_is("initcheck");
    check->wants_races |= value_is("racecheck|synccheck");
    check->summary.is_of_hazards = value_is("racecheck");
    return true;
}

static bool take_leak_check(struct check_options *check) {
    check->wants_leaks = value_is("full");
    return true;
}

static bool take_cuda_required(struct check_options *check) {
    check->allows_no_cuda = value_is(NO);
    return true;
}

static bool take_blocking(struct check_options *check __attribute__((unused))) {
    return setenv("CUDA_LAUNCH_BLOCKING", "1", true) == 0;
}

static bool take_included(struct check_options *check) {
    return filter_add_symbols(&check->symbols, optarg);
}

static bool take_excluded(struct check_options *check) {
    return filter_add_symbols(&check->excluded_symbols, optarg);
}

static bool take_quiet(struct check_options *check) {
    return check->summary.is_quiet = true;
}

static bool take_prefix(struct check_options *check) {
    check->summary.prefix = optarg;
    return true;
}

// 0 if the descriptor is not open.
static int private_copy(int descriptor) {
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy < 0 ? 0 : copy;
}

// Opening the program's own output again would empty it, and the two would then write over each other.
static int open_log(const char *path) {
    struct stat named, held;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (stat(path, &named) == 0 && fstat(stream, &held) == 0 && named.st_dev == held.st_dev &&
            named.st_ino == held.st_ino)
            return private_copy(stream);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    return file < 0 ? 0 : private_copy(file);
}

static bool take_log_file(struct check_options *check) {
    AUTO_FREE char *path = expand_name(optarg, getpid());
    if (check->log)
        close(check->log);
    check->log = open_log(path);
    if (!check->log)
        complain("cannot write %s: %m", path);
    return check->log;
}

static const char FLAG[] = "", ANY[] = "*";

static const struct row {
    const char *name;
    char letter;
    const char *values;
    bool (*take)(struct check_options *check);
    const char *why_not, *tolerated;
} rows[] = {
#include "cli/sanitizer_options.def"
};

static int code_of(const struct row *row) {
    return row->letter ? row->letter : FIRST_SANITIZER_OPTION + (int)(row - rows);
}

struct option *with_sanitizer_options(const struct option *own) {
    size_t count = 0;
    while (own[count].name)
        count++;
    struct option *table = xmemdup(own, count * sizeof *own, (count + COUNT_OF(rows) + 1) * sizeof *own);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        int argument = !row->values          ? optional_argument
                       : row->values == FLAG ? no_argument
                                             : required_argument;
        table[count++] = (struct option){row->name, argument, NULL, code_of(row)};
    }
    return table;
}

static const struct row *row_of(int option) {
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (code_of(row) == option)
            return row;
    return NULL;
}

bool is_sanitizer_option(int option) {
    return row_of(option);
}

bool sanitizer_take_option(struct check_options *check, int option) {
    const struct row *row = row_of(option);
    if (!row->values)
        complain("compute-sanitizer's --%s is not supported: %s", row->name, row->why_not);
    else if (row->values == FLAG || row->values == ANY || value_is(row->values))
        return !row->take || row->take(check);
    else if (row->tolerated && value_is(row->tolerated))
        complain("compute-sanitizer's --%s %s has no effect: %s", row->name, optarg, row->why_not);
    else if (row->why_not)
        complain("compute-sanitizer's --%s %s is not supported: %s", row->name, optarg, row->why_not);
    else
        complain("--%s takes %s, not \"%s\"", row->name, row->values, optarg);
    return row->tolerated && value_is(row->tolerated);
}

bool sanitizer_finds_program(const char *word) {
    AUTO_FREE char *found = strchr(word, '/') ? NULL : file_in_path(word);
    struct stat status;
    return found || (access(word, X_OK) == 0 && stat(word, &status) == 0 && S_ISREG(status.st_mode));
}

bool sanitizer_stand_in(struct check_options *check, char **argv) {
    const char *program = argv[optind];
    if (program && command_like(program) && !sanitizer_finds_program(program)) {
        complain("there is no program \"%s\"; a command comes before its options: `cuwhy %s %s ...`", program,
                 command_like(program), argv[1]);
        return false;
    }
    if (program && optind == 1 && !strchr(program, '/'))
        check->doubtful_word = program;
    check->summary.has_leaks = check->wants_leaks;
    check->summary.descriptor = private_copy(check->log ? check->log : STDOUT_FILENO);
    return true;
}
