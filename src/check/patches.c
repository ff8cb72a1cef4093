#include "check/patches.h"

#include "check/bounds.h"
#include "check/layer.h"
#include "check/races.h"

#include <stdlib.h>
#include <utlist.h>

static const struct check_launch *added_argument(const CUDA_KERNEL_NODE_PARAMS *parameters,
                                                 const struct ptx_kernel *checked) {
    if (parameters->kernelParams)
        return parameters->kernelParams[checked->parameter_count];
    for (void **extra = parameters->extra; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            return (const void *)((const char *)extra[1] + checked->launch_offset);
    return NULL;
}

struct setup *setup_of_node(const CUDA_KERNEL_NODE_PARAMS *parameters) {
    const struct ptx_kernel *checked = known_kernel(kernel_of_node(parameters)).checked;
    const void *added = checked ? added_argument(parameters, checked) : NULL;
    struct check_launch launch = {0};
    if (added)
        memcpy(&launch, added, sizeof launch);
    LOCKED;
    struct setup *setup = setup_find(launch.id);
    if (setup) {
        setup->references++;
        known_kernel_set(kernel_of_node(parameters), setup->kernel);
    }
    return setup;
}

struct patchable *patchable_create(CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *parameters) {
    struct setup *setup = setup_of_node(parameters);
    const struct ptx_kernel *checked = setup && setup->launch.kernel ? setup->kernel.checked : NULL;
    struct patchable *node =
        calloc(1, sizeof *node + (checked ? checked->launch_offset + checked->launch_bytes : 0));
    if (node)
        *node =
            (struct patchable){.handle = handle, .setup = checked ? setup : NULL, .parameters = *parameters};
    if (node && checked) {
        arguments_copy(setup->launch.kernel,
                       (struct given_arguments){parameters->kernelParams, parameters->extra},
                       (uint8_t *)node->arguments, checked->parameter_bytes);
        memcpy((char *)node->arguments + checked->launch_offset, added_argument(parameters, checked),
               checked->launch_bytes);
    } else {
        LOCKED;
        setup_release(setup);
    }
    return node;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the driver itself recurses
void patchables_read(CUgraph graph, CUgraphNode owner, struct patchable **list) {
    size_t count = 0;
    CUgraphNode *handles =
        ASK(cuGraphGetNodes, graph, 0, &count) && count ? calloc(count, sizeof(void *)) : NULL;
    if (!handles || !ASK(cuGraphGetNodes, graph, handles, &count))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        CUDA_KERNEL_NODE_PARAMS parameters = {0};
        CUgraph child;
        struct patchable *node;
        (void)ASK(cuGraphNodeGetType, handles[i], &type);
        if (type == CU_GRAPH_NODE_TYPE_GRAPH && ASK(cuGraphChildGraphNodeGetGraph, handles[i], &child))
            patchables_read(child, owner ? owner : handles[i], list);
        if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL) // the driver does not tell what is inside
            note_loss(LOST_PATCH);
        if (type == CU_GRAPH_NODE_TYPE_KERNEL &&
            ASK(cuGraphKernelNodeGetParams_v2, handles[i], &parameters) &&
            (node = patchable_create(handles[i], &parameters))) {
            node->owner = owner;
            DL_APPEND(*list, node);
        }
    }
    free(handles);
}

void patchables_destroy(struct patchable *list) {
    LOCKED;
    struct patchable *node, *following;
    DL_FOREACH_SAFE (list, node, following) {
        setup_release(node->setup);
        free(node);
    }
}

// Only what the driver has freed or mapped counts. Returns whether the bounds have changed.
static bool refresh_bounds(struct setup *setup, size_t index, uint64_t value, struct check_bounds *bounds) {
    const struct allocation_record *frozen = &setup->objects[index];
    struct check_bounds now;
    struct allocation_record record;
    bounds_resolve((struct resolving){setup->launch.context}, 1, &value, &now, &record);
    bool is_frozen = frozen->kind == ALLOCATION_TENSOR || frozen->kind == ALLOCATION_GRAPH;
    if ((is_frozen && now.begin != now.end) || memcmp(&now, bounds, sizeof now) == 0)
        return false;
    // Another buffer has the address now. Whether the program meant that cannot be told.
    *bounds = record.kind == ALLOCATION_TENSOR ? CHECK_UNKNOWN : now;
    return true;
}

static bool set_parameters(struct patchable *node, CUgraphExec graph) {
    const struct kernel_record *kernel = &recording->kernels[node->setup->launch.kernel];
    void **each = malloc((kernel->parameter_count + 1) * sizeof *each);
    if (!each)
        return false;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        each[i] = (char *)node->arguments + recording->parameters[kernel->first_parameter + i].offset;
    each[kernel->parameter_count] = (char *)node->arguments + node->setup->kernel.checked->launch_offset;
    node->parameters.kernelParams = each;
    node->parameters.extra = NULL;
    CUresult result = node->handle ? driver_call(driver.cuGraphExecKernelNodeSetParams_v2,
                                                 WORDS(graph, node->handle, &node->parameters, 0, 0, 0))
                                   : CUDA_ERROR_INVALID_VALUE;
    free(each);
    return result == CUDA_SUCCESS;
}

void patchable_refresh(struct patchable *node, CUgraphExec graph, struct table table, uint32_t context,
                       bool is_for_device) {
    const struct known_kernel *kernel = &node->setup->kernel;
    struct check_launch *launch = (void *)((char *)node->arguments + kernel->checked->launch_offset);
    if (!launch->reports)
        return;
    if (!kernel->checked->uses_table || node->setup->launch.context != context)
        table = (struct table){0};
    if (kernel->checked->uses_table && !table.address)
        note_loss(LOST_TABLE);
    bool has_changed = table.serial != node->table_serial;
    node->table_serial = table.serial;
    launch->table = table.address;
    for (size_t i = 0; i < kernel->checked->pointers.count; i++) {
        uint64_t value;
        memcpy(&value, (char *)node->arguments + pointers_of(kernel)[i].offset, sizeof value);
        has_changed |= refresh_bounds(node->setup, i, value, &launch->bounds[i]);
        check_set_room(launch, kernel->checked->pointers.count, i, (int64_t)value);
    }
    if (!kernel->checked->checks_races) {
        if (has_changed && !set_parameters(node, graph))
            note_loss(LOST_PATCH);
        return;
    }
    struct race_launch *races = race_launch_in(kernel->checked, launch), before = *races;
    races_keep_shadow(context);
    races_supply(kernel->checked, launch,
                 node->setup->launch.context == context && !is_for_device ? context : 0);
    if (!set_parameters(node, graph)) {
        note_loss(LOST_PATCH | LOST_SHADOW);
        *races = before;
        races_disown(before.serial);
    }
}
