// Under `run --slice` a dump shows a part of a launch, whose blocks are numbered from 0 in a row.
#pragma once

#include "symbols/gpu_fault.h"

// Gives the fault the grid and the block that the program knows, or takes them away if they cannot be told.
void restore_sliced_block(struct gpu_fault *fault, const struct capture *capture);
