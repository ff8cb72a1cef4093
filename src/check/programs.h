// Modules and libraries, which are loaded with their checked code in place of the program's own.
#pragma once

#include "abi/check.h"
#include "check/compile.h"

struct program {
    struct program *prev, *next;
    uint32_t references; // its handle, and the graph nodes that run its kernels
    struct build *build; // NULL unless its PTX was read
    char *reason;        // why not
    // reports.c
    struct program *next_watched;
    struct check_report *reports;
    uint32_t *violations;   // the row of each site, once it has one
    uint32_t mapped_after;  // this many contexts had ended
    bool takes_only_starts; // see bounds.h
};

// How the file names of NVIDIA's libraries begin, with NULL after the last.
extern const char *const nvidias_libraries[];

// The caller of these holds the lock. `handle` is a module or a library.
struct program *program_of(uint64_t handle);
struct program *programs_first(void);
void program_release(struct program *program);
