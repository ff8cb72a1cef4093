// What happens in the process when a kernel faults.
#pragma once

#include "agent/intercept.h"

// Whether the error ends the process's use of the GPU.
bool is_fatal(CUresult result);

// A call of the program's has failed. If its error is one that ends the use of the GPU, and this is the
// first such call, it is recorded and waits until the report is out.
void fault_notice(const struct call *call, CUresult result);

// Called on the driver's thread when its dump is complete. Gives the program the error that it would have got
// without a dump, and keeps that thread from going on.
_Noreturn void fault_park(void);
