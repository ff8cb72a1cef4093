// What `check --init` shares between the host and rewritten kernels. docs/uninitialised.md has the method.
#pragma once

#include <stdint.h>

// Fresh memory holds this word. As a float or a double it is nearly zero and as a count it is negative, so a
// program that counts on zeros mostly runs as it did. No memset of bytes or halves gives it.
#define POISON UINT32_C(0x8b9de7c5)

enum {
    POISON_RUN = 32 // so many aligned bytes of it are neither chance nor padding
};

// Each load has three sites in a row, since a report that the host dismisses must not hide a later one.
enum unwritten_site {
    UNWRITTEN_CERTAIN,
    UNWRITTEN_POSSIBLE, // unless something that kernels cannot see has written the poison by chance
    UNWRITTEN_STAGED,   // it went to shared memory, which matters only if it is used from there
    UNWRITTEN_SITES
};

// What the thread did with the value.
enum unwritten_use {
    UNWRITTEN_USED = 1, // in an address, a branch, an atomic or a result that was stored
    UNWRITTEN_COPIED,   // to global memory, as it was
    UNWRITTEN_PASSED,   // to where it cannot be followed
    UNWRITTEN_TILED,    // to shared memory, as it was
    UNWRITTEN_SPREAD // from shared memory into a result that was stored there, where the poison replaces it
};

// A `struct check_report` of such a site has the use in `bounds.begin`, and this in `bounds.end`. In shared
// memory its `address` is the offset in the site's variable, if the site has one.
enum {
    READER_AXIS_BITS = 10, // of x and y; z has 6
    READER_IS_CERTAIN = 1 << 26,
    READER_IS_WHOLE = 1 << 27, // all that was loaded together was unwritten, so it is no struct's padding
    READER_IN_SHARED = 1 << 28,
    READER_IS_CARRIED = 1 << 29 // the word got its poison from one of the last two uses
};

static inline uint32_t reader_axis(uint64_t reader, int axis) {
    return reader % READER_IS_CERTAIN >> READER_AXIS_BITS * axis & ((1 << READER_AXIS_BITS) - 1);
}

// The `count` of a module's report 0 is set once its kernels have stored the poison to global memory.
