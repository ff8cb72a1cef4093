// Also the hooks on the calls that put a kernel into a graph.
#include "check/setups.h"

#include "agent/contexts.h"
#include "agent/map.h"
#include "agent/stacks.h"
#include "check/canaries.h"
#include "check/layer.h"
#include "check/patches.h"
#include "check/replays.h"

#include <stdlib.h>

enum {
    RECENT = 1 << 16 // an executable graph keeps its own beyond these
};

static struct setup *recent[RECENT];
static struct map by_id;

struct setup *setup_find(uint64_t id) {
    return (struct setup *)map_get(&by_id, id);
}

void setup_release(struct setup *setup) {
    if (!setup || --setup->references)
        return;
    map_put(&by_id, setup->id, 0);
    program_release(setup->kernel.program);
    free(setup);
}

static struct launch_record describe(const struct call *call, uint64_t handle) {
    uint32_t kernel = kernel_of(handle);
    return (struct launch_record){
        .began = clock_now(), .kernel = kernel, .context = context_current(), .site = site_of(call, kernel)};
}

void setup_record(const struct call *call, uint64_t handle, const struct known_kernel *kernel,
                  struct extension *extension) {
    static uint64_t count;
    struct launch_record launch = describe(call, handle);
    struct setup *setup = malloc(sizeof *setup + kernel->checked->pointers.count * sizeof *setup->objects);
    extension_resolve(extension, kernel, launch.context, setup ? setup->objects : NULL);
    if (!setup)
        return;
    LOCKED;
    *setup = (struct setup){SETUP_ID | ++count, 1, *kernel, launch};
    kernel->program->references++;
    map_put(&by_id, setup->id, (uintptr_t)setup);
    setup_release(recent[count % RECENT]);
    recent[count % RECENT] = setup;
    extension->launch->id = setup->id;
}

void setup_watch(const struct call *call, uint64_t handle, struct given_arguments given) {
    struct launch_record launch = describe(call, handle);
    launch.arguments_size = arguments_size(launch.kernel, given);
    uint8_t *arguments = calloc(1, launch.arguments_size + 1);
    if (!arguments)
        return;
    arguments_copy(launch.kernel, given, arguments, launch.arguments_size);
    canaries_watch(&launch, arguments);
    free(arguments);
}

// How a call gives a node's parameters: their index, and then these.
enum {
    INDEX = 15,
    OLD_FORM = 16, // without the fields of CUDA 12
    ANY_NODE = 32,
    IN_EXECUTABLE = 64
};

static CUresult set_kernel_node(struct call *call) {
    int form = DETAIL(call);
    const CUgraphNodeParams *given = ARGUMENT(call, form & INDEX, const CUgraphNodeParams *);
    if (!given || (form & ANY_NODE && given->type != CU_GRAPH_NODE_TYPE_KERNEL))
        return form & IN_EXECUTABLE && given && given->type == CU_GRAPH_NODE_TYPE_GRAPH
                   ? replays_set_child(call, given->graph.graph)
                   : pass_down(call);
    CUgraphNodeParams any = {0};
    CUDA_KERNEL_NODE_PARAMS *node = (CUDA_KERNEL_NODE_PARAMS *)&any.kernel; // laid out alike
    if (form & ANY_NODE)
        any = *given;
    else
        memcpy(node, given, form & OLD_FORM ? sizeof(CUDA_KERNEL_NODE_PARAMS_v1) : sizeof *node);
    uint64_t handle = kernel_of_node(node);
    struct known_kernel kernel = graph_kernel(handle);
    struct given_arguments arguments = {node->kernelParams, node->extra};
    struct extension extension = {0};
    if (kernel.checked && extension_init(&extension, &kernel, arguments)) {
        setup_record(call, handle, &kernel, &extension);
        node->kernelParams = extension.given.each;
        node->extra = extension.given.extra;
    } else if (kernel.checked) {
        extension_deinit(&extension);
        return CUDA_ERROR_INVALID_VALUE;
    } else if (kernel.level == LEVEL_COARSE) {
        setup_watch(call, handle, arguments);
    }
    CUresult result = pass_with(call, form & INDEX, form & ANY_NODE ? (uintptr_t)&any : (uintptr_t)node);
    if (result == CUDA_SUCCESS && form & IN_EXECUTABLE)
        replays_set_node(ARGUMENT(call, 0, CUgraphExec), ARGUMENT(call, 1, CUgraphNode), node);
    extension_deinit(&extension);
    return result;
}

// The program may put the handle that it gets here into another node.
static CUresult get_kernel_node(struct call *call) {
    CUresult result = pass_down(call);
    CUDA_KERNEL_NODE_PARAMS node = {0};
    const CUgraphNodeParams *given = ARGUMENT(call, 1, const CUgraphNodeParams *);
    bool is_any = DETAIL(call) & ANY_NODE;
    if (result == CUDA_SUCCESS && (!is_any || given->type == CU_GRAPH_NODE_TYPE_KERNEL)) {
        memcpy(&node, is_any ? (const void *)&given->kernel : given,
               DETAIL(call) & OLD_FORM ? sizeof(CUDA_KERNEL_NODE_PARAMS_v1) : sizeof node);
        struct setup *setup = setup_of_node(&node);
        LOCKED;
        setup_release(setup);
    }
    return result;
}

const struct hook node_hooks[] = {
    {"cuGraphAddKernelNode", 10000, set_kernel_node, 4 | OLD_FORM},
    {"cuGraphAddKernelNode_v2", 12000, set_kernel_node, 4},
    {"cuGraphAddNode", 12020, set_kernel_node, 4 | ANY_NODE},
    {"cuGraphAddNode_v2", 12030, set_kernel_node, 5 | ANY_NODE},
    {"cuGraphAddNode_v3", 13040, set_kernel_node, 5 | ANY_NODE},
    {"cuGraphKernelNodeSetParams", 10000, set_kernel_node, 1 | OLD_FORM},
    {"cuGraphKernelNodeSetParams_v2", 12000, set_kernel_node, 1},
    {"cuGraphNodeSetParams", 12020, set_kernel_node, 1 | ANY_NODE},
    {"cuGraphNodeSetParams_v2", 13040, set_kernel_node, 1 | ANY_NODE},
    {"cuGraphExecKernelNodeSetParams", 10010, set_kernel_node, 2 | OLD_FORM | IN_EXECUTABLE},
    {"cuGraphExecKernelNodeSetParams_v2", 12000, set_kernel_node, 2 | IN_EXECUTABLE},
    {"cuGraphExecNodeSetParams", 12020, set_kernel_node, 2 | ANY_NODE | IN_EXECUTABLE},
    {"cuGraphKernelNodeGetParams", 10000, get_kernel_node, OLD_FORM},
    {"cuGraphKernelNodeGetParams_v2", 12000, get_kernel_node},
    {"cuGraphNodeGetParams", 13020, get_kernel_node, ANY_NODE},
    {0}};
