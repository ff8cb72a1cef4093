// Runs the kernels that its arguments name, and prints a sum of what each left: the cases of
// race_kernels.cuh, and here those that need a real GPU.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/barrier>
#include <cuda_pipeline.h>
#include <functional>
#include <map>
#include <string>

namespace groups = cooperative_groups;

static std::map<std::string, std::function<void(int *, int *)>> scenes;

#define SCENE(name, ...)                                                                  \
    extern "C" __global__ void name(int *data, int *out);                                 \
    static auto &name##_scene = scenes[#name] = [](int *data, int *out) { __VA_ARGS__; }; \
    extern "C" __global__ void name(int *data, int *out)
#define CASE(name, blocks, threads, finding) SCENE(name, name<<<blocks, threads>>>(data, out))

#include "race_kernels.cuh"

enum {
    SIZE = 1 << 23 // more words than the shadow has cells
};

SCENE(grid_sync, void *arguments[] = {&data, &out};
      cudaLaunchCooperativeKernel((void *)grid_sync, 128, 256, arguments)) {
    for (int round = 0; round < 4; round++) {
        out[G] = data[(G + 1000) % 32768] + 1;
        groups::this_grid().sync();
        data[G] = out[32767 - G] * 3;
        groups::this_grid().sync();
    }
}

// It is refused if the checks cost it one block per multiprocessor.
extern "C" __global__ void __launch_bounds__(256) full_grid(int *data, int *out) {
    __shared__ int tile[256];
    tile[T] = data[T];
    __syncthreads();
    out[G] = tile[255 - T];
    groups::this_grid().sync();
    if (G == 0)
        data[0] = out[1000];
}

static auto &full_grid_scene = scenes["full_grid"] = [](int *data, int *out) {
    cudaDeviceProp gpu;
    cudaGetDeviceProperties(&gpu, 0);
    void *arguments[] = {&data, &out};
    cudaLaunchCooperativeKernel(
        (void *)full_grid, gpu.maxThreadsPerMultiProcessor / 256 * gpu.multiProcessorCount, 256, arguments);
};

SCENE(library_code, library_code<<<64, 128>>>(data, out)) {
    using Sort = cub::BlockRadixSort<int, 128, 2>;
    using Scan = cub::BlockScan<int, 128>;
    __shared__ union {
        Sort::TempStorage sort;
        Scan::TempStorage scan;
    } storage;
    int keys[2] = {data[T] * 77 % 31, data[T + 50] * 13 % 101};
    Sort(storage.sort).Sort(keys);
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(keys, keys);
    out[G] = groups::reduce(groups::tiled_partition<16>(groups::this_thread_block()), keys[1],
                            groups::plus<int>());
}

SCENE(asynchronous_copies, asynchronous_copies<<<8, 64>>>(data, out)) {
    __shared__ __align__(16) int tile[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (T == 0)
        init(&barrier, 64);
    __pipeline_memcpy_async(&tile[2 * T], &data[2 * T], 8);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    int value = tile[127 - T];
    barrier.arrive_and_wait();
    tile[T + 64] = value * 3;
    barrier.arrive_and_wait();
    out[G] = tile[127 - T];
}

SCENE(volatile_warp_sum, volatile_warp_sum<<<512, 64>>>(data, out)) {
    __shared__ volatile int tile[64];
    tile[T] = data[T] * (blockIdx.x + 1);
    __syncthreads();
    if (T < 32)
        for (int distance = 32; distance; distance /= 2)
            tile[T] += tile[T + distance];
    if (T == 0)
        out[blockIdx.x] = tile[0];
}

SCENE(volatile_warp_scan, volatile_warp_scan<<<512, 128>>>(data, out)) {
    __shared__ volatile int tile[128];
    int sum = 0;
    for (int round = 0; round < data[3]; round++) {
        tile[T] = data[T + round] * (blockIdx.x + 1);
        for (int distance = 1; distance < 32; distance *= 2)
            if (T % 32 >= distance)
                tile[T] += tile[T - distance];
        sum += tile[T | 31];
    }
    out[G] = sum;
}

SCENE(products, products<<<64, 64>>>(data, out)) {
    __shared__ float tile[64];
    float first = data[T] * 0.37f, second = data[T + 64] * 1.7f, product = first * second;
    tile[T] = first;
    __syncthreads();
    float sum = product + tile[63 - T], other = second * sum;
    sum += __shfl_xor_sync(~0U, sum, 1);
    out[G] = __float_as_int(other + sum);
}

SCENE(many_words, many_words<<<SIZE / 1024, 1024>>>(data, out);
      many_words<<<SIZE / 1024, 1024>>>(out, data)) {
    out[G] += data[SIZE - 1 - G] + G;
}

static void replay(void (*kernel)(int *, int *), int *data, int *out) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    kernel<<<2, 32, 0, cudaStreamPerThread>>>(data, out);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphInstantiate(&executable, graph);
    for (int round = 0; round < 5; round++)
        cudaGraphLaunch(executable, cudaStreamPerThread);
}

// In each replay another thread has the element.
SCENE(replayed, replay(replayed, data, out)) {
    out[G ^ data[256 + G]++ % 2 * 32] += G + 1;
}

SCENE(race_in_graph, replay(race_in_graph, data, out)) {
    out[T] = G; // IN_GRAPH
}

SCENE(race_in_three_dimensions, race_in_three_dimensions<<<dim3(3, 4, 5), dim3(4, 5, 6)>>>(data, out)) {
    int place =
        ((blockIdx.x * 10 + blockIdx.y) * 10 + blockIdx.z) * 1000 + (T * 10 + threadIdx.y) * 10 + threadIdx.z;
    if (place == 123321)
        data[5] = -1; // WRITER
    if (place == 234145)
        out[0] = data[5]; // READER
}

SCENE(race_out_of_bounds, race_out_of_bounds<<<2, 32>>>(data, out)) {
    out[SIZE - 31 + T] = G + 1;
}

int main(int count, char **names) {
    static int host[2][SIZE];
    int *arrays[2];
    for (int *&array : arrays)
        cudaMalloc(&array, sizeof *host);
    for (int i = 1; i < count; i++) {
        for (int *array : arrays)
            cudaMemset(array, 0, sizeof *host);
        for (int at = 0; at < FLAG; at++)
            host[0][at] = at;
        cudaMemcpy(arrays[0], host[0], FLAG * sizeof(int), cudaMemcpyHostToDevice);
        scenes.at(names[i])(arrays[0], arrays[1]);
        if (cudaDeviceSynchronize())
            return 3;
        unsigned sum = 0;
        for (int which = 0; which < 2; which++) {
            cudaMemcpy(host[which], arrays[which], 32768 * sizeof(int), cudaMemcpyDeviceToHost);
            for (int at = 0; at < 32768; at++)
                sum = sum * 31 + host[which][at];
        }
        printf("%s %u\n", names[i], sum);
    }
}
