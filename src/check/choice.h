// Which kernels the user wants checked.
#pragma once

#include "check/cache.h"

bool is_chosen(const char *symbol);

// Folds in all that the choice depends on.
void choice_add_to_key(struct cache_key *key);
