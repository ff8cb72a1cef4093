// Does the steps in its arguments on the stand-in driver. A step is VERB, then letters for buffers and
// numbers, joined by colons; a buffer may have bytes added, as in `poke:b-4:1`. It prints what a test cannot
// see otherwise.
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

CUdeviceptr make_tensor(size_t size, void *stream);
void drop_tensor(CUdeviceptr address);
extern volatile bool gpu_is_busy, gpu_is_awaited;
extern unsigned stream_queries;

static CUdeviceptr buffers[26];
static CUmodule module;
static CUgraphExec executable;
static const char *verb;
static CUdeviceptr *buffer, pointer;
static long number;

static bool is(const char *name) {
    return strcmp(verb, name) == 0;
}

static CUfunction kernel(const char *name) {
    CUfunction function;
    cuModuleGetFunction(&function, module, name);
    return function;
}

static void load(const char *path) {
    static char image[1 << 20];
    FILE *file = fopen(path, "r");
    size_t size = file ? fread(image, 1, sizeof image - 1, file) : 0;
    image[size] = 0;
    if (file)
        fclose(file);
    CUlinkState link;
    void *cubin;
    const void *units[] = {image, NULL};
    const struct {
        uint32_t magic, version;
        const void *fatbin, *units;
    } wrapper = {0x466243b1, 2, "", units};
    if (is("link") && !cuLinkCreate(0, NULL, NULL, &link) &&
        !cuLinkAddData(link, CU_JIT_INPUT_PTX, image, size, "", 0, NULL, NULL) &&
        !cuLinkComplete(link, &cubin, &size))
        cuModuleLoadData(&module, cubin);
    else if (is("library"))
        cuLibraryLoadData((CUlibrary *)&module, &wrapper, NULL, NULL, 0, NULL, NULL, 0);
    else if (is("file"))
        cuModuleLoad(&module, path);
    else
        cuModuleLoadData(&module, image);
}

static bool do_memory(void) {
    static char zeros[1 << 16];
    CUdeviceptr start = 0;
    size_t size = 0, total;
    if (is("alloc"))
        printf("%s", cuMemAlloc(buffer, number) ? "no memory\n" : ""); // ORIGIN
    else if (is("pooled"))
        cuMemAllocAsync(buffer, number, NULL);
    else if (is("managed"))
        cuMemAllocManaged(buffer, number, CU_MEM_ATTACH_GLOBAL);
    else if (is("export"))
        cuIpcGetMemHandle(&(CUipcMemHandle){0}, pointer);
    else if (is("offer")) // to a network card
        cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, pointer);
    else if (is("pinned"))
        cuMemAllocHost((void **)buffer, number);
    else if (is("unpin"))
        cuMemFreeHost((void *)pointer);
    else if (is("tensor") || is("side-tensor"))
        *buffer = make_tensor(number, is("tensor") ? NULL : CU_STREAM_PER_THREAD);
    else if (is("drop"))
        drop_tensor(pointer);
    else if (is("reserve"))
        cuMemAddressReserve(buffer, number, 0, 0, 0);
    else if (is("map"))
        cuMemMap(pointer, number, 0, 0, 0);
    else if (is("host"))
        *buffer = (uintptr_t)zeros;
    else if (is("free"))
        printf("%s", cuMemFree(pointer) ? "not freed\n" : ""); // FREE
    else if (is("return"))
        cuMemFreeAsync(pointer, NULL);
    else if (is("copy"))
        printf("copy %d\n", cuMemcpyHtoD(pointer, zeros, number));
    else if (is("range"))
        printf("range %zu\n", cuMemGetAddressRange(&start, &size, pointer) ? 0 : size);
    else if (is("used"))
        printf("used %zu\n", cuMemGetInfo(&size, &total) ? 0 : total - size);
    else if (is("peek"))
        printf("peek %d\n", ((int *)pointer)[number]);
    else if (is("from"))
        printf("from %ld\n", (long)(pointer - buffers[25]));
    else
        return false;
    return true;
}

static bool do_launch(void) {
    static CUdeviceptr holder;
    bool is_through = strstr(verb, "through"), is_update = strstr(verb, "update");
    if (is_through && (holder || !cuMemAlloc(&holder, sizeof holder)))
        *(CUdeviceptr *)holder = pointer;
    CUfunction function = kernel(is_through || is("read") ? "poke_through"
                                 : is("shared")           ? "poke_shared"
                                                          : "poke");
    uint64_t block[] = {is_through ? holder : pointer, number};
    void *each[] = {&block[0], &block[1]};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, block, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof block}, NULL};
    CUgraph graph;
    CUgraphNode node;
    size_t count = 0, offset, size;
    if (is("poke") || is("read") || is("through") || is("block") || is("shared")) {
        void **given = is("block") ? NULL : each;
        cuLaunchKernel(function, 4, 1, 1, 8, 1, 1, 0, NULL, given, given ? NULL : extra); // LAUNCH
    } else if (is("refused")) {
        cuLaunchKernel(function, 0, 1, 1, 8, 1, 1, 0, NULL, each, NULL);
    } else if (is("legacy-through")) {
        cuLaunchGrid(function, 1, 1);
    } else if (is("graph") || is("graph-through") || is_update) {
        cuGraphCreate(&graph, 0);
        CUDA_KERNEL_NODE_PARAMS parameters = {function, 1, 1, 1, 1, 1, 1, 0, each};
        cuGraphAddKernelNode(&node, graph, NULL, 0, &parameters); // NODE
        is_update ? cuGraphExecUpdate(executable, graph, NULL) : cuGraphInstantiate(&executable, graph, 0);
        cuGraphDestroy(graph);
    } else if (is("replay")) {
        cuGraphLaunch(executable, NULL);
    } else if (is("parameters")) {
        while (!cuFuncGetParamInfo(function, count, &offset, &size))
            count++;
        printf("parameters %zu\n", count);
    } else {
        return false;
    }
    return true;
}

// Launches what the busy GPU is waiting for, once another thread is waiting for the GPU.
static void *relieve(void *unused) {
    while (!gpu_is_awaited)
        usleep(1000);
    void *each[] = {&(CUdeviceptr *){buffers}, &(long){0}};
    cuLaunchKernel(kernel("poke_through"), 1, 1, 1, 1, 1, 1, 0, NULL, each, NULL);
    puts("relieved");
    gpu_is_busy = false;
    return unused;
}

static void do_step(char *step) {
    verb = strsep(&step, ":");
    char *operand = strsep(&step, ":");
    bool has_buffer = operand && *operand >= 'a' && *operand <= 'z';
    buffer = &buffers[has_buffer ? *operand - 'a' : 0];
    pointer = *buffer + (has_buffer ? strtol(operand + 1, NULL, 10) : 0);
    number = step ? strtol(step, NULL, 10) : 0;
    CUcontext context;
    if (operand && (is("load") || is("link") || is("library") || is("file")))
        load(operand);
    else if (is("unload"))
        cuModuleUnload(module);
    else if (is("sync"))
        cuCtxSynchronize();
    else if (is("reset") && !cuCtxGetCurrent(&context))
        cuCtxDestroy(context);
    else if (is("busy") || is("idle"))
        gpu_is_busy = is("busy");
    else if (is("queries")) // since it was last asked
        printf("queries %u\n", __atomic_exchange_n(&stream_queries, 0, __ATOMIC_RELAXED));
    else if (is("relieve"))
        pthread_create(&(pthread_t){0}, NULL, relieve, NULL);
    else if (is("say"))
        fputs("the program goes on\n", stderr);
    else if (is("linger"))
        usleep(500000);
    else if (is("kill"))
        raise(SIGKILL);
    else if (is("fail"))
        exit(3);
    else if (!do_memory() && !do_launch())
        abort();
}

int main(int argc, char **argv) {
    cuInit(0);
    for (int i = 1; i < argc; i++)
        do_step(argv[i]);
}
