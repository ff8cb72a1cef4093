#include "shim/shim.h"

#include "shim/compilers.h"
#include "shim/crash.h"
#include "shim/loaded.h"
#include "shim/names.h"
#include "shim/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

__thread void *cuwhy_thread;

struct export {
    void *target;
    const char *name;
};

// AddressSanitizer refuses to start behind a preloaded library unless it is told not to mind.
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

static symbol_lookup *next_dlsym(void) {
    static void *next;
    return next_definition(&next, "dlsym");
}

// glibc's start files call this before each object's constructors, with its relocations done and other loads
// shut out. A program built with -pg has its own, and then only our constructor and dlsym restore the names.
static __attribute__((constructor)) void start(void) {
    restore_names();
}
EXPORTED void __gmon_start__(void) __attribute__((alias("start")));

static bool has_driver_prefix(const char *name) {
    return name && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

// NULL until the program loads the driver. The reference is kept, since wrappers point into it.
static void *loaded_driver(void) {
    static void *driver;
    if (!driver)
        driver = NEXT(dlopen)(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    return driver;
}

static void *wrapped(const char *name, void *real) {
    static __typeof__(cuwhy_agent_wrap) *wrap;
    const char *own_path = own_object()->l_name, *slash = strrchr(own_path, '/');
    char path[PATH_MAX + sizeof AGENT_LIBRARY];
    if (!wrap && slash && slash - own_path < PATH_MAX) {
        _Static_assert(sizeof AGENT_LIBRARY == sizeof CHECK_LIBRARY, "one length serves both");
        const char *file = getenv(VARIABLE_CHECK) ? CHECK_LIBRARY : AGENT_LIBRARY;
        memcpy(mempcpy(path, own_path, slash + 1 - own_path), file, sizeof AGENT_LIBRARY);
        void *agent = NEXT(dlopen)(path, RTLD_NOW | RTLD_LOCAL);
        wrap = agent ? next_dlsym()(agent, "cuwhy_agent_wrap") : NULL;
        if (wrap)
            crash_watch(next_dlsym()(agent, "cuwhy_agent_knows"));
    }
    void *result = wrap ? wrap(name, real, loaded_driver(), next_dlsym()) : real;
    dlerror(); // our own failed lookups are not the program's
    return result;
}

void *shim_choose_dlsym(void *arguments[]) {
    void *handle = arguments[0];
    const char *name = arguments[1];
    if (handle != RTLD_NEXT && is_compiler_call(name) &&
        (arguments[0] = with_line_tables(next_dlsym()(handle, name))))
        return NULL;
    arguments[0] = handle;
    if (!has_driver_prefix(name) || handle == RTLD_NEXT)
        return next_dlsym();
    int saved_errno = errno;
    restore_names();
    void *driver = loaded_driver(), *found = next_dlsym()(handle, name);
    void *in_driver = driver ? next_dlsym()(driver, name) : NULL;
    bool is_ours = is_export(found);
    if (is_ours) { // the program must find only what is really there
        found = next_dlsym()(RTLD_NEXT, name);
        found = found ? found : in_driver;
    }
    bool is_drivers = in_driver && (is_ours || found == in_driver);
    if (is_drivers || is_ours)
        arguments[0] = is_drivers ? wrapped(name, found) : next_dlsym()(RTLD_NEXT, name);
    errno = saved_errno;
    return is_drivers || is_ours ? NULL : next_dlsym();
}

// The first call of an exported function comes here.
void *shim_bind(void *arguments[], struct export *export) {
    int saved_errno = errno;
    void *driver = loaded_driver(), *real = next_dlsym()(RTLD_NEXT, export->name);
    if (!real && driver)
        real = next_dlsym()(driver, export->name);
    struct export found = {real, export->name};
    if (real && driver)
        found.target = export->target = wrapped(export->name, real);
    else if (!real) // a library's own stub, which will load the driver
        found.target = definition_elsewhere(export->name);
    dlerror();
    if (!found.target)
        arguments[0] = (void *)500; // CUDA_ERROR_NOT_FOUND
    errno = saved_errno;
    return found.target;
}
