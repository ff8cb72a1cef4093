#include "cli/command.h"

#include "base/memory.h"
#include "base/prefix.h"
#include "base/rank.h"
#include "base/text.h"
#include "report/report.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *safe = printable(raw);
    fprintf(stderr, "cuwhy: %s\n", safe);
}

// One letter may be wrong, missing or extra, or two may have changed places.
static bool is_near(const char *word, const char *name) {
    for (; *word && tolower((unsigned char)*word) == *name; word++)
        name++;
    const char *rest = word + (*word != 0), *rest_of_name = name + (*name != 0);
    return strcmp(rest, rest_of_name) == 0 || strcmp(rest, name) == 0 || strcmp(word, rest_of_name) == 0 ||
           (*word && *name && word[0] == name[1] && word[1] == name[0] && strcmp(word + 2, name + 2) == 0);
}

const char *command_like(const char *word) {
#define COMMAND(name, purpose) \
    if (is_near(word, #name))  \
        return #name;
#include "cli/commands.def"
#undef COMMAND
    return NULL;
}

static bool is_standard_output(const char *name) {
    return strcmp(name, "-") == 0;
}

static bool is_descriptor(const char *name) {
    return starts_with(name, "/dev/std") || starts_with(name, "/dev/fd/") || starts_with(name, "/proc/");
}

// What is written to it cannot be taken back, or may follow the program's own output.
static bool is_stream(const char *name) {
    struct stat status;
    return is_descriptor(name) || (stat(name, &status) == 0 && !S_ISREG(status.st_mode));
}

// With no test, whether there is a name at all.
static bool any_name(const struct outputs *outputs, bool (*test)(const char *name)) {
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (outputs->names[i] && (!test || test(outputs->names[i])))
            return true;
    return false;
}

bool outputs_are_wanted(const struct outputs *outputs) {
    return any_name(outputs, NULL);
}

bool outputs_use_standard_output(const struct outputs *outputs) {
    return any_name(outputs, is_standard_output);
}

bool outputs_use_descriptor(const struct outputs *outputs) {
    return any_name(outputs, is_descriptor);
}

int next_option(int argc, char **argv, const char *letters, const struct option *table) {
    opterr = 0;
    int before = optind, option = getopt_long(argc, argv, letters, table, NULL);
    if (option != '?' && option != ':')
        return option;
    // Within a group of short options, optind has not moved on.
    const char letter[] = {'-', (char)optopt, 0};
    bool is_long = optind > before && starts_with(argv[optind - 1], "--");
    complain("%s %s; see --help", is_long ? argv[optind - 1] : letter,
             option == ':'       ? "needs a value"
             : is_long && optopt ? "takes no value"
                                 : "is not an option");
    return '?';
}

bool outputs_take_option(struct outputs *outputs, int option) {
    if (option < OPTION_JSON || option >= OPTION_JSON + FORMAT_COUNT)
        return false;
    outputs->names[option - OPTION_JSON] = NULL;
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (outputs->names[i] && strcmp(outputs->names[i], optarg) == 0 && !is_stream(optarg)) {
            complain("two kinds of report cannot both go to %s", optarg);
            return false;
        }
    outputs->names[option - OPTION_JSON] = optarg;
    return true;
}

char *expand_name(const char *pattern, int pid) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    int rank = rank_from_environment();
    char *name;
    size_t size;
    FILE *out = open_memstream(&name, &size);
    for (const char *at = pattern; *at; at++) {
        const char *brace = strncmp(at, "%q{", 3) == 0 ? strchr(at, '}') : NULL;
        char key = *at == '%' && at[1] && strchr("phr%", at[1]) ? *++at : 0;
        if (brace) {
            AUTO_FREE char *variable = xstrndup(at + 3, brace - (at + 3));
            fputs(getenv(variable) ?: "", out);
            at = brace;
        } else if (key == 'p' || key == 'r') {
            fprintf(out, "%d", key == 'p' ? pid : rank < 0 ? 0 : rank);
        } else if (key == 'h') {
            fputs(host, out);
        } else {
            fputc(*at, out);
        }
    }
    fclose(out);
    return name;
}

typedef void report_writer(const struct findings *findings, FILE *out);

static bool write_file(const char *path, report_writer *write_report, const struct findings *findings,
                       struct error *error) {
    FILE *file = is_standard_output(path) ? stdout : fopen(path, is_stream(path) ? "ae" : "we");
    if (!file)
        return fail(error, "cannot write %s: %m", path);
    write_report(findings, file);
    bool failed = ferror(file);
    failed |= (file == stdout ? fflush(file) : fclose(file)) != 0;
    return !failed || fail(error, "cannot write %s: %m", path);
}

bool outputs_write(const struct outputs *outputs, const struct findings *findings, int pid, bool is_final,
                   struct error *error) {
    static report_writer *const writers[FORMAT_COUNT] = {report_json, report_sarif, report_html};
    bool all_written = true;
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        AUTO_FREE char *path = outputs->names[i] ? expand_name(outputs->names[i], pid) : NULL;
        if (path && (is_final || !is_stream(path)))
            all_written &= write_file(path, writers[i], findings, error);
    }
    return all_written;
}

bool outputs_report(const struct outputs *outputs, const struct findings *findings) {
    report_text(findings, outputs->is_output_taken || outputs_use_standard_output(outputs) ? stderr : stdout);
    struct error error;
    if (outputs_write(outputs, findings, getpid(), true, &error) &&
        (!ferror(stdout) || fail(&error, "cannot write the report to standard output")))
        return true;
    complain("%s", error.message);
    return false;
}
