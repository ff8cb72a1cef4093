// `cuwhy run --slice` loads this library too. It swaps modules as `check` does, and checks nothing.
#pragma once

#include "check/extension.h"

struct call;

// In place of checking_start().
void slicing_start(void);

// Makes the call, in parts or whole. Its stream is not being captured.
CUresult slicing_launch(const struct call *call, struct extension *extension);

// launches.c
CUresult pass_extended(const struct call *call, const struct extension *extension);
bool runs_in_own_context(const struct launch_record *launch);
