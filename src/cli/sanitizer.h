// compute-sanitizer's options, which `check` takes too, so that a script changes one word.
#pragma once

#include "cli/command.h"
#include "monitor/checks.h"

#define SANITIZER_LETTERS "qc:s:"
#define SANITIZER_USAGE                                                                                \
    "\nIt takes compute-sanitizer's options too, and `check --` may be left out:\n"                    \
    "`cuwhy --tool memcheck ./app`. Those that only shape that tool's text have no effect.\n"          \
    "With no command, the run ends with that tool's summary line, on standard output.\n\n"             \
    "  --tool NAME          memcheck; initcheck adds --init; racecheck and synccheck add --races\n"    \
    "  --leak-check full    the same as --leaks\n"                                                     \
    "  --log-file FILE      write the text there, and not to standard error\n"                         \
    "  --kernel-name KEY=X  check only the kernels whose mangled name is X (kne), holds it (kns) or\n" \
    "                       matches it (regex)\n"                                                      \
    "  --kernel-name-exclude KEY=X  do not check those\n"

// `check`, called with no command.
int check_as_sanitizer(int argc, char **argv);

// Whether the word names a program: on the PATH or, as that tool has it, in the working folder.
bool sanitizer_finds_program(const char *word);

// Once the options of such a call are taken: asks for the summary. False, after a complaint, if what follows
// them is a command.
bool sanitizer_stand_in(struct check_options *check, char **argv);

// A malloc'ed table for getopt_long: the command's own options, then these.
struct option *with_sanitizer_options(const struct option *own);

bool is_sanitizer_option(int option);

// Takes the option that next_option() just returned. False, after a complaint, if it cannot be honoured.
bool sanitizer_take_option(struct check_options *check, int option);
