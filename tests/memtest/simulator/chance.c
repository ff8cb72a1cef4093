// Simulated chance, for a program that has this library preloaded: SIMULATED_seed alone decides the test
// data.
#include "simulator/simulator.h"

#include <string.h>
#include <sys/random.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED ssize_t getrandom(void *buffer, size_t size, unsigned flags) {
    (void)flags;
    int64_t seed = or_else(setting("SIMULATED_seed"), 0);
    memset(buffer, 0, size);
    memcpy(buffer, &seed, MIN(size, sizeof seed));
    return (ssize_t)size;
}
