// A kernel node of an executable graph, with what it takes to bring its bounds up to date.
#pragma once

#include "check/setups.h"
#include "check/table.h"

struct patchable {
    struct patchable *prev, *next;
    CUgraphNode handle, owner; // the owner is the outermost child-graph node that it is in
    struct setup *setup;       // NULL if its kernel is not checked
    CUDA_KERNEL_NODE_PARAMS parameters;
    uint64_t table_serial;
    uint64_t arguments[]; // laid out as the kernel sees them, the added one included
};

static inline uint64_t kernel_of_node(const CUDA_KERNEL_NODE_PARAMS *parameters) {
    return parameters->func ? (uintptr_t)parameters->func : (uintptr_t)parameters->kern;
}

// The setup that the node's added argument names, or NULL. The caller must release it. It also tells which
// kernel the node's handle is.
struct setup *setup_of_node(const CUDA_KERNEL_NODE_PARAMS *parameters);

struct patchable *patchable_create(CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *parameters);
// Appends the kernel nodes of a graph, and of the graphs in it.
void patchables_read(CUgraph graph, CUgraphNode owner, struct patchable **list);
void patchables_destroy(struct patchable *list);

// A graph that `is_for_device` may be launched again unseen.
void patchable_refresh(struct patchable *node, CUgraphExec graph, struct table table, uint32_t context,
                       bool is_for_device);
