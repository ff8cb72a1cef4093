// The driver refuses a copy that leaves its allocation. It cannot once that is padded or held, so cuwhy does.
#include "check/layer.h"
#include "check/objects.h"
#include "check/unwritten.h"

// Where a call has its arguments; an index of NONE is a side that is not there.
#define LINEAR(source, size, unit) ((source) | (size) << 4 | (unit) << 8)
enum {
    NONE = 0
};

static bool leaves_object(uint64_t address, uint64_t size) {
    LOCKED;
    const struct object *object = size ? object_reaching(&blocks, address) : NULL;
    if (!object || object->record.freed)
        return object && object->hold;
    return object->padding && (address >= object_end(object) || size > object_end(object) - address);
}

static CUresult write_to(struct call *call, uint64_t address, uint64_t size) {
    if (recording->check->wants_init)
        unwritten_note_copy(address, size);
    return leaves_object(address, size) ? CUDA_ERROR_INVALID_VALUE : pass_down(call);
}

static CUresult copy_linear(struct call *call) {
    int source = DETAIL(call) & 15;
    uint64_t size = call->argument[DETAIL(call) >> 4 & 15] * (DETAIL(call) >> 8);
    return source && leaves_object(call->argument[source], size) ? CUDA_ERROR_INVALID_VALUE
                                                                 : write_to(call, call->argument[0], size);
}

static uint64_t extent(uint64_t width, uint64_t rows, uint64_t pitch) {
    return width && rows ? (rows - 1) * pitch + width : 0;
}

static CUresult set_rows(struct call *call) {
    const uint64_t *a = call->argument;
    return write_to(call, a[0], extent(a[3] * DETAIL(call), a[4], a[1]));
}

// An address and a size, which is 0 unless that end of the copy is in device memory.
#define SIDE(copy, end, first_row, rows)                                                                    \
    (copy)->end##Device + (copy)->end##XInBytes + (first_row) * (copy)->end##Pitch,                         \
        (copy)->end##MemoryType == CU_MEMORYTYPE_DEVICE || (copy)->end##MemoryType == CU_MEMORYTYPE_UNIFIED \
            ? extent((copy)->WidthInBytes, rows, (copy)->end##Pitch)                                        \
            : 0

static CUresult copy_rows(struct call *call) {
    const CUDA_MEMCPY2D *copy = ARGUMENT(call, 0, const CUDA_MEMCPY2D *);
    if (!copy)
        return pass_down(call);
    return leaves_object(SIDE(copy, src, copy->srcY, copy->Height))
               ? CUDA_ERROR_INVALID_VALUE
               : write_to(call, SIDE(copy, dst, copy->dstY, copy->Height));
}

#define VOLUME(copy, end)                                                 \
    SIDE(copy, end, (copy)->end##Z *(copy)->end##Height + (copy)->end##Y, \
         extent((copy)->Height, (copy)->Depth, (copy)->end##Height))

static CUresult copy_volume(struct call *call) {
    const CUDA_MEMCPY3D *copy = ARGUMENT(call, 0, const CUDA_MEMCPY3D *);
    if (!copy)
        return pass_down(call);
    return leaves_object(VOLUME(copy, src)) ? CUDA_ERROR_INVALID_VALUE : write_to(call, VOLUME(copy, dst));
}

const struct hook copy_hooks[] = {{"cuMemcpy", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyAsync", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyHtoD_v2", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyHtoDAsync_v2", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyDtoH_v2", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyDtoHAsync_v2", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyDtoD_v2", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyDtoDAsync_v2", 7000, copy_linear, LINEAR(1, 2, 1)},
                                  {"cuMemcpyPeer", 7000, copy_linear, LINEAR(2, 4, 1)},
                                  {"cuMemcpyPeerAsync", 7000, copy_linear, LINEAR(2, 4, 1)},
                                  {"cuMemsetD8_v2", 7000, copy_linear, LINEAR(NONE, 2, 1)},
                                  {"cuMemsetD8Async", 7000, copy_linear, LINEAR(NONE, 2, 1)},
                                  {"cuMemsetD16_v2", 7000, copy_linear, LINEAR(NONE, 2, 2)},
                                  {"cuMemsetD16Async", 7000, copy_linear, LINEAR(NONE, 2, 2)},
                                  {"cuMemsetD32_v2", 7000, copy_linear, LINEAR(NONE, 2, 4)},
                                  {"cuMemsetD32Async", 7000, copy_linear, LINEAR(NONE, 2, 4)},
                                  {"cuMemsetD2D8_v2", 7000, set_rows, 1},
                                  {"cuMemsetD2D8Async", 7000, set_rows, 1},
                                  {"cuMemsetD2D16_v2", 7000, set_rows, 2},
                                  {"cuMemsetD2D16Async", 7000, set_rows, 2},
                                  {"cuMemsetD2D32_v2", 7000, set_rows, 4},
                                  {"cuMemsetD2D32Async", 7000, set_rows, 4},
                                  {"cuMemcpy2D_v2", 7000, copy_rows},
                                  {"cuMemcpy2DUnaligned_v2", 7000, copy_rows},
                                  {"cuMemcpy2DAsync_v2", 7000, copy_rows},
                                  {"cuMemcpy3D_v2", 7000, copy_volume},
                                  {"cuMemcpy3DAsync_v2", 7000, copy_volume},
                                  {"cuMemcpy3DPeer", 7000, copy_volume},
                                  {"cuMemcpy3DPeerAsync", 7000, copy_volume},
                                  {0}};
