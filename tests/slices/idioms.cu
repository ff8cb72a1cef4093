// Kernels whose name starts with `cut` can be sliced. The others cannot.
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda/atomic>

#define KERNEL(name) extern "C" __global__ void name(int *data, int count)

__device__ __noinline__ int block_x() {
    return blockIdx.x;
}

__device__ __noinline__ int through(int offset) {
    return block_x() + offset;
}

__device__ __noinline__ int peek(volatile int *flag) {
    return *flag;
}

__device__ __noinline__ int block_y(int) {
    return blockIdx.y;
}

__device__ int (*volatile pointer)(int) = block_y;

__device__ __noinline__ int walk(int depth) {
    return depth < 2 ? blockIdx.x : walk(depth - 1) * walk(depth - 2);
}

__device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

KERNEL(recursion_with_index) {
    *data = walk(count);
}

KERNEL(cut_recurses) {
    data[blockIdx.x] = fibonacci(count);
}

KERNEL(cut_calls) {
    data[through(count)] = gridDim.z;
}

KERNEL(cut_prints) {
    printf("%d\n", blockIdx.x);
}

KERNEL(cut_compacts) {
    for (int i = 0; i < count; i++)
        if (atomicAdd(data, 1) < count)
            data[i + 1] = i;
}

KERNEL(cut_retries) {
    int old = *data, assumed;
    do
        assumed = old, old = atomicCAS(data, assumed, assumed * 3 + count);
    while (old != assumed);
}

KERNEL(cut_sums_volatile) {
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += ((volatile int *)data)[i];
    data[blockIdx.x] = sum;
}

KERNEL(cut_last_block_sums) {
    __threadfence();
    if (atomicInc((unsigned *)data, ~0u) == gridDim.x - 1)
        for (int i = 1; i < count && data[i]; i++)
            data[0] += data[i];
}

KERNEL(wait_volatile) {
    while (*(volatile int *)data < count + through(0)) {
    }
}

KERNEL(wait_atomic) {
    while (atomicAdd(data, 0) < count) {
    }
}

KERNEL(wait_float) {
    while (atomicAdd((float *)data, 0.0f) < count) {
    }
}

KERNEL(wait_acquire) {
    while (!cuda::atomic_ref<int, cuda::thread_scope_device>(*data).load(cuda::memory_order_acquire)) {
    }
}

KERNEL(wait_fence) {
    while (*data < count)
        __threadfence();
}

KERNEL(wait_turn) {
    for (int step = 0; step < count; step++)
        while (atomicCAS(data, step, step + 1) != step) {
        }
}

KERNEL(wait_through_shared) {
    __shared__ int seen;
    do {
        __syncthreads();
        if (threadIdx.x == 0)
            seen = *(volatile int *)data;
        __syncthreads();
    } while (seen < count);
}

KERNEL(wait_in_callee) {
    while (!peek(data)) {
    }
}

KERNEL(grid_sync) {
    cooperative_groups::this_grid().sync();
}

KERNEL(pointer_call) {
    *data = pointer(count);
}

#if __CUDA_ARCH__ >= 900
KERNEL(__cluster_dims__(2, 1, 1) clusters_declared) {
    data[blockIdx.x] = count;
}

KERNEL(clusters_asked) {
    *data = cooperative_groups::this_cluster().block_rank();
}
#endif
