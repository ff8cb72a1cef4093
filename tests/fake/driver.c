// A stand-in for the CUDA driver that behaves as a real one was measured to around a fault. Every kernel
// takes two pointers and an int, and faults if the int is not zero. With dumps on, a thread of the driver
// then copies the file FAKE_DUMP to the dump's path and aborts, and every wait blocks for ever; but only if
// an event was recorded after the launch, as a real wait may miss a kernel's last store.
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static char dump_path[1024];
static bool dumps_are_on;
static volatile bool has_faulted, has_halted;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// With FAKE_REFUSE set, the next call that can be refused returns that error.
static CUresult refusal(void) {
    const char *value = getenv("FAKE_REFUSE");
    CUresult result = value ? (CUresult)strtol(value, NULL, 10) : CUDA_SUCCESS;
    if (value)
        unsetenv("FAKE_REFUSE");
    return result;
}

CUresult cuInit(unsigned flags) {
    return refusal();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return refusal();
}

CUresult cuCtxDestroy(CUcontext context) {
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    return to ? refusal() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy) {
    return refusal();
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    *free = 4ul << 30;
    *total = 16ul << 30;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = 13000;
    return CUDA_SUCCESS;
}

// A context's handle is one more than its GPU's number.
static uintptr_t current = 1;

CUresult cuCtxSetCurrent(CUcontext context) {
    current = (uintptr_t)context;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count) {
    return current == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
    snprintf(text, size, "0000:%02X:00.0", 0x3b + device);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = (CUcontext)current;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = (CUdevice)current - 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        *value = getenv("FAKE_MPS") != NULL;
        break;
    default:
        *value = 0;
    }
    return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuCoredumpSetAttributeGlobal(CUcoredumpSettings setting, void *value, size_t *size) {
    if (setting == CU_COREDUMP_FILE)
        snprintf(dump_path, sizeof dump_path, "%s", (const char *)value);
    if (setting == CU_COREDUMP_ENABLE_ON_EXCEPTION)
        dumps_are_on = *(bool *)value;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    static const char *names[16];
    size_t index = 0;
    while (names[index] && strcmp(names[index], name) != 0)
        index++;
    names[index] = names[index] ? names[index] : strdup(name);
    *function = (CUfunction)names[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    *name = (const char *)function;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    *offset = 8 * index;
    *size = index < 2 ? 8 : 4;
    return index < 3 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxSynchronize(void) {
    if (!has_faulted || (dumps_are_on && !has_halted))
        return CUDA_SUCCESS;
    if (dumps_are_on)
        pthread_mutex_lock(&lock);
    return CUDA_ERROR_ILLEGAL_ADDRESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    return cuCtxSynchronize();
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) {
    *flags = CU_STREAM_DEFAULT;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    *event = (CUevent)&has_halted;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    has_halted = has_faulted;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    static CUdeviceptr next = 0x300000000000;
    if (size >= 1ul << 33 || refusal())
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = __atomic_fetch_add(&next, size + 4096, __ATOMIC_RELAXED);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    CUresult result = refusal();
    return result ? result : cuCtxSynchronize();
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags) {
    if (!has_faulted || !dumps_are_on)
        callback(stream, has_faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
}

static void *dump_and_abort(void *unused) {
    usleep(50000);
    has_halted = true;
    void *debugger = dlopen("libcudadebugger.so.1", RTLD_LAZY);
    if (debugger)
        ((void (*)(void))dlsym(debugger, "announce_dump"))();
    const char *source = getenv("FAKE_DUMP");
    int from = source ? open(source, O_RDONLY) : -1, to = open(dump_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    while (sendfile(to, from, NULL, 1 << 20) > 0) {
    }
    abort();
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra) {
    CUresult result = grid_x ? refusal() : CUDA_ERROR_INVALID_VALUE;
    if (result)
        return result;
    if (*(int *)arguments[2] && !has_faulted) {
        pthread_t thread;
        pthread_mutex_lock(&lock);
        has_faulted = true;
        if (dumps_are_on)
            pthread_create(&thread, NULL, dump_and_abort, NULL);
    }
    return getenv("CUDA_LAUNCH_BLOCKING") ? cuCtxSynchronize() : CUDA_SUCCESS;
}

static CUresult private_wait(void) {
    has_halted = has_faulted;
    return cuCtxSynchronize();
}

// A way in that no interposer sees, as the runtime has.
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    *table = private_wait;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
#define FIND(known)                \
    if (strcmp(name, #known) == 0) \
        *function = known;
    *function = NULL;
#include "functions.def"
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
// NOLINTEND(misc-unused-parameters)
