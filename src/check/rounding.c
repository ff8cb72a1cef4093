#include "check/rounding.h"

#include "base/prefix.h"

#include <stdlib.h>
#include <string.h>

static bool mentions(struct bytes container, const char *option) {
    return memmem(container.data, container.size, option, strlen(option));
}

// Just behind the next "mul", "add" or "sub" of floating-point numbers that names no rounding, or NULL. The
// sums count because the product that ends an approximate division cannot name one.
static const char *next_unrounded(const char *text, const char *from) {
    while (*from && (from = strchr(from + 1, '.'))) {
        const char *opcode = from - text > 3 && strchr(" \t\n;{:", from[-4]) ? from - 3 : "";
        if ((starts_with(opcode, "mul") || starts_with(opcode, "add") || starts_with(opcode, "sub")) &&
            (starts_with(from, ".f") || starts_with(from, ".bf") || starts_with(from, ".sat.f")))
            return from;
    }
    return NULL;
}

char *ptx_rounded_as_in(char *text, struct bytes container) {
    if (!text || (!mentions(container, "-fmad false") && !mentions(container, "-fmad=false")))
        return text;
    size_t count = 0;
    for (const char *at = text; (at = next_unrounded(text, at));)
        count++;
    char *rounded = malloc(strlen(text) + count * strlen(".rn") + 1), *out = rounded;
    const char *from = text;
    for (const char *at; rounded && (at = next_unrounded(text, from)); from = at)
        out = stpcpy(mempcpy(out, from, at - from), ".rn");
    if (rounded)
        memcpy(out, from, strlen(from) + 1);
    free(text);
    return rounded;
}
