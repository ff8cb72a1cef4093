#include "agent/intercept.h"

#include "agent/driver.h"
#include "agent/dump.h"
#include "agent/fault.h"
#include "agent/fences.h"
#include "agent/python.h"
#include "agent/recorder.h"
#include "agent/refusals.h"
#include "agent/runtime.h"
#include "agent/tracks.h"
#include "agent/watcher.h"
#include "base/prefix.h"
#include "shim/processor.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

extern const char agent_stubs[];

static struct entry entries[STUB_COUNT];
static symbol_lookup *next_dlsym;

static CUresult initialise(struct call *call);
static CUresult get_address(struct call *call);

// These two work before there is a recording.
static const struct hook entry_hooks[] = {{"cuInit", 2000, initialise},
                                          {"cuGetProcAddress", 11030, get_address},
                                          {"cuGetProcAddress_v2", 12000, get_address},
                                          {0}};

static const struct hook *const hook_lists[] = {
    entry_hooks, allocation_hooks, callback_hooks, code_hooks,   context_hooks,
    dump_hooks,  graph_hooks,      launch_hooks,   stream_hooks, NULL};

// The runtime verifies the first. The next never fail or wait, and the last three take floats.
static const char *const untouched[] = {"cuGetExportTable",
                                        "cuGetErrorName",
                                        "cuGetErrorString",
                                        "cuCtxGetCurrent",
                                        "cuParamSetf",
                                        "cuTexRefSetMipmapLevelBias",
                                        "cuTexRefSetMipmapLevelClamp",
                                        NULL};

// What a real driver still answers after a fault, by prefix.
static const char *const queries[] = {"cuCtxGetApiVersion",
                                      "cuCtxGetDevice",
                                      "cuCtxGetFlags",
                                      "cuCtxGetId",
                                      "cuCtxPopCurrent",
                                      "cuCtxPushCurrent",
                                      "cuCtxSetCurrent",
                                      "cuDeviceCanAccessPeer",
                                      "cuDeviceComputeCapability",
                                      "cuDeviceGet",
                                      "cuDevicePrimaryCtxGetState",
                                      "cuDevicePrimaryCtxRetain",
                                      "cuDeviceTotalMem",
                                      "cuDriverGetVersion",
                                      "cuGetProcAddress",
                                      "cuGraphCreate",
                                      "cuGraphDestroy",
                                      "cuInit",
                                      "cuModuleGetLoadingMode",
                                      "cuPointerGetAttribute",
                                      "cuThreadExchangeStreamCaptureMode",
                                      NULL};

static bool starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static CUresult run(struct call *call) {
    return call->entry->hook ? call->entry->hook->run(call) : forward(call);
}

static __attribute__((noinline)) CUresult run_waiting(struct call *call) {
    CHECKING(checking_before_wait(call));
    wait_begin(call);
    if (call->entry->reveals != REVEALS_NOTHING)
        fence_before(call);
    CUresult result = run(call);
    wait_end(call, result);
    CHECKING(checking_after_wait(call, result == CUDA_SUCCESS));
    return result;
}

__attribute__((used)) CUresult agent_dispatch(uint32_t index, uint64_t *arguments,
                                              const uintptr_t *return_slot) {
    struct call call = {&entries[index], recording ? thread_self() : NULL, return_slot, arguments};
    const struct hook *hook = call.entry->hook;
    if (__builtin_expect(!call.thread || call.thread->inside, false))
        return hook && (hook->run == initialise || hook->run == get_address)
                   ? hook->run(&call)
                   : call_unguarded(call.entry->real, arguments);

    int saved_errno = *call.thread->errno_address;
    call.thread->is_in_hook = true;
    CUresult result = call.entry->may_wait ? run_waiting(&call) : run(&call);
    call.thread->is_in_hook = false;
    if (!call.entry->is_launch)
        call.thread->context = 0;
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        fault_notice(&call, result);
        refusal_record(&call, result);
    } else if (call.thread->open_refusal && result == CUDA_SUCCESS) {
        refusal_follow(&call);
    }
    *call.thread->errno_address = saved_errno;
    return result;
}

typedef const struct hook *hook_finder(const struct hook *const *lists, const char *name,
                                       const void *context);

static void *stub_for(const char *name, void *real, hook_finder *find, const void *context,
                      bool is_per_thread) {
    static size_t count;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (starts_with_any(name, untouched))
        return real;
    const struct hook *hook = find(hook_lists, name, context);
    CHECKING(const struct hook *lower = find(checking_hook_lists, name, context));
    pthread_mutex_lock(&lock);
    size_t index = 0;
    while (index < count && (entries[index].real != real || entries[index].is_per_thread != is_per_thread ||
                             entries[index].hook != hook CHECKING(|| entries[index].lower != lower)))
        index++;
    if (index == count && count < STUB_COUNT) {
        struct entry *entry = &entries[count++];
        *entry = (struct entry){real, hook, starts_with_any(name, queries) ? INSIDE_QUERY : INSIDE,
                                what_call_reveals(name), is_per_thread};
        snprintf(entry->name, sizeof entry->name, "%.*s", (int)strcspn(name, "_"), name);
        entry->may_wait = call_may_wait(entry->name, entry->reveals);
        entry->is_launch = hook && hook->run == launch_hooks->run;
        CHECKING(entry->lower = lower);
    }
    pthread_mutex_unlock(&lock);
    return index < STUB_COUNT ? (void *)(agent_stubs + index * STUB_BYTES) : real;
}

// `suffix` is where _ptds or _ptsz starts in the name, or NULL.
static const struct hook *hook_exported_as(const struct hook *const *lists, const char *name,
                                           const void *suffix) {
    size_t length = suffix ? (size_t)((const char *)suffix - name) : strlen(name);
    for (; *lists; lists++)
        for (const struct hook *hook = *lists; hook->name; hook++)
            if (strncmp(hook->name, name, length) == 0 && !hook->name[length])
                return hook;
    return NULL;
}

__attribute__((visibility("default"))) void *cuwhy_agent_wrap(const char *name, void *real, void *library,
                                                              symbol_lookup *look_up) {
    // Not under a lock, which would be taken both over and under the loader's. Doing it twice is harmless.
    if (!__atomic_load_n(&next_dlsym, __ATOMIC_ACQUIRE)) {
        driver_bind(library, look_up);
        __atomic_store_n(&next_dlsym, look_up, __ATOMIC_RELEASE);
    }
    const char *suffix = strstr(name, "_pt");
    return stub_for(name, real, hook_exported_as, suffix, suffix);
}

// Whether the driver gives this function for the version that the hook was written for. Asking, and not
// comparing numbers, keeps a hook off a future version whose signature has changed.
static bool hook_fits(const struct hook *hook, const struct call *request, void *real) {
    char name[sizeof entries->name];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(hook->name, "_"), hook->name);
    void *found = NULL;
    const uint64_t *arguments = WORDS(name, &found, hook->since, request->argument[3], 0, 0, 0);
    return call_unguarded(request->entry->real, arguments) == CUDA_SUCCESS && found == real;
}

static const struct hook *hook_asked_for(const struct hook *const *lists, const char *name,
                                         const void *request) {
    void *real = *ARGUMENT((const struct call *)request, 1, void **);
    for (; *lists; lists++)
        for (const struct hook *hook = *lists; hook->name; hook++)
            if (starts_with(hook->name, name) && hook_fits(hook, request, real))
                return hook;
    return NULL;
}

static CUresult get_address(struct call *call) {
    CUresult result = forward(call);
    const char *name = ARGUMENT(call, 0, const char *);
    void **function = ARGUMENT(call, 1, void **);
    runtime_notice_version(ARGUMENT(call, 2, int));
    if (result != CUDA_SUCCESS || !name || !function || !*function)
        return result;
    *function = stub_for(name, *function, hook_asked_for, call,
                         call->argument[3] & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    return result;
}

static CUresult initialise(struct call *call) {
    static bool has_looked_for_python;
    int saved_errno = errno;
    if (!__atomic_exchange_n(&has_looked_for_python, true, __ATOMIC_RELAXED)) {
        python_bind(next_dlsym);
        dlerror();
    }
    recorder_start();
    CUresult result = forward(call);
    if (recording && result == CUDA_SUCCESS) {
        dump_enable();
        tracks_start();
        CHECKING(checking_start());
    } else if (recording && !call->thread && (call->thread = thread_self())) {
        refusal_record(call, result);
    }
    errno = saved_errno;
    return result;
}
