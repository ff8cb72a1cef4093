#include "cli/sanitizer.h"

#include "base/memory.h"
#include "cli/kernel_filter.h"

#include <fcntl.h>
#include <string.h>

enum {
    FIRST_SANITIZER_OPTION = 0x2000
};

static bool value_is(const char *text) {
    return strcmp(optarg, text) == 0;
}

static bool take_tool(struct check_options *check) {
    check->wants_init |= value_is("initcheck");
    check->wants_races |= value_is("racecheck") || value_is("synccheck");
    return true;
}

static bool take_leak_check(struct check_options *check) {
    check->wants_leaks = value_is("full");
    return true;
}

static bool take_cuda_required(struct check_options *check) {
    check->allows_no_cuda = value_is("no");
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

static bool take_log_file(struct check_options *check) {
    free(check->log_file);
    check->log_file = expand_name(optarg, getpid());
    AUTO_CLOSE int file = open(check->log_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        complain("cannot write %s: %m", check->log_file);
    return file >= 0;
}

static const char FLAG[] = "", ANY[] = "*";

static const struct row {
    const char *name;
    char letter;
    const char *values;
    bool (*take)(struct check_options *check);
    const char *why_not;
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

static bool is_listed(const char *values) {
    AUTO_FREE char *copy = xstrdup(values);
    for (char *rest = copy, *value; (value = strsep(&rest, "|"));)
        if (value_is(value))
            return true;
    return false;
}

bool sanitizer_take_option(struct check_options *check, int option) {
    const struct row *row = row_of(option);
    if (!row->values)
        complain("compute-sanitizer's --%s is not supported: %s", row->name, row->why_not);
    else if (row->values == FLAG || row->values == ANY || is_listed(row->values))
        return !row->take || row->take(check);
    else if (row->why_not)
        complain("compute-sanitizer's --%s %s is not supported: %s", row->name, optarg, row->why_not);
    else
        complain("--%s takes %s, not \"%s\"", row->name, row->values, optarg);
    return false;
}
