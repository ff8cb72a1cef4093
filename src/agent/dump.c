#include "agent/dump.h"

#include "agent/driver.h"
#include "agent/fault.h"
#include "agent/intercept.h"
#include "agent/modules.h"
#include "agent/recorder.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

// A dump that outgrows the file size limit would kill the program. PyTorch's reach about 100 MB.
#define ROOM_FOR_A_DUMP (1ull << 30)

size_t dump_size(void) {
    struct stat status;
    return fstat(recorder_dump_descriptor(), &status) == 0 ? status.st_size : 0;
}

static volatile bool is_announced; // a dump was begun, though it may not have been written

// The driver ends every dump with abort(), on a thread of its own. If that call were skipped, the queued
// kernels would run on corrupt data. So the thread stays here, and the GPU stays stopped.
static _Noreturn void on_driver_abort(void) {
    if (!recording || recording->process->dump_state != DUMP_ENABLED || (!is_announced && !dump_size()))
        abort();
    fault_park();
}

// The driver announces each dump on the program's standard error. This one is ours, not the program's.
static size_t write_unless_announcement(const void *text, size_t size, size_t count, FILE *file) {
    static const char announcement[] = "Starting GPU coredump generation";
    bool is_ours = file == stderr && recording && recording->process->dump_state == DUMP_ENABLED &&
                   size * count >= sizeof announcement &&
                   memcmp(text, announcement, sizeof announcement - 1) == 0;
    if (is_ours)
        is_announced = true;
    return is_ours ? count : fwrite(text, size, count, file);
}

static void *choose_fwrite(struct loaded object __attribute__((unused)),
                           const ElfW(Sym) * import __attribute__((unused)), const char *name,
                           void *current) {
    return same_text(name, "fwrite") ? (void *)write_unless_announcement : current;
}

static void silence_announcement(void) {
    void *library = dlopen("libcudadebugger.so.1", RTLD_LAZY | RTLD_LOCAL);
    struct link_map *object;
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &object) == 0)
        module_redirect(object->l_ld, choose_fwrite);
    dlerror();
}

static void *choose_abort(struct loaded object __attribute__((unused)),
                          const ElfW(Sym) * import __attribute__((unused)), const char *name, void *current) {
    return same_text(name, "abort") ? (void *)on_driver_abort : current;
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && strcmp(value, "0") != 0;
}

// The driver refuses to be watched twice: cuda-gdb traces the process, and compute-sanitizer injects itself.
static bool is_under_debugger(void) {
    char line[64];
    bool is_traced = false;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        is_traced |= strncmp(line, "TracerPid:", 10) == 0 && strtol(line + 10, NULL, 10) != 0;
    if (status)
        fclose(status);
    return is_traced || getenv("NV_SANITIZER_INJECTION_PORT_BASE");
}

static bool is_under_mps(void) {
    int is_enabled = 0;
    for (int device = 0;
         !is_enabled && ASK(cuDeviceGetAttribute, &is_enabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);
         device++) {
    }
    return is_enabled;
}

static bool set(CUcoredumpSettings setting, const void *value, size_t size) {
    return ASK(cuCoredumpSetAttributeGlobal, setting, value, &size);
}

static enum dump_state try_to_enable(void) {
    struct rlimit limit;
    if (getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") || is_set("CUDA_ENABLE_USER_TRIGGERED_COREDUMP") ||
        is_set("CUDA_DEVICE_WAITS_ON_EXCEPTION") || getenv("CUDA_COREDUMP_FILE") ||
        getenv("CUDA_COREDUMP_GENERATION_FLAGS"))
        return DUMP_USERS_OWN;
    if (is_set(VARIABLE_NO_DUMP))
        return DUMP_DECLINED;
    if (is_under_debugger())
        return DUMP_UNDER_DEBUGGER;
    if (is_under_mps())
        return DUMP_UNDER_MPS;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < ROOM_FOR_A_DUMP)
        return DUMP_FILE_LIMIT;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", recorder_dump_descriptor());
    unsigned flags = CU_COREDUMP_LIGHTWEIGHT_FLAGS;
    bool is_on = access(path, W_OK) == 0 && set(CU_COREDUMP_GENERATION_FLAGS, &flags, sizeof flags) &&
                 module_redirect(driver.cuDriverGetVersion, choose_abort) &&
                 set(CU_COREDUMP_FILE, path, strlen(path) + 1) &&
                 set(CU_COREDUMP_ENABLE_ON_EXCEPTION, &(bool){true}, sizeof(bool));
    if (is_on)
        silence_announcement();
    return is_on ? DUMP_ENABLED : DUMP_UNSUPPORTED;
}

static void enable(void) {
    (void)ASK(cuDriverGetVersion, &recording->process->driver_version);
    recording->process->dump_state = try_to_enable();
}

void dump_enable(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enable);
}

bool dump_enable_trigger(const char *pipe) {
    unsigned flags = CU_COREDUMP_LIGHTWEIGHT_FLAGS | CU_COREDUMP_SKIP_ABORT;
    return set(CU_COREDUMP_PIPE, pipe, strlen(pipe) + 1) &&
           set(CU_COREDUMP_ENABLE_USER_TRIGGER, &(bool){true}, sizeof(bool)) &&
           set(CU_COREDUMP_GENERATION_FLAGS, &flags, sizeof flags);
}

// A program that sets up dumps itself gets the driver's defaults back first.
static CUresult hand_over(struct call *call) {
    if (recording->process->dump_state == DUMP_ENABLED) {
        static const char default_file[] = "core_%t_%h_%p.nvcudmp";
        recording->process->dump_state = DUMP_USERS_OWN;
        set(CU_COREDUMP_ENABLE_ON_EXCEPTION, &(bool){false}, sizeof(bool));
        set(CU_COREDUMP_FILE, default_file, sizeof default_file);
        set(CU_COREDUMP_GENERATION_FLAGS, &(unsigned){CU_COREDUMP_DEFAULT_FLAGS}, sizeof(unsigned));
    }
    return forward(call);
}

const struct hook dump_hooks[] = {
    {"cuCoredumpSetAttribute", 12010, hand_over}, {"cuCoredumpSetAttributeGlobal", 12010, hand_over}, {0}};
