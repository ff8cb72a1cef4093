// The driver's compiler. One unit is loaded as PTX and so compiled whole, which takes fewer registers than
// the linker's calling convention does; the driver keeps that result in a cache of its own. Several are
// linked.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "ptx/rewrite.h"

#include <cuda.h>

struct linker {
    CUcontext own_context; // a library may be loaded before there is any
    CUlinkState state;
    struct bytes image; // what to load
    CUmodule module;    // a trial load of it
    char log[256];
    void *option_values[6]; // which the driver writes to later
};

// What checked code is loaded with: lines, so that a core dump still has them, and threads to compile on.
struct load_options {
    unsigned count;
    CUjit_option options[2];
    void *values[2];
};

struct load_options *load_options(void);

// Errors are clauses about a kernel. Call linker_deinit() even after one.
bool linker_init(struct linker *linker, struct error *error);
// May lower the `.version` of the texts. `max_registers`, if not 0, is a limit on linked units.
bool linker_run(struct linker *linker, const struct ptx_result *units, size_t count, uint32_t max_registers,
                struct error *error);
void linker_deinit(struct linker *linker);
