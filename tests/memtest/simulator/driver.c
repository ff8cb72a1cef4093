// As much of the CUDA driver as `cuwhy memtest` calls.
#include "simulator/simulator.h"

#pragma GCC visibility push(default)
#include "machine/driver.h"
#pragma GCC visibility pop

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct gpu gpus[SIMULATED_GPUS];
_Thread_local struct gpu *gpu;
static int gpu_count;
static const double LEAK_SECONDS = 0.9;

int64_t setting(const char *variable) {
    const char *value = getenv(variable);
    return value ? strtoll(value, NULL, 0) : -1;
}

CUresult cuInit(unsigned flags) {
    struct settings given;
#define X(name) given.name = setting("SIMULATED_" #name);
    SETTINGS(X)
#undef X
    gpu_count = or_else(given.gpus, 1);
    for (int i = 0; i < gpu_count; i++) {
        memset(&gpus[i].settings, -1, sizeof given);
        gpus[i].size = or_else(given.memory_mib, 24) << 20;
        gpus[i].dram = aligned_alloc(REGION_BYTES, gpus[i].size);
        if (i == gpu_count - 1)
            gpus[i].settings = given;
    }
    return or_else(given.init_error, flags);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = SIMULATED_SMS,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = BLOCK_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = SHARED_BYTES / 2,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = CACHE_BYTES,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = or_else(gpus[device].settings.major, 5),
    };
    *value = values[which];
    return CUDA_SUCCESS;
}

// A function that cannot fail.
#define SIMPLY(signature, ...) \
    CUresult signature {       \
        __VA_ARGS__;           \
        return CUDA_SUCCESS;   \
    }

// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"
SIMPLY(cuDriverGetVersion(int *version), *version = CUDA_VERSION)
SIMPLY(cuGetErrorName(CUresult result, const char **name), *name = "CUDA_ERROR_SIMULATED")
SIMPLY(cuGetErrorString(CUresult result, const char **text), *text = "a simulated error")
SIMPLY(cuDeviceGetCount(int *count), *count = gpu_count)
SIMPLY(cuDeviceGet(CUdevice *device, int ordinal), *device = ordinal)
SIMPLY(cuDeviceGetName(char *name, int size, CUdevice device), snprintf(name, size, "Simulated GPU"))
SIMPLY(cuDeviceGetUuid(CUuuid *uuid, CUdevice device), memset(uuid, device, sizeof *uuid))
SIMPLY(cuDeviceGetPCIBusId(char *bus, int size, CUdevice device),
       snprintf(bus, size, "0000:0%d:00.0", device))
SIMPLY(cuDeviceTotalMem(size_t *size, CUdevice device), *size = gpus[device].size)
SIMPLY(cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device), *context = (CUcontext)&gpus[device])
SIMPLY(cuCtxSetCurrent(CUcontext context), gpu = (struct gpu *)context)
SIMPLY(cuCtxSynchronize(void), )
SIMPLY(cuModuleLoadData(CUmodule *module, const void *image), *module = (CUmodule)image)
SIMPLY(cuModuleUnload(CUmodule module), )
SIMPLY(cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value), )
SIMPLY(cuMemGetInfo(size_t *free, size_t *total), *total = gpu->size,
       *free = or_else(gpu->settings.free_mib, gpu->size >> 20) << 20)
SIMPLY(cuMemFree(CUdeviceptr address),
       free(address - (uint64_t)gpu->dram < gpu->size ? NULL : (void *)address))
SIMPLY(cuMemAllocHost(void **pointer, size_t size), *pointer = malloc(size))
SIMPLY(cuMemFreeHost(void *pointer), free(pointer))
SIMPLY(cuMemsetD8(CUdeviceptr address, unsigned char value, size_t size),
       memset((void *)address, value, size))

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    if (size < REGION_BYTES) {
        *address = (CUdeviceptr)malloc(size);
        return CUDA_SUCCESS;
    }
    if (size > gpu->size - gpu->allocated || size >> 20 > (uint64_t)gpu->settings.largest_mib)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = (CUdeviceptr)gpu->dram + gpu->allocated;
    // With a gap, so that running over the end of one piece does not land in the next.
    gpu->allocated += size + (gpu->settings.largest_mib < 0 ? 0 : REGION_BYTES);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *host, CUdeviceptr address, size_t size) {
    for (size_t done = 0; done < size; done += WORD_BYTES) {
        struct word word = load_cached(address + done);
        word.part[1] ^= gpu->settings.download > 0 && done == REGION_BYTES / 2;
        word.part[0] ^= gpu->settings.bad_log > 0 && gpu->launches > 2 && size < WORD_BYTES;
        memcpy((char *)host + done, &word, MIN(size - done, WORD_BYTES));
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr address, const void *host, size_t size) {
    for (size_t done = 0; done < size; done += WORD_BYTES) {
        struct word word = ((const struct word *)host)[done / WORD_BYTES];
        word.part[1] ^= gpu->settings.upload > 0 && done == REGION_BYTES / 2;
        store_word(address + done, word);
    }
    return CUDA_SUCCESS;
}

#define X(name, arguments)                        \
    static void call_##name(void *argument) {     \
        name(*(__typeof__(arguments) *)argument); \
    }
MEMTEST_KERNELS(X)
#undef X

// The name must be an entry of the real PTX too.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *wanted) {
    *function = NULL;
#define X(name, arguments)                                                               \
    if (strcmp(wanted, #name) == 0 && strstr((const char *)module, ".entry " #name "(")) \
        *function = (CUfunction)call_##name;
    MEMTEST_KERNELS(X)
#undef X
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned width, unsigned height, unsigned depth, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    if (!blocks || width * height > 1024 || shared_bytes > SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    if (++gpu->launches >= 100 && gpu->settings.launch_error > 0)
        return gpu->settings.launch_error;
    while (gpu->launches == 100 && gpu->settings.hang > 0) {
        any_gpu_hangs = true;
        pause();
    }
    if (gpu->launches > 1 && seconds() - gpu->last_active > LEAK_SECONDS)
        let_cells_leak();
    void (*kernel)(void *) = (void (*)(void *))function;
    unsigned phases = kernel == call_shared_memory ? SHARED_PHASES : 1;
    for (unsigned block = 0; block < blocks && gpu->settings.idle_kernels < 0; block++) {
        running =
            (struct thread){0, 0, width, height, block, blocks, (block + gpu->launches) % SIMULATED_SMS};
        for (; running.phase < phases; running.phase++)
            for (running.y = 0; running.y < height; running.y++)
                for (running.x = 0; running.x < width; running.x++)
                    kernel(arguments[0]);
    }
    // The tests of the SMs repeat for a set time, which a few launches now fill.
    skipped_microseconds += kernel == call_shared_memory || kernel == call_arithmetic ? 100000 : 0;
    skipped_microseconds += gpu->launches >= (uint64_t)gpu->settings.slow_from ? 3600000000 : 0;
    gpu->last_active = seconds();
    return CUDA_SUCCESS;
}
// NOLINTEND(misc-unused-parameters)
