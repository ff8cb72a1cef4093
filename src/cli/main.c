#include "base/memory.h"
#include "cli/sanitizer.h"

#include <string.h>

static const struct command {
    const char *name, *purpose;
    int (*run)(int argc, char **argv);
} commands[] = {
#define COMMAND(name, purpose) {#name, purpose, command_##name},
#include "cli/commands.def"
#undef COMMAND
    {0}};

static void print_usage(FILE *out) {
    fputs("cuwhy tells why a CUDA program failed.\n\nUsage: cuwhy COMMAND [OPTION...]\n\n", out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-9s %s\n", command->name, command->purpose);
    fputs("\n`cuwhy COMMAND --help` lists a command's options. `cuwhy [OPTION...] PROGRAM` is `check`, and "
          "takes\n"
          "compute-sanitizer's options.\n",
          out);
}

static void refuse(const char *word) {
    if (command_like(word))
        complain("there is no command \"%s\"; did you mean `cuwhy %s`?", word, command_like(word));
    else if (access(word, F_OK) == 0)
        complain("\"%s\" is not a program that can be run; `cuwhy explain` reads logs, dumps and captures",
                 word);
    else
        complain("there is no command \"%s\", and no such program; `cuwhy --help` lists the commands", word);
}

int main(int argc, char **argv) {
    xmalloc_set_program_name("cuwhy");
    json_set_alloc_funcs(xmalloc, free);
    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-v") == 0) {
        puts("cuwhy " CUWHY_VERSION);
        return 0;
    }
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(argv[1], command->name) == 0)
            return command->run(argc - 1, argv + 1);
    // As compute-sanitizer is called.
    if (argv[1][0] == '-' || sanitizer_finds_program(argv[1]))
        return check_as_sanitizer(argc, argv);
    refuse(argv[1]);
    return 2;
}
