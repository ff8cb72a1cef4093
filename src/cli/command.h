// The commands, and what they share: the report options and the way they complain.
#pragma once

#include "base/error.h"
#include "findings/finding.h"

#include <getopt.h>
#include <stdio.h>

// Each takes the arguments from its own name on, and returns the exit status.
#define COMMAND(name, purpose) int command_##name(int argc, char **argv);
#include "cli/commands.def"
#undef COMMAND

// The command that the word is, or is a slip of the fingers for. NULL if there is none.
const char *command_like(const char *word);

enum {
    OPTION_JSON = 0x1000,
    OPTION_SARIF,
    OPTION_HTML,
    FORMAT_COUNT = OPTION_HTML - OPTION_JSON + 1
};

// The files that a command was asked to write its report to. "-" is standard output.
struct outputs {
    const char *names[FORMAT_COUNT]; // in the order of the options
    bool is_output_taken;            // the command writes a file of its own to standard output
};

// The last rows of every command's option table.
#define COMMON_OPTIONS                                                                                \
    {"json", required_argument, NULL, OPTION_JSON}, {"sarif", required_argument, NULL, OPTION_SARIF}, \
        {"html", required_argument, NULL, OPTION_HTML}, {"help", no_argument, NULL, 'h'}, {           \
        0                                                                                             \
    }
#define COMMON_USAGE                                                                          \
    "  --json FILE          write the report as JSON too (%p, %h, %r: process, host, rank)\n" \
    "  --sarif FILE         write it as SARIF 2.1.0, for code scanning in CI\n"               \
    "  --html FILE          write it as one web page, to attach to a bug report\n"

// As getopt_long, with a colon at the start of `letters`; but it complains of a wrong option in printable
// text.
int next_option(int argc, char **argv, const char *letters, const struct option *table);

// Takes the option that next_option() just returned, if it is a report option.
bool outputs_take_option(struct outputs *outputs, int option);

// Whether any file was asked for; whether one is "-"; and whether one names a descriptor, as /dev/fd/3 does.
bool outputs_are_wanted(const struct outputs *outputs);
bool outputs_use_standard_output(const struct outputs *outputs);
bool outputs_use_descriptor(const struct outputs *outputs);

// A malloc'ed copy of a file name with %p, %h, %r and %q{VARIABLE} filled in.
char *expand_name(const char *pattern, int pid);

// Writes the files. `pid` stands for %p. A pipe or a descriptor gets only the final report.
bool outputs_write(const struct outputs *outputs, const struct findings *findings, int pid, bool is_final,
                   struct error *error);

// Writes the files and the text: to standard output, or to standard error if a file takes that. Complains
// and returns false if something could not be written.
bool outputs_report(const struct outputs *outputs, const struct findings *findings);

// One printable line on standard error, after "cuwhy: ".
void complain(const char *format, ...) PRINTF(1);
