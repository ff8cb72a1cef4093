// The detector's PTX, which the build compiles from detector/.
#include "ptx/races.h"

#include <string.h>

__asm__(".pushsection .rodata\n"
        ".globl race_detector\n"
        ".hidden race_detector\n"
        "race_detector: .incbin \"" RACE_DETECTOR_PTX "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char race_detector[] __attribute__((visibility("hidden")));

void print_detector(struct buffer *out, uint32_t site_count) {
    print(out, ".global .align 8 .u64 __cuwhy_race_reports;\n");
    print(out, ".global .align 4 .u32 __cuwhy_race_counts[%u];\n", site_count);
    append(out, race_detector, strlen(race_detector));
}
