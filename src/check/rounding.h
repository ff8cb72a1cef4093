// The assembler's options do not reach the driver's compiler, and `-fmad=false` changes results.
#pragma once

#include "base/bytes.h"

// If the fatbin or cubin records that option, gives each product and sum an explicit rounding, which rules
// out fusing them. Takes over the malloc'ed text, and returns NULL for a want of memory.
char *ptx_rounded_as_in(char *text, struct bytes container);
