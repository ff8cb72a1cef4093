// A CUDA program that does what its arguments say, one step each. Built with BY_ADDRESS, it reaches the
// driver as the runtime does; otherwise it is linked to it. Markers name the lines that tests look for.
#include "helper.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIND(name) static __typeof__(name) *call_##name;
#include "functions.def"
#undef FIND

static void find_driver(void) {
#ifdef BY_ADDRESS
    __typeof__(cuGetProcAddress) *find = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
#define FIND(name) find(#name, (void **)&call_##name, 12000, 0, NULL);
#else
#define FIND(name) call_##name = name;
#endif
#include "functions.def"
    call_cuInit(0);
}

static CUdeviceptr input, output;
static int faults;
static void *arguments[] = {&input, &output, &faults};
static volatile int callback_status = -1;

static void *wait_deaf(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    printf("thread %d\n", call_cuCtxSynchronize());
    return unused;
}

static void on_callback(CUstream stream __attribute__((unused)), CUresult status, void *to) {
    *(int *)to = status;
}

static bool process_step(const char *step, const char *value) {
    int number = (int)strtol(value, NULL, 10), status;
    if (strcmp(step, "exit") == 0) {
        exit(number);
    } else if (strcmp(step, "quit") == 0) { // as MPI_Abort and Python's forked workers do
        _exit(number);
    } else if (strcmp(step, "refuse") == 0) {
        setenv("FAKE_REFUSE", value, true);
    } else if (strcmp(step, "signal") == 0) {
        raise(number);
    } else if (strcmp(step, "kill-group") == 0) {
        kill(0, SIGKILL);
    } else if (strcmp(step, "sleep") == 0) {
        usleep(number * 1000);
    } else if (strcmp(step, "say") == 0) {
        fprintf(stderr, "%s\n", value);
    } else if (strcmp(step, "fork") == 0) { // the child does the rest
        if (fork()) {
            wait(&status);
            fprintf(stderr, "child %d\n", status);
            exit(0);
        }
    } else {
        return false;
    }
    return true;
}

static CUfunction kernel;

static void hoard(void) {
    call_cuMemAlloc(&(CUdeviceptr){0}, 1ul << 33);
}

static void free_output(void) {
    call_cuMemFree(output);
}

// Calls that the step `refuse` can make fail, or that fail by themselves.
static bool refusable_step(const char *step, long number) {
    static char host[8192];
    if (strcmp(step, "hoard") == 0) { // NOLINT(bugprone-branch-clone)
        hoard();
    } else if (strcmp(step, "hoard-again") == 0) { // the same line, by another stack
        hoard();
    } else if (strcmp(step, "allocate") == 0) {
        call_cuMemAlloc(&(CUdeviceptr){0}, number);
    } else if (strcmp(step, "copy-at") == 0) {
        call_cuMemcpyHtoD(output + number, host, 400);
    } else if (strcmp(step, "copy-rows") == 0) {
        call_cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                         .srcHost = host,
                                         .srcPitch = 400,
                                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                         .dstDevice = output,
                                         .dstPitch = 100,
                                         .WidthInBytes = 400,
                                         .Height = number});
    } else if (strcmp(step, "grid") == 0) {
        call_cuLaunchKernel(kernel, number, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL);
    } else if (strcmp(step, "shared") == 0) {
        call_cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, number, NULL, arguments, NULL);
    } else if (strcmp(step, "context") == 0) {
        call_cuDevicePrimaryCtxRetain(&(CUcontext){0}, (CUdevice)number);
    } else if (strcmp(step, "destroy") == 0) {
        call_cuCtxDestroy((CUcontext)1);
    } else if (strcmp(step, "allocate-by-helper") == 0) {
        output = allocate_bytes(call_cuMemAlloc, number); // caller
    } else if (strcmp(step, "free-at-exit") == 0) {
        atexit(free_output);
    } else {
        return false;
    }
    return true;
}

static void driver_step(const char *step, const char *value) {
    long number = strtol(value, NULL, 10);
    static CUstream stream;
    if (strcmp(step, "start") == 0) {
        find_driver();
        call_cuMemAlloc(&input, 1024);
        call_cuMemAlloc(&output, 4000); // allocation
    } else if (strcmp(step, "kernel") == 0) {
        call_cuModuleGetFunction(&kernel, NULL, value);
    } else if (strcmp(step, "launch") == 0) {
        while (number--)
            call_cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, stream, arguments, NULL); // healthy launch
    } else if (strcmp(step, "fault") == 0) {
        faults = 1;
        call_cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, stream, arguments, NULL); // faulting launch
        faults = 0;
    } else if (strcmp(step, "stream") == 0) {
        stream = (CUstream)number;
    } else if (strcmp(step, "stream-wait") == 0) {
        call_cuStreamSynchronize(stream);
    } else if (strcmp(step, "free") == 0) {
        call_cuMemFree(output);              // free
    } else if (strcmp(step, "cover") == 0) { // host memory takes the place of the buffer
        if (mmap((void *)(output & -4096), 8192, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
            abort();
        output += number;
    } else if (strcmp(step, "device") == 0) {
        call_cuCtxSetCurrent((CUcontext)(number + 1));
    } else if (strcmp(step, "memset") == 0) {
        call_cuMemsetD8(output, 0, 4000); // memset
    } else if (strcmp(step, "churn") == 0) {
        for (CUdeviceptr address; number--; call_cuMemFree(address))
            call_cuMemAlloc(&address, 64);
    } else if (strcmp(step, "point") == 0) {
        output = strcmp(value, "host") == 0 ? (CUdeviceptr)&callback_status : 0;
    } else if (strcmp(step, "wait") == 0) {
        printf("wait %d\n", call_cuCtxSynchronize()); // wait
    } else if (strcmp(step, "threads") == 0) {
        pthread_t threads[4];
        call_cuStreamAddCallback(NULL, on_callback, (void *)&callback_status, 0);
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, wait_deaf, NULL);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
        while (callback_status < 0)
            usleep(1000);
        printf("callback %d\n", callback_status);
    } else if (strcmp(step, "private-wait") == 0) {
        CUresult (*private_wait)(void);
        call_cuGetExportTable((const void **)&private_wait, NULL);
        private_wait();
    } else if (!refusable_step(step, number)) {
        abort();
    }
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *step = strsep(&value, "=");
        if (!process_step(step, value ? value : "1"))
            driver_step(step, value ? value : "1");
    }
    return 0;
}
