// Graphs of one kernel, and what only has to succeed.
#include "driver.h"

#include <stdio.h>
#include <unistd.h>

// NOLINTBEGIN(misc-unused-parameters)

struct CUgraphNode_st {
    CUfunction function;
    struct arguments arguments;
    void *each[3];
};

struct CUgraph_st {
    struct CUgraphNode_st node;
    bool is_destroyed;
};

struct CUgraphExec_st {
    struct CUgraphNode_st node;
    CUgraph source;
};

static void set(struct CUgraphNode_st *node, const CUDA_KERNEL_NODE_PARAMS *given) {
    *node =
        (struct CUgraphNode_st){given->func,
                                take_arguments(given->func, given->kernelParams, given->extra),
                                {&node->arguments.pointer, &node->arguments.index, node->arguments.added}};
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    *graph = calloc(1, sizeof **graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    graph->is_destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *parameters) {
    set(*node = &graph->node, parameters);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    *count = 1;
    if (nodes)
        *nodes = &graph->node;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    *type = CU_GRAPH_NODE_TYPE_KERNEL;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
    *parameters = (CUDA_KERNEL_NODE_PARAMS){node->function, 1, 1, 1, 1, 1, 1, 0, node->each};
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    *executable = malloc(sizeof **executable);
    **executable = (struct CUgraphExec_st){graph->node, graph};
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *parameters) {
    if (executable->source->is_destroyed || node != &executable->source->node)
        return CUDA_ERROR_INVALID_VALUE;
    set(&executable->node, parameters);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *result) {
    executable->node = graph->node;
    return CUDA_SUCCESS;
}

// NULL stands for a graph that has only copies.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    if (executable)
        run_kernel(executable->node.function, &executable->node.arguments);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = (CUcontext)cuCtxGetCurrent;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
                 ? 9
                 : attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS;
    return device ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = getenv("FAKE_CUDA_12") ? 12080 : 13000;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    *stream = (CUstream)cuStreamCreate;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    *event = (CUevent)cuEventCreate;
    return CUDA_SUCCESS;
}

volatile bool gpu_is_busy, gpu_is_awaited;

CUresult wait_for_gpu(void) {
    gpu_is_awaited = gpu_is_busy;
    for (int waited = 0; gpu_is_busy && waited < 8000; waited++)
        usleep(1000);
    if (gpu_is_busy)
        puts("deadlock");
    gpu_is_busy = false;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    return wait_for_gpu();
}

unsigned stream_queries;

CUresult cuStreamQuery(CUstream stream) {
    stream_queries++;
    return gpu_is_busy && getenv("FAKE_BUSY_STREAM") ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    gpu_is_awaited = gpu_is_busy;
    return gpu_is_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

#define SUCCEEDS(name, ...)      \
    CUresult name(__VA_ARGS__) { \
        return CUDA_SUCCESS;     \
    }
SUCCEEDS(cuInit, unsigned flags)
SUCCEEDS(cuLaunchGrid, CUfunction function, int width, int height)
SUCCEEDS(cuCtxDestroy, CUcontext context)
SUCCEEDS(cuStreamSynchronize, CUstream stream)
SUCCEEDS(cuEventRecord, CUevent event, CUstream stream)
SUCCEEDS(cuCtxRecordEvent, CUcontext context, CUevent event)
// NOLINTEND(misc-unused-parameters)
