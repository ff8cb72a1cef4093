#include "monitor/suppressions.h"

#include "base/memory.h"
#include "base/prefix.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_LINE = 4096,
    LARGEST_FILE = 1 << 20
};

static bool is_key(const char *key) {
    static const char *const keys[] = {
        "class",       "cause",       "kernel",          "symbol",          "library",    "file",
        "path",        "line",        "access",          "space",           "variable",   "use",
        "launch.file", "launch.line", "allocation.file", "allocation.line", "other.file", "other.line"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

static bool read_rule(json_t *rules, char *line, struct error *error) {
    json_t *rule = NULL;
    for (char *word; (word = strsep(&line, " \t")) && *word != '#';) {
        char *pattern = strchr(word, '=');
        if (!*word)
            continue;
        if (!pattern)
            return fail(error, "\"%s\" is not KEY=PATTERN", word);
        *pattern++ = 0;
        if (!is_key(word))
            return fail(error, "\"%s\" is no key; docs/check.md lists them", word);
        if (!*pattern || strchr("\"'", *pattern))
            return fail(error, "\"%s\" needs a pattern, without quotes; ? stands for a space", word);
        if (json_object_get(rule, word))
            return fail(error, "\"%s\" comes twice; give each pattern a line of its own", word);
        if (!rule)
            json_array_append_new(rules, rule = json_object());
        json_object_set_new(rule, word, json_string_nocheck(pattern));
    }
    return true;
}

// Editors may put a byte-order mark first, and end lines with a carriage return.
static bool read_lines(json_t *rules, char *text, const char *path, struct error *error) {
    static const char mark[] = "\xef\xbb\xbf";
    for (size_t number = 1; *text; number++) {
        char *line = text + (starts_with(text, mark) ? strlen(mark) : 0);
        size_t length = strcspn(line, "\r\n");
        text = line + length + (line[length] != 0) + (strncmp(line + length, "\r\n", 2) == 0);
        line[length] = 0;
        struct error reason;
        if (length > LONGEST_LINE)
            return fail(error, "%s:%zu: a line may have at most %d bytes", path, number, LONGEST_LINE);
        if (!read_rule(rules, line, &reason))
            return fail(error, "%s:%zu: %s", path, number, reason.message);
    }
    return true;
}

bool suppressions_read(json_t *rules, const char *path, struct error *error) {
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot read %s: %m", path);
    AUTO_FREE char *text = xcalloc(LARGEST_FILE + 2, 1);
    size_t size = fread(text, 1, LARGEST_FILE + 1, file);
    bool is_read = !ferror(file) || fail(error, "cannot read %s: %m", path);
    fclose(file);
    if (!is_read)
        return false;
    if (size > LARGEST_FILE)
        return fail(error, "%s is larger than 1 MiB, the limit for suppressions", path);
    if (strlen(text) < size)
        return fail(error, "%s is not UTF-8 text", path);
    if (*text == '<')
        return fail(error,
                    "%s is XML, as compute-sanitizer's suppressions are; docs/check.md has cuwhy's form",
                    path);
    return read_lines(rules, text, path, error);
}

static bool matches(const json_t *finding, const char *key, const char *pattern) {
    const char *dot = strchr(key, '.');
    const json_t *value = dot ? json_object_get(json_object_getn(finding, key, dot - key), dot + 1)
                              : json_object_get(finding, key);
    AUTO_FREE char *number = json_is_integer(value) ? xasprintf("%lld", json_integer_value(value)) : NULL;
    const char *text = number ? number : json_string_value(value);
    return text && fnmatch(pattern, text, 0) == 0;
}

bool is_suppressed(const json_t *rules, const json_t *finding) {
    size_t index;
    json_t *rule, *pattern;
    json_array_foreach (rules, index, rule) {
        const char *key;
        bool all_match = true;
        json_object_foreach (rule, key, pattern)
            all_match = all_match && matches(finding, key, json_string_value(pattern));
        if (all_match)
            return true;
    }
    return false;
}
