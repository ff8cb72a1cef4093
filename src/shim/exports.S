// What the shim exports. dlsym looks at who called it, so it must be left by a jump.
#include "shim/processor.h"

redirector dlsym, shim_choose_dlsym

signal_return shim_signal_return

.hidden shim_first_call, shim_exports_start, shim_exports_end
.globl shim_exports_start, shim_exports_end
redirector shim_first_call, shim_bind

shim_exports_start:
#define DRIVER_FUNCTION(name) export name, shim_first_call
#include "driver_functions.def"
shim_exports_end:
