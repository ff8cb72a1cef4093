// The options that choose kernels. Each kind gathers into one malloc'ed extended regular expression, which
// starts as NULL. Both functions return false after a complaint.
#pragma once

#include <stdbool.h>

bool filter_add_pattern(char **filter, const char *pattern);

// Takes compute-sanitizer's form: `kne=NAME,kns=PART`, or `regex=PATTERN`.
bool filter_add_symbols(char **filter, const char *pairs);
