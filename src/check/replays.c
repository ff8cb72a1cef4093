#include "check/replays.h"

#include "agent/contexts.h"
#include "agent/map.h"
#include "check/layer.h"
#include "check/patches.h"
#include "check/tracking.h"

#include <stdlib.h>
#include <utlist.h>

// A node is patched by its handle in the graph that was instantiated, so that graph must stay.
struct source {
    CUgraph graph;
    uint32_t users;
    bool is_destroyed; // as far as the program knows
};

// The driver forbids using one from two threads at once, so its nodes need no lock.
struct executable {
    struct executable *prev, *next;
    struct source *source;
    struct patchable *nodes;
    uint64_t upheavals_seen, table_seen;
    bool uses_table, is_stale, is_for_device;
};

static struct executable *all;
static struct map sources, executables;

static struct executable *executable_of(uint64_t handle) {
    LOCKED;
    return (struct executable *)map_get(&executables, handle);
}

// Returns whether any node is checked.
static bool survey(struct executable *executable) {
    bool has_checked = false;
    for (const struct patchable *node = executable->nodes; node; node = node->next) {
        has_checked |= node->setup != NULL;
        executable->uses_table |= node->setup && node->setup->kernel.checked->uses_table;
    }
    executable->is_stale = true;
    return has_checked;
}

enum {
    WITH_FLAGS = 1,
    WITH_PARAMETERS
};

static uint64_t flags_of(const struct call *call) {
    return DETAIL(call) == WITH_PARAMETERS ? ARGUMENT(call, 2, const CUDA_GRAPH_INSTANTIATE_PARAMS *)->flags
           : DETAIL(call) == WITH_FLAGS    ? call->argument[2]
                                           : 0;
}

static CUresult instantiate(struct call *call) {
    CUresult result = pass_down(call);
    struct executable *executable = result == CUDA_SUCCESS ? calloc(1, sizeof *executable) : NULL;
    if (!executable)
        return result;
    patchables_read(ARGUMENT(call, 1, CUgraph), NULL, &executable->nodes);
    LOCKED;
    struct source *source = (struct source *)map_get(&sources, call->argument[1]);
    if (!survey(executable) || (!source && !(source = calloc(1, sizeof *source)))) {
        patchables_destroy(executable->nodes);
        free(executable);
        return result;
    }
    source->graph = ARGUMENT(call, 1, CUgraph);
    source->users++;
    executable->source = source;
    executable->is_for_device = flags_of(call) & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    DL_APPEND(all, executable);
    map_put(&sources, call->argument[1], (uintptr_t)source);
    map_put(&executables, *ARGUMENT(call, 0, uint64_t *), (uintptr_t)executable);
    return result;
}

static CUresult destroy_graph(struct call *call) {
    {
        LOCKED;
        struct source *source = (struct source *)map_get(&sources, call->argument[0]);
        if (source) {
            CUresult result = source->is_destroyed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
            source->is_destroyed = true;
            return result;
        }
    }
    return pass_down(call);
}

// The driver could not tell that the handle is gone.
static CUresult destroy_node(struct call *call) {
    CUgraphNode handle = ARGUMENT(call, 0, CUgraphNode);
    {
        LOCKED;
        for (struct executable *executable = all; executable; executable = executable->next)
            for (struct patchable *node = executable->nodes; node; node = node->next)
                if (node->handle == handle || node->owner == handle)
                    node->handle = NULL;
    }
    return pass_down(call);
}

static CUresult destroy_executable(struct call *call) {
    CUgraph unused = NULL;
    {
        LOCKED;
        struct executable *executable = executable_of(call->argument[0]);
        map_put(&executables, call->argument[0], 0);
        if (executable && !--executable->source->users) {
            unused = executable->source->is_destroyed ? executable->source->graph : NULL;
            map_put(&sources, (uintptr_t)executable->source->graph, 0);
            free(executable->source);
        }
        if (executable) {
            DL_DELETE(all, executable);
            patchables_destroy(executable->nodes);
        }
        free(executable);
    }
    CUresult result = pass_down(call);
    if (unused)
        (void)ASK(cuGraphDestroy, unused);
    return result;
}

// Puts the versions in place of the nodes that `handle` or `owner` names, or of all. They pair up in order.
static void replace(struct executable *executable, CUgraphNode handle, CUgraphNode owner,
                    struct patchable *versions) {
    LOCKED;
    struct patchable *old, *following, *replaced = NULL;
    DL_FOREACH_SAFE (executable->nodes, old, following) {
        struct patchable *version = versions;
        if ((handle && old->handle != handle) || (owner && old->owner != owner) || !version)
            continue;
        DL_DELETE(versions, version);
        version->handle = old->handle;
        version->owner = old->owner;
        DL_REPLACE_ELEM(executable->nodes, old, version);
        DL_APPEND(replaced, old);
    }
    patchables_destroy(replaced);
    patchables_destroy(versions);
    survey(executable);
}

void replays_set_node(CUgraphExec graph, CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *parameters) {
    struct executable *executable = executable_of((uintptr_t)graph);
    struct patchable *version = executable ? patchable_create(handle, parameters) : NULL, *list = NULL;
    if (version) {
        DL_APPEND(list, version);
        replace(executable, handle, NULL, list);
    } else if (known_kernel(kernel_of_node(parameters)).checked) {
        note_loss(LOST_PATCH);
    }
}

static CUresult read_again(struct call *call, CUgraph graph, CUgraphNode owner) {
    CUresult result = pass_down(call);
    struct executable *executable = result == CUDA_SUCCESS ? executable_of(call->argument[0]) : NULL;
    struct patchable *versions = NULL;
    if (result == CUDA_SUCCESS)
        patchables_read(graph, owner, &versions);
    if (executable) {
        replace(executable, NULL, owner, versions);
        return result;
    }
    // It had no checked kernel when it was made, so the handles that would patch one were not kept.
    if (survey(&(struct executable){.nodes = versions}))
        note_loss(LOST_PATCH);
    patchables_destroy(versions);
    return result;
}

CUresult replays_set_child(struct call *call, CUgraph child) {
    return read_again(call, child, ARGUMENT(call, 1, CUgraphNode));
}

static CUresult update_child(struct call *call) {
    return replays_set_child(call, ARGUMENT(call, 2, CUgraph));
}

static CUresult update(struct call *call) {
    return read_again(call, ARGUMENT(call, 1, CUgraph), NULL);
}

static CUresult replay(struct call *call) {
    graph_kernels_launched();
    struct executable *executable = executable_of(call->argument[0]);
    if (!executable)
        return pass_down(call);
    uint32_t context = context_current();
    bool uses_table = executable->uses_table;
    struct table table = uses_table ? table_acquire(context) : (struct table){0};
    uint64_t upheavals = __atomic_load_n(&tracking_upheavals, __ATOMIC_RELAXED);
    if (executable->is_stale || upheavals != executable->upheavals_seen ||
        table.serial != executable->table_seen)
        for (struct patchable *node = executable->nodes; node; node = node->next)
            if (node->setup)
                patchable_refresh(node, ARGUMENT(call, 0, CUgraphExec), table, context,
                                  executable->is_for_device);
    executable->is_stale = recording->check->wants_races; // each replay needs new serials
    executable->upheavals_seen = upheavals;
    executable->table_seen = table.serial;
    CUresult result = pass_down(call);
    if (uses_table)
        table_release();
    return result;
}

const struct hook replay_hooks[] = {{"cuGraphInstantiate", 10000, instantiate},
                                    {"cuGraphInstantiate_v2", 11000, instantiate},
                                    {"cuGraphInstantiateWithFlags", 11040, instantiate, WITH_FLAGS},
                                    {"cuGraphInstantiateWithParams", 12000, instantiate, WITH_PARAMETERS},
                                    {"cuGraphExecUpdate", 10020, update},
                                    {"cuGraphExecUpdate_v2", 12000, update},
                                    {"cuGraphExecChildGraphNodeSetParams", 11010, update_child},
                                    {"cuGraphDestroy", 10000, destroy_graph},
                                    {"cuGraphDestroyNode", 10000, destroy_node},
                                    {"cuGraphExecDestroy", 10000, destroy_executable},
                                    {"cuGraphLaunch", 10000, replay},
                                    {0}};
