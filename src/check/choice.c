#include "check/choice.h"

#include "base/names.h"
#include "capture/protocol.h"

#include <pthread.h>
#include <regex.h>
#include <stdlib.h>

enum {
    NAMES,
    SYMBOLS,
    EXCLUDED_SYMBOLS,
    FILTER_COUNT
};

static const char *const variables[FILTER_COUNT] = {VARIABLE_KERNEL, VARIABLE_SYMBOLS,
                                                    VARIABLE_EXCLUDED_SYMBOLS};
static regex_t patterns[FILTER_COUNT];
static bool is_given[FILTER_COUNT];

static void compile_patterns(void) {
    for (size_t i = 0; i < FILTER_COUNT; i++) {
        const char *text = getenv(variables[i]);
        is_given[i] = text && regcomp(&patterns[i], text, REG_EXTENDED | REG_NOSUB) == 0;
    }
}

static bool matches(size_t filter, const char *text) {
    return is_given[filter] && regexec(&patterns[filter], text, 0, NULL, 0) == 0;
}

bool is_chosen(const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_patterns);
    char *name = is_given[NAMES] ? name_bare(symbol) : NULL;
    bool is_included =
        (!is_given[NAMES] && !is_given[SYMBOLS]) || matches(NAMES, name) || matches(SYMBOLS, symbol);
    free(name);
    return is_included && !matches(EXCLUDED_SYMBOLS, symbol);
}

void choice_add_to_key(struct cache_key *key) {
    for (size_t i = 0; i < FILTER_COUNT; i++) {
        const char *text = getenv(variables[i]) ?: "";
        cache_key_add(key, text, strlen(text));
    }
}
