// A stand-in for the library of the driver that writes core dumps.
#include <stdio.h>

void announce_dump(void) {
    static const char text[] = "Starting GPU coredump generation, set the option to enable more output\n";
    fwrite(text, 1, sizeof text - 1, stderr);
}
