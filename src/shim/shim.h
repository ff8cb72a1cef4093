// The shim is preloaded into every process under `cuwhy run`, whatever its C library, so it needs only a few
// old, unversioned symbols. It loads the agent when a process first uses the CUDA driver.
#pragma once

#define DRIVER_LIBRARY "libcuda.so.1"
#define SHIM_LIBRARY "libcuwhy-shim.so"
#define AGENT_LIBRARY "libcuwhy-agent.so"
#define CHECK_LIBRARY "libcuwhy-check.so" // in its place, if this variable is set:
#define VARIABLE_CHECK "CUWHY_CHECK"      // to "bounds", and any of ",leaks", ",init" and ",races"
#define SLICE_WISH "slice "               // how its value starts under `run --slice`; nanoseconds follow

typedef void *symbol_lookup(void *handle, const char *name);

// The agent's record of this thread. It is the shim's, since only a library loaded at start-up is sure of the
// fast kind of thread-local storage.
extern __thread void *cuwhy_thread __attribute__((visibility("default"), tls_model("initial-exec")));

// The function to call in place of `real`, which the driver exports as `name`.
// `look_up` is the dlsym behind the shim.
void *cuwhy_agent_wrap(const char *name, void *real, void *driver, symbol_lookup *look_up);

// Whether the driver has given out this address. Safe in a signal handler.
_Bool cuwhy_agent_knows(const void *address);
