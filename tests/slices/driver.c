// A stand-in driver for `run --slice`, with two streams. Its kernel is `spin` of kernels.cu, under any name;
// one that was rewritten keeps the contract of abi/slice.h. The GPU runs WAVE blocks at once, and its clock
// moves only with them, so times are exact and cost nothing.
//
// With FAKE_WATCHDOG, a launch of more milliseconds than that ends the context with error 702.
// FAKE_FIXED_QUEUE ignores the wish for a larger queue, and FAKE_SLOW_CALLS lets threads overtake each other.
#include "driver.h"

#include "abi/slice.h"

#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

enum {
    WAVE = 100,
    QUEUE_SIZE = 1024,
    LARGEST_SCALE = 4,
    MOST_THREADS_DEEP = 64
};

struct CUfunc_st {
    char name[32];
    CUmodule module;
    bool is_rewritten;
};

struct CUevent_st {
    _Atomic int pending;
    uint64_t time;
};

struct work {
    struct spin spin;
    struct slice_launch part;
    uint32_t blocks, value, words, *word;
    CUevent event;
};

static struct lane {
    struct work queue[LARGEST_SCALE * QUEUE_SIZE];
    _Atomic size_t submitted, done;
    bool is_between_parts;
} lanes[2];

static size_t queue_size = QUEUE_SIZE;
static _Atomic CUresult failure;
static uint64_t nanoseconds = 1;
static void *registered;
_Atomic bool gpu_is_held, was_interleaved;
_Atomic unsigned pace;
_Atomic uint64_t kernel_launches;

static void run_blocks(struct lane *lane, const struct work *work) {
    struct slice_cell *cell = (struct slice_cell *)work->part.cell;
    uint32_t block = cell ? cell[-1].front & ~SLICE_CLOSED : 0, end = block + work->blocks;
    uint64_t began = nanoseconds;
    if (cell && (cell->began || cell->front))
        abort();
    if (lane->is_between_parts && !block)
        was_interleaved = true;
    if (!cell && pace)
        usleep(1000 * pace);
    if (work->spin.spoilt)
        work->spin.spoilt->microseconds = 2 * work->spin.microseconds;
    struct slice_log log = {began, block, work->blocks};
    end = cell && end > work->part.blocks ? work->part.blocks : end;
    while (block < end && (!cell || (int64_t)(nanoseconds - began) <= work->part.nanoseconds)) {
        bool is_slow = false;
        for (int i = 0; i < WAVE && block < end; i++, block++) {
            is_slow |= block >= work->spin.first_slow;
            work->spin.counts[block]++;
        }
        nanoseconds += is_slow ? 1000ull * work->spin.microseconds : 1000;
    }
    lane->is_between_parts = cell && block < work->part.blocks;
    if (cell) {
        *cell = (struct slice_cell){began, block | (block < end ? SLICE_CLOSED : 0)};
        struct slice_log *own = (struct slice_log *)work->part.log;
        own->first = log.first;
        own->blocks = log.blocks;
        __atomic_store_n(&own->began, log.began, __ATOMIC_RELEASE);
    }
    const char *limit = getenv("FAKE_WATCHDOG");
    if (limit && nanoseconds - began > 1000000 * strtoull(limit, NULL, 10))
        failure = CUDA_ERROR_LAUNCH_TIMEOUT;
}

static bool take_work(struct lane *lane) {
    if (lane->done == lane->submitted || (gpu_is_held && lane == lanes))
        return false;
    const struct work *work = &lane->queue[lane->done % queue_size];
    if (work->blocks)
        run_blocks(lane, work);
    for (uint32_t i = 0; i < work->words; i++)
        work->word[i] = work->value;
    if (work->event) {
        work->event->time = nanoseconds;
        work->event->pending--;
    }
    lane->done++;
    return true;
}

static void *work_through(void *unused) {
    while (!failure)
        if (!take_work(&lanes[0]) && !take_work(&lanes[1]))
            usleep(100);
    return unused;
}

static CUresult submit(CUstream stream, struct work work) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct lane *lane = &lanes[stream == SECOND_STREAM];
    for (bool is_queued = false; !is_queued && !failure;) {
        pthread_mutex_lock(&lock);
        if ((is_queued = lane->submitted - lane->done < queue_size)) {
            lane->queue[lane->submitted % queue_size] = work;
            lane->submitted++;
        }
        pthread_mutex_unlock(&lock);
        if (!is_queued || getenv("FAKE_SLOW_CALLS"))
            usleep(100);
    }
    return failure;
}

CUresult cuInit(unsigned flags) {
    if (strcmp(getenv("CUDA_SCALE_LAUNCH_QUEUES") ?: "", "4x") == 0 && !getenv("FAKE_FIXED_QUEUE"))
        queue_size *= LARGEST_SCALE;
    return pthread_create(&(pthread_t){0}, NULL, work_through, NULL);
}

CUresult cuCtxSynchronize(void) {
    for (struct lane *lane = lanes; lane < lanes + 2; lane++)
        while (!failure && lane->done != lane->submitted)
            usleep(100);
    return failure;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **each, void **extra) {
    struct work work = {*(struct spin *)each[0],
                        .blocks = config->gridDimX * config->gridDimY * config->gridDimZ};
    if (!work.blocks || config->gridDimY > UINT16_MAX || config->blockDimZ > MOST_THREADS_DEEP)
        return CUDA_ERROR_INVALID_VALUE;
    if (function->is_rewritten)
        memcpy(&work.part, each[1], sizeof work.part);
    kernel_launches++;
    return submit(config->hStream, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **each,
                        void **extra) {
    return cuLaunchKernelEx(&(CUlaunchConfig){x, y, z, block_x, block_y, block_z, shared, stream}, function,
                            each, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                                   unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                                   void **each) {
    return cuLaunchKernelEx(&(CUlaunchConfig){x, y, z}, function, each, NULL);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
    return submit(stream, (struct work){.word = (uint32_t *)address, .value = value, .words = count});
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
    return cuMemsetD32Async(address, value, 1, stream);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    event->pending++;
    return submit(stream, (struct work){.event = event});
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    if (failure || start->pending || end->pending)
        return failure ? failure : CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(end->time - start->time) / 1e6f;
    return CUDA_SUCCESS;
}

// A module is its image.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    char head[48];
    snprintf(head, sizeof head, ".entry %s(", name);
    const char *list = strstr((const char *)module, head),
               *added = list ? strstr(list, "__cuwhy_launch") : NULL;
    *function = malloc(sizeof **function);
    **function = (struct CUfunc_st){"", module, added && added < strchr(list, ')')};
    snprintf((*function)->name, sizeof(*function)->name, "%s", name);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    *offset = index * sizeof(struct spin);
    *size = index ? sizeof(struct slice_launch) : sizeof(struct spin);
    return index <= function->is_rewritten ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *memory, unsigned flags) {
    *address = (CUdeviceptr)memory;
    return registered && !getenv("FAKE_NO_MAPPING") ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
             : attribute == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT
                 ? getenv("FAKE_WATCHDOG") != NULL
                 : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
    return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

#define DOES(statement, name, ...) \
    CUresult name(__VA_ARGS__) {   \
        statement;                 \
        return CUDA_SUCCESS;       \
    }
DOES(*version = 13000, cuDriverGetVersion, int *version)
DOES(*context = (CUcontext)lanes, cuCtxGetCurrent, CUcontext *context)
DOES(*device = 0, cuCtxGetDevice, CUdevice *device)
DOES(*event = calloc(1, sizeof **event), cuEventCreate, CUevent *event, unsigned flags)
DOES(*address = (CUdeviceptr)memset(malloc(size), 0xa5, size), cuMemAlloc, CUdeviceptr *address, size_t size)
DOES(registered = memory, cuMemHostRegister, void *memory, size_t size, unsigned flags)
DOES(*module = (CUmodule)strdup(image), cuModuleLoadData, CUmodule *module, const void *image)
DOES(cuModuleLoadData(module, image), cuModuleLoadDataEx, CUmodule *module, const void *image, unsigned count,
     CUjit_option *options, void **values)
DOES(*library = (CUlibrary)image, cuLibraryLoadData, CUlibrary *library, const void *image,
     CUjit_option *options, void **values, unsigned count, CUlibraryOption *more, void **more_values,
     unsigned more_count)
DOES(*kernel = NULL, cuLibraryGetKernel, CUkernel *kernel, CUlibrary library, const char *name)
DOES(*value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 16 : 0, cuKernelGetAttribute, int *value,
     CUfunction_attribute attribute, CUkernel kernel, CUdevice device)
DOES(*name = function->name, cuFuncGetName, const char **name, CUfunction function)
DOES(*module = function->module, cuFuncGetModule, CUmodule *module, CUfunction function)
DOES(*blocks = WAVE, cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, CUfunction function,
     int threads, size_t shared)
// NOLINTEND(misc-unused-parameters)
