#include "driver.h"

#include <sys/mman.h>

// NOLINTBEGIN(misc-unused-parameters)

enum {
    GRANULE = 2 << 20,
    MOST_RANGES = 1 << 16
};

#define SPACE (UINT64_C(1) << 36)

static struct range {
    uint64_t address, size;
    bool is_reservation;
} ranges[MOST_RANGES]; // sorted
static size_t count;
static uint64_t used;

static uint64_t capacity(void) {
    const char *given = getenv("FAKE_MEMORY");
    return given ? strtoull(given, NULL, 10) : SPACE / 2;
}

static struct range *range_at(uint64_t address) {
    for (size_t i = 0; i < count; i++)
        if (address - ranges[i].address < ranges[i].size)
            return &ranges[i];
    return NULL;
}

bool is_allocated(uint64_t address, uint64_t size) {
    const struct range *range = range_at(address);
    return range && !range->is_reservation && address + size <= range->address + range->size;
}

static CUresult place(CUdeviceptr *result, uint64_t lowest, uint64_t size, bool is_reservation) {
    static uint64_t base;
    if (!base)
        base = (uintptr_t)mmap(NULL, SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    uint64_t unit = size > GRANULE / 2 ? GRANULE : 512, address = lowest ? lowest : base;
    size_t index = 0;
    for (;; index++) {
        address = (address + unit - 1) & -unit;
        if (index == count || address + size <= ranges[index].address)
            break;
        uint64_t end = ranges[index].address + ranges[index].size;
        end = ranges[index].size > GRANULE / 2 ? (end + GRANULE - 1) & -GRANULE : end;
        address = end > address ? end : address;
    }
    if (!size || count == MOST_RANGES || (!is_reservation && size > capacity() - used))
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    memmove(ranges + index + 1, ranges + index, (count++ - index) * sizeof *ranges);
    ranges[index] = (struct range){ *result = address, size, is_reservation};
    used += is_reservation ? 0 : size;
    if (!is_reservation)
        mprotect((void *)(address & -4096), size + address % 4096, PROT_READ | PROT_WRITE);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    return place(address, 0, size, false);
}

CUresult cuMemAllocHost(void **address, size_t size) {
    return place((CUdeviceptr *)address, 0, size, false);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    return place(address, 0, size, false);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count_of_words, CUstream stream) {
    if (!is_allocated(to, 4 * count_of_words))
        abort();
    for (size_t i = 0; i < count_of_words; i++)
        ((unsigned *)to)[i] = word;
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
    return place(address, 0, size, false);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    return place(address, hint, size, true);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    mprotect((void *)address, size, PROT_READ | PROT_WRITE);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    struct range *range = range_at(address);
    if (!range || range->address != address)
        return CUDA_ERROR_INVALID_VALUE;
    if (range->size >= GRANULE)
        mprotect((void *)address, range->size, PROT_NONE);
    used -= range->is_reservation ? 0 : range->size;
    memmove(range, range + 1, (--count - (range - ranges)) * sizeof *ranges);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    wait_for_gpu();
    return is_allocated(address, 1) ? cuMemAddressFree(address, 0) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFreeHost(void *address) {
    return cuMemFree((uintptr_t)address);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    return cuMemAddressFree(address, 0);
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
    *total = capacity();
    *free = capacity() - used;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr address) {
    if (!is_allocated(address, 1))
        return CUDA_ERROR_NOT_FOUND;
    *start = range_at(address)->address;
    *size = range_at(address)->size;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    return is_allocated(address, 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
    return is_allocated(to, size) && memcpy((void *)to, from, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    return cuMemcpyHtoD(to, from, size);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    return is_allocated(from, size) && memcpy(to, (void *)from, size) ? CUDA_SUCCESS
                                                                      : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostRegister(void *memory, size_t size, unsigned flags) {
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *memory, unsigned flags) {
    *address = (uintptr_t)memory;
    return CUDA_SUCCESS;
}
// NOLINTEND(misc-unused-parameters)
