// The outline of PyTorch's caching allocator: its names, its way of telling of tensors, and a pool of one
// block.
#include <atomic>
#include <cuda.h>
#include <functional>
#include <memory>
#include <vector>

namespace c10::cuda::CUDACachingAllocator {

struct TraceEntry {
    int action;
    int8_t device;
    size_t address;
    std::shared_ptr<int> context;
    void *stream;
    size_t size;
};

namespace Native {
struct __attribute__((visibility("hidden"))) NativeCachingAllocator {
    std::vector<std::function<void(const TraceEntry &)>> trackers;
    CUdeviceptr block = 0, used = 0;
    virtual ~NativeCachingAllocator() = default;
    virtual void attachAllocatorTraceTracker(std::function<void(const TraceEntry &)> tracker) {
        trackers.push_back(std::move(tracker));
    }
    void tell(int action, size_t address, size_t size, void *stream = nullptr) {
        for (const auto &tracker : trackers)
            tracker({action, 0, address, nullptr, stream, size});
    }
} native;
} // namespace Native

std::atomic<void *> allocator(&Native::native);

extern "C" CUdeviceptr make_tensor(size_t size, void *stream) {
    auto &pool = Native::native;
    if (!pool.block)
        cuMemAlloc(&pool.block, 2 << 20);
    CUdeviceptr address = pool.block + pool.used;
    pool.used += (size + 511) / 512 * 512;
    pool.tell(0, address, size, stream);
    return address;
}

extern "C" void drop_tensor(CUdeviceptr address) {
    Native::native.tell(2, address, 0);
}

} // namespace c10::cuda::CUDACachingAllocator
