#include "cli/kernel_filter.h"

#include "base/memory.h"
#include "cli/command.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

bool filter_add_pattern(char **filter, const char *pattern) {
    regex_t compiled;
    int code = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char reason[128];
        regerror(code, &compiled, reason, sizeof reason);
        complain("\"%s\" is not an extended regular expression: %s", pattern, reason);
        return false;
    }
    regfree(&compiled);
    *filter = reconcat(*filter, *filter ? *filter : "", *filter ? "|" : "", pattern, NULL);
    return true;
}

static bool add_literal(char **filter, const char *text, bool is_whole) {
    AUTO_FREE char *pattern = xmalloc(2 * strlen(text) + sizeof "^$");
    char *out = stpcpy(pattern, is_whole ? "^" : "");
    for (; *text; *out++ = *text++)
        if (strchr(".[\\()*+?{|^$", *text))
            *out++ = '\\';
    stpcpy(out, is_whole ? "$" : "");
    return filter_add_pattern(filter, pattern);
}

// POSIX takes these without complaint, but to mean something else.
static bool has_perls_syntax(const char *pattern) {
    for (const char *at = pattern; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (isalnum((unsigned char)at[1]) && !strchr("wWbB", at[1]))
            return true;
    return strstr(pattern, "+?") || strstr(pattern, "}?");
}

static const char *value_for(const char *pair, const char *key) {
    size_t length = strlen(key);
    return strncmp(pair, key, length) == 0 && pair[length] == '=' && pair[length + 1] ? pair + length + 1
                                                                                      : NULL;
}

bool filter_add_symbols(char **filter, const char *pairs) {
    const char *pattern = value_for(pairs, "regex");
    if (pattern && has_perls_syntax(pattern)) {
        complain("\"%s\" must be a POSIX extended regular expression: write [0-9] for \\d", pattern);
        return false;
    }
    if (pattern)
        return filter_add_pattern(filter, pattern);
    AUTO_FREE char *copy = xstrdup(pairs);
    for (char *rest = copy, *pair; (pair = strsep(&rest, ","));) {
        const char *whole = value_for(pair, "kne") ?: value_for(pair, "kernel_name"),
                   *part = value_for(pair, "kns") ?: value_for(pair, "kernel_substring");
        if (!whole && !part)
            complain("\"%s\" is not kne=NAME, kns=PART, or regex=PATTERN on its own", pair);
        if (!(whole || part) || !add_literal(filter, whole ? whole : part, whole))
            return false;
    }
    return true;
}
