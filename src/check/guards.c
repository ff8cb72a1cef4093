// Pads each allocation at its end, so that no two touch and the bytes after one can be watched. The address
// stays that of an ordinary allocation, which is why IPC, peer access and RDMA need nothing from cuwhy.
#include "agent/streams.h"
#include "check/layer.h"
#include "check/objects.h"
#include "check/quarantine.h"
#include "check/races.h"
#include "check/tensors.h"
#include "check/tracking.h"
#include "check/unwritten.h"

enum {
    MIB = 1 << 20,
    GRANULE = 2 * MIB,
    LEAST_PADDING = 256,
    USUAL_PADDING = 4608, // no likely multiple of a row, by which a pointer might be biased
    BASE_BUDGET = 128 * MIB,
    BUDGET_DIVISOR = 12, // and this share of what the program has allocated
    NO_SUCH_ADDRESS = 8
};

// Small buffers share a granule, and large ones take whole granules.
static uint64_t footprint(uint64_t size) {
    return size > GRANULE / 2 ? round_up(size, GRANULE) : GRANULE / (GRANULE / round_up(size, 512));
}

static uint64_t cost_of(uint64_t size, uint64_t padding) {
    return footprint(size + padding) - footprint(size);
}

static bool is_affordable(uint64_t size, uint64_t padding, uint64_t divisor) {
    LOCKED;
    return blocks.cost + cost_of(size, padding) <=
           (BASE_BUDGET + (blocks.live_size + size) / BUDGET_DIVISOR) / divisor;
}

static uint64_t choose_padding(uint64_t size) {
    if (!size || size > UINT64_MAX / 2)
        return 0;
    bool has_room_for_less = size > GRANULE / 2 && !cost_of(size, LEAST_PADDING);
    if (!cost_of(size, USUAL_PADDING) || (!has_room_for_less && is_affordable(size, USUAL_PADDING, 2)))
        return USUAL_PADDING;
    return !cost_of(size, LEAST_PADDING) || is_affordable(size, LEAST_PADDING, 1) ? LEAST_PADDING : 0;
}

// What is held back must never be why the program runs out.
static CUresult with_all_memory(struct call *call) {
    CUresult result = pass_down(call);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && quarantine_empty(true))
        result = pass_down(call);
    return result == CUDA_ERROR_OUT_OF_MEMORY && races_give_back() ? pass_down(call) : result;
}

// `detail` is the index of the stream, if there is one.
static CUresult allocate(struct call *call) {
    uint64_t size = call->argument[1];
    bool is_captured = DETAIL(call) && stream_is_capturing(stream_meant(call, call->argument[DETAIL(call)]));
    uint64_t padding = is_captured || (!DETAIL(call) && tensors_notice(call)) ? 0 : choose_padding(size);
    bool is_padded = padding && pass_with(call, 1, size + padding) == CUDA_SUCCESS;
    if (is_padded)
        tracking_expect_padding(padding, cost_of(size, padding));
    CUresult result = is_padded ? CUDA_SUCCESS : with_all_memory(call);
    if (result == CUDA_SUCCESS && recording->check->wants_init)
        poison_allocation(call, DETAIL(call) ? stream_meant(call, call->argument[DETAIL(call)]) : NULL, size,
                          is_padded ? padding : 0);
    return result;
}

static CUresult allocate_pitched(struct call *call) {
    uint64_t width = call->argument[2], height = call->argument[3];
    uint64_t pitch = width && width < UINT32_MAX && height && height < INT32_MAX ? round_up(width, 512) : 0;
    bool is_padded =
        pitch && is_affordable(pitch * height, pitch, 1) && pass_with(call, 3, height + 1) == CUDA_SUCCESS;
    CUresult result = is_padded ? CUDA_SUCCESS : with_all_memory(call);
    if (result != CUDA_SUCCESS)
        return result;
    pitch = *ARGUMENT(call, 1, size_t *);
    if (is_padded)
        tracking_expect_padding(pitch, cost_of(pitch * height, pitch));
    if (recording->check->wants_init)
        poison_allocation(call, NULL, pitch * height, 0);
    return result;
}

// These tell how much memory is in use.
static CUresult after_emptying(struct call *call) {
    quarantine_empty(false);
    return pass_down(call);
}

// What the driver would have answered about an address if nothing were padded or held.
struct disguise {
    uint64_t address; // to ask about
    uint64_t size;    // of its allocation, or 0 to leave the answer alone
};

static struct disguise disguise(uint64_t address) {
    LOCKED;
    const struct object *object = object_reaching(&blocks, address);
    if (object &&
        (object->hold || (object->padding && !object->record.freed && address >= object_end(object))))
        return (struct disguise){NO_SUCH_ADDRESS};
    return (struct disguise){address,
                             object && object->padding && !object->record.freed ? object->record.size : 0};
}

static CUresult get_range(struct call *call) {
    struct disguise as = disguise(call->argument[2]);
    CUresult result = pass_with(call, 2, as.address);
    if (result == CUDA_SUCCESS && as.size && call->argument[1])
        *ARGUMENT(call, 1, size_t *) = as.size;
    return result;
}

static CUresult get_attribute(struct call *call) {
    struct disguise as = disguise(call->argument[2]);
    CUresult result = pass_with(call, 2, as.address);
    if (result == CUDA_SUCCESS && as.size && ARGUMENT(call, 1, int) == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *ARGUMENT(call, 0, size_t *) = as.size;
    return result;
}

static CUresult get_attributes(struct call *call) {
    struct disguise as = disguise(call->argument[3]);
    CUresult result = pass_with(call, 3, as.address);
    for (unsigned i = 0; result == CUDA_SUCCESS && as.size && i < ARGUMENT(call, 0, unsigned); i++)
        if (ARGUMENT(call, 1, CUpointer_attribute *)[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *ARGUMENT(call, 2, size_t **)[i] = as.size;
    return result;
}

// Its length must be the whole allocation's, or 0 for the same.
static CUresult attach_managed(struct call *call) {
    return pass_with(call, 2, disguise(call->argument[1]).size == call->argument[2] ? 0 : call->argument[2]);
}

const struct hook guard_hooks[] = {{"cuMemAlloc_v2", 3020, allocate},
                                   {"cuMemAllocManaged", 6000, allocate},
                                   {"cuMemAllocHost_v2", 3020, allocate},
                                   {"cuMemHostAlloc", 2020, allocate},
                                   {"cuMemAllocAsync", 11020, allocate, 2},
                                   {"cuMemAllocFromPoolAsync", 11020, allocate, 3},
                                   {"cuMemAllocPitch_v2", 3020, allocate_pitched},
                                   {"cuMemCreate", 10020, with_all_memory},
                                   {"cuArrayCreate_v2", 3020, with_all_memory},
                                   {"cuArray3DCreate_v2", 3020, with_all_memory},
                                   {"cuMipmappedArrayCreate", 5000, with_all_memory},
                                   {"cuMemGetInfo_v2", 3020, after_emptying},
                                   {"cuMemPoolGetAttribute", 11020, after_emptying},
                                   {"cuMemPoolTrimTo", 11020, after_emptying},
                                   {"cuMemPoolDestroy", 11020, after_emptying},
                                   {"cuMemGetAddressRange_v2", 3020, get_range},
                                   {"cuPointerGetAttribute", 4000, get_attribute},
                                   {"cuPointerGetAttributes", 7000, get_attributes},
                                   {"cuStreamAttachMemAsync", 7000, attach_managed},
                                   {"cuMemFree_v2", 3020, quarantine_free},
                                   {"cuMemFreeHost", 2000, quarantine_free, true},
                                   {"cuMemFreeAsync", 11020, quarantine_free_in_stream},
                                   {0}};
