#include "agent/allocations.h"

#include "agent/contexts.h"
#include "agent/driver.h"
#include "agent/map.h"
#include "agent/recorder.h"
#include "agent/stacks.h"
#include "agent/streams.h"

static struct map live; // address to row

// The rows that were freed, oldest first.
static uint32_t freed[CAPACITY_allocations];
static size_t freed_first, freed_count;

// The caller holds the lock.
static void retire(uint32_t row, struct site site) {
    struct allocation_record *allocation = &recording->allocations[row];
    allocation->freed_at = site;
    allocation->freed = clock_tick();
    CHECKING(checking_freed(allocation));
    // A graph allocates this again at each replay, so a pointer to it is never stale.
    if (allocation->kind == ALLOCATION_GRAPH)
        allocation->kind = ALLOCATION_NONE;
    map_put(&live, allocation->address, 0);
    freed[(freed_first + freed_count++) % CAPACITY_allocations] = row;
}

static uint32_t take_row(void) {
    uint32_t row = freed_count < FREED_KEPT ? RESERVE(allocations, 1) : 0;
    if (row || !freed_count)
        return row;
    freed_count--;
    return freed[freed_first++ % CAPACITY_allocations];
}

static void add(const struct call *call, enum allocation_kind kind, uint64_t address, uint64_t size) {
    if (!address || !size)
        return;
    struct allocation_record allocation = {address,
                                           size,
                                           .allocated_at = site_of(call, 0),
                                           .kind = kind,
                                           .context = context_current(),
                                           .milliseconds = recorder_milliseconds()};
    LOCKED;
    uint32_t row = map_get(&live, address);
    if (row && kind == ALLOCATION_VARIABLE)
        return;
    if (row) // another thread has freed it and not yet said so, or it went with its module or graph
        retire(row, (struct site){0});
    allocation.allocated = clock_tick();
    CHECKING(checking_allocated(&allocation));
    if (!(row = take_row())) {
        recording->process->losses |= LOST_ALLOCATIONS;
        return;
    }
    recording->allocations[row] = allocation;
    map_put(&live, address, row);
}

static uint64_t made(const struct call *call, int index) {
    return call->argument[index] ? *ARGUMENT(call, index, uint64_t *) : 0;
}

static CUresult allocate(struct call *call) {
    CUresult result = forward(call);
    if (result == CUDA_SUCCESS)
        add(call, call->entry->hook->detail, made(call, 0), call->argument[1]);
    return result;
}

static CUresult allocate_pitched(struct call *call) {
    CUresult result = forward(call);
    if (result == CUDA_SUCCESS)
        add(call, ALLOCATION_DEVICE, made(call, 0), made(call, 1) * call->argument[3]);
    return result;
}

static CUresult allocate_in_stream(struct call *call) {
    CUresult result = forward(call);
    bool is_captured = stream_is_capturing(stream_meant(call, call->argument[call->entry->hook->detail]));
    if (result == CUDA_SUCCESS)
        add(call, is_captured ? ALLOCATION_GRAPH : ALLOCATION_POOLED, made(call, 0), call->argument[1]);
    return result;
}

static CUresult allocate_in_graph(struct call *call) {
    CUresult result = forward(call);
    const CUDA_MEM_ALLOC_NODE_PARAMS *node = ARGUMENT(call, 4, const CUDA_MEM_ALLOC_NODE_PARAMS *);
    if (result == CUDA_SUCCESS)
        add(call, ALLOCATION_GRAPH, node->dptr, node->bytesize);
    return result;
}

static CUresult add_any_node(struct call *call) {
    CUresult result = forward(call);
    const CUgraphNodeParams *node = ARGUMENT(call, call->entry->hook->detail, const CUgraphNodeParams *);
    if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        add(call, ALLOCATION_GRAPH, node->alloc.dptr, node->alloc.bytesize);
    return result;
}

static CUresult allocate_at(struct call *call) {
    CUresult result = forward(call);
    if (result == CUDA_SUCCESS)
        add(call, call->entry->hook->detail, call->argument[0], call->argument[1]);
    return result;
}

// These give an address, but not always its size.
static CUresult look_up(struct call *call) {
    CUresult result = forward(call);
    enum allocation_kind kind = call->entry->hook->detail;
    uint64_t size = result == CUDA_SUCCESS && kind == ALLOCATION_VARIABLE ? made(call, 1) : 0;
    if (result == CUDA_SUCCESS && (size || ASK(cuMemGetAddressRange_v2, 0, &size, made(call, 0))))
        add(call, kind, made(call, 0), size);
    return result;
}

// `detail` is set if a size follows the address: one call may unmap several adjacent mappings.
static CUresult release(struct call *call) {
    uint64_t address = call->argument[0], end = address + (call->entry->hook->detail ? call->argument[1] : 1);
    uint64_t began = clock_tick();
    CUresult result = forward(call);
    if (result != CUDA_SUCCESS || !address)
        return result;
    struct site site = site_of(call, 0);
    LOCKED;
    // One made since the call began is another thread's, at the address that this call has given back.
    for (uint32_t row; address < end && (row = map_get(&live, address));) {
        if (recording->allocations[row].allocated < began)
            retire(row, site);
        address += recording->allocations[row].size;
    }
    return result;
}

static CUresult release_in_stream(struct call *call) {
    return stream_is_capturing(stream_meant(call, call->argument[1])) ? forward(call) : release(call);
}

void allocations_free_context(const struct call *call, uint32_t context) {
    struct site site = site_of(call, 0);
    LOCKED;
    for (uint32_t row = 1; row < recording->used.allocations; row++) {
        const struct allocation_record *allocation = &recording->allocations[row];
        bool outlives_context =
            allocation->kind == ALLOCATION_POOLED || allocation->kind == ALLOCATION_MAPPED;
        if (allocation->context == context && !allocation->freed && !outlives_context) {
            retire(row, site);
            recording->allocations[row].went_with_context = true;
        }
    }
}

const struct hook allocation_hooks[] = {
    {"cuMemAlloc_v2", 3020, allocate, ALLOCATION_DEVICE},
    {"cuMemAllocManaged", 6000, allocate, ALLOCATION_MANAGED},
    {"cuMemAllocHost_v2", 3020, allocate, ALLOCATION_PINNED},
    {"cuMemHostAlloc", 2020, allocate, ALLOCATION_PINNED},
    {"cuMemAllocPitch_v2", 3020, allocate_pitched},
    {"cuMemAllocAsync", 11020, allocate_in_stream, 2},
    {"cuMemAllocFromPoolAsync", 11020, allocate_in_stream, 3},
    {"cuGraphAddMemAllocNode", 11040, allocate_in_graph},
    {"cuMemHostRegister", 4000, allocate_at, ALLOCATION_REGISTERED},
    {"cuMemHostRegister_v2", 6050, allocate_at, ALLOCATION_REGISTERED},
    {"cuMemMap", 10020, allocate_at, ALLOCATION_MAPPED},
    {"cuIpcOpenMemHandle", 4010, look_up, ALLOCATION_IMPORTED},
    {"cuIpcOpenMemHandle_v2", 11000, look_up, ALLOCATION_IMPORTED},
    {"cuMemPoolImportPointer", 11020, look_up, ALLOCATION_IMPORTED},
    {"cuExternalMemoryGetMappedBuffer", 10000, look_up, ALLOCATION_IMPORTED},
    {"cuGraphicsResourceGetMappedPointer_v2", 3020, look_up, ALLOCATION_IMPORTED},
    {"cuGraphAddNode", 12020, add_any_node, 4},
    {"cuGraphAddNode_v2", 12030, add_any_node, 5},
    {"cuGraphAddNode_v3", 13040, add_any_node, 5},
    {"cuModuleGetGlobal_v2", 3020, look_up, ALLOCATION_VARIABLE},
    {"cuLibraryGetGlobal", 12000, look_up, ALLOCATION_VARIABLE},
    {"cuLibraryGetManaged", 12000, look_up, ALLOCATION_VARIABLE},
    {"cuMemFree_v2", 3020, release},
    {"cuMemFreeHost", 2000, release},
    {"cuMemHostUnregister", 4000, release},
    {"cuIpcCloseMemHandle", 4010, release},
    {"cuMemUnmap", 10020, release, true},
    {"cuMemFreeAsync", 11020, release_in_stream},
    {0}};
