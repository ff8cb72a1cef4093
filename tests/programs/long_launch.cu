// Launches for `run --slice`. Usage: long_launch SCENE MILLISECONDS X Y Z
// The first line is the result, which must not depend on slicing; the second has times.
#include <chrono>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int THREADS = 256;

__device__ __noinline__ unsigned block_number() {
    return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

__device__ unsigned churn(unsigned block, int steps) {
    float x = 1.0f / (float)(1 + block % 1000 + threadIdx.x);
#pragma unroll 32
    for (int i = 0; i < steps; i++)
        x = x * -0.99999f + 0.3f;
    return __float_as_uint(x) * (2 * block + 1);
}

// Only the blocks from `begin` to `end` are slow. One that ran twice, or not at all, changes its sum.
__global__ void work(unsigned *sums, int steps, unsigned begin, unsigned end, unsigned bad_block) {
    unsigned block = block_number(), value = churn(block, block >= begin && block < end ? steps : 1);
    if (block == bad_block)
        value += sums[(1ull << 40) + threadIdx.x]; // FAULT
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&sums[block], value);
}

__global__ void chain(unsigned *sums, int steps) {
    unsigned value = churn(blockIdx.x, steps);
    if (threadIdx.x == 0)
        atomicAdd(&sums[blockIdx.x], value | 1);
    while (threadIdx.x == 0 && blockIdx.x + 1 < gridDim.x && !((volatile unsigned *)sums)[blockIdx.x + 1]) {
    }
}

__global__ void together(unsigned *sums, int steps) {
    atomicAdd(&sums[blockIdx.x], churn(blockIdx.x, steps));
    cooperative_groups::this_grid().sync();
}

__global__ void await_host(volatile int *flag) {
    for (long long start = clock64(); !*flag;)
        if (clock64() - start > 20'000'000'000)
            __trap();
}

static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The steps for each thread that make so many blocks take about that long.
static int steps_for(double milliseconds, double blocks) {
    int processors, kilohertz;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0);
    return (int)(milliseconds * kilohertz * processors * 116 / (blocks * THREADS)) + 1;
}

static void play(const std::string &scene, double milliseconds, dim3 grid, unsigned *sums, int *flag) {
    unsigned blocks = grid.x * grid.y * grid.z;
    int steps = steps_for(milliseconds, blocks);
    auto launch = [&](int own_steps, cudaStream_t stream = 0) {
        work<<<grid, THREADS, 0, stream>>>(sums, own_steps, 0, blocks, ~0u);
    };
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreate(&stream);
    if (scene == "even") {
        launch(steps);
    } else if (scene == "uneven") {
        work<<<grid, THREADS>>>(sums, 50 * steps, blocks / 2, blocks / 2 + blocks / 50, ~0u);
    } else if (scene == "fault") {
        work<<<grid, THREADS>>>(sums, steps, 0, blocks, blocks - 2);
    } else if (scene == "short" || scene == "surprise") {
        for (int i = 0; i < (scene == "short" ? 100000 : 2000); i++)
            launch(1);
        if (scene == "surprise")
            launch(steps);
    } else if (scene == "streams") {
        for (int i = 0; i < 6; i++)
            launch(steps / 6, i == 5 ? cudaStreamPerThread : streams[i % 2]);
    } else if (scene == "gated") {
        await_host<<<1, 1>>>(flag);
        for (int i = 0; i < 900; i++) // nearly all that the driver's queue takes
            launch(steps / 900);
        *flag = 1;
    } else if (scene == "chain") {
        chain<<<grid, THREADS>>>(sums, steps);
    } else if (scene == "cooperative") {
        void *arguments[] = {&sums, &steps};
        cudaLaunchCooperativeKernel((void *)together, grid, THREADS, arguments);
    } else if (scene == "cluster" || scene == "priority") {
        cudaLaunchAttribute attribute = {cudaLaunchAttributePriority};
        if (scene == "cluster") {
            attribute.id = cudaLaunchAttributeClusterDimension;
            attribute.val.clusterDim = {2, 1, 1};
        }
        cudaLaunchConfig_t config = {grid, THREADS, 0, 0, &attribute, 1};
        cudaLaunchKernelEx(&config, work, sums, steps, 0u, blocks, ~0u);
    } else if (scene == "graph") {
        cudaGraph_t graph;
        cudaGraphExec_t replay;
        cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
        launch(steps, streams[0]);
        cudaStreamEndCapture(streams[0], &graph);
        cudaGraphInstantiate(&replay, graph);
        cudaGraphLaunch(replay, streams[0]);
    }
}

int main(int, char **words) {
    dim3 grid(atoi(words[3]), atoi(words[4]), atoi(words[5]));
    std::vector<unsigned> result((size_t)grid.x * grid.y * grid.z);
    unsigned *sums;
    int *flag;
    cudaMalloc(&sums, result.size() * sizeof *sums);
    cudaMemset(sums, 0, result.size() * sizeof *sums);
    cudaMallocHost(&flag, sizeof *flag);
    *flag = 0;
    cudaFuncAttributes attributes; // loading a kernel may wait for the GPU, and is not to be timed
    cudaFuncGetAttributes(&attributes, work);
    cudaDeviceSynchronize();
    double began = now();
    play(words[1], atof(words[2]), grid, sums, flag);
    double queued = now();
    cudaDeviceSynchronize();
    double ended = now();
    cudaMemcpy(result.data(), sums, result.size() * sizeof *sums, cudaMemcpyDeviceToHost);
    unsigned long long hash = 0;
    for (unsigned sum : result)
        hash = hash * 1099511628211 + sum;
    printf("%016llx %s\n%.6f %.6f\n", hash, cudaGetErrorName(cudaGetLastError()), queued - began,
           ended - began);
}
