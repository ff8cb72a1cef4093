// From a module's PTX to its checked code, through the cache.
#pragma once

#include "check/original.h"
#include "check/sources.h"
#include "ptx/rewrite.h"

// One malloc'ed block, as the cache holds it: this header, each unit's description, and what to load.
struct build {
    uint64_t unit_count, site_count; // the sites include the one that is none
    uint64_t image_at, image_size;   // the size is 0 if no kernel was rewritten
};

// The first unit's description, or the one after `unit`; NULL after the last.
const struct ptx_description *build_next_unit(const struct build *build, const struct ptx_description *unit);

// The error is a clause about a kernel.
struct build *compile(const struct sources *sources, struct original *original, struct error *error);
