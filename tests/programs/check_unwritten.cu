// Scenes for `check --init`: the kernels of unwritten_kernels.cuh, and the ways to get and to write memory.
#include "check_scenes.cuh"

#include <numeric>
#include <sys/wait.h>
#include <unistd.h>

static int *fresh(size_t words) {
    int *data;
    OK(cudaMalloc(&data, words * sizeof *data)); // ORIGIN
    return data;
}

static void run_case(void (*kernel)(int *, int *), bool is_dynamic) {
    int *in = fresh(128), *out = fresh(128), written[40];
    std::iota(written, written + 40, 0);
    OK(cudaMemcpy(in, written, sizeof written, cudaMemcpyHostToDevice));
    kernel<<<1, 64, is_dynamic ? 512 : 0>>>(in, out);
}

#define CASE(name, space, use)                          \
    extern "C" __global__ void name(int *in, int *out); \
    SCENE(name) {                                       \
        run_case(name, strcmp(#name, "dynamic") == 0);  \
    }                                                   \
    extern "C" __global__ void name(int *in, int *out)
#include "unwritten_kernels.cuh"

constexpr int count = 256;
constexpr size_t size = count * sizeof(int);
__device__ int total;

// Each scene has a kernel of its own, by which a finding tells the scene.
#define READER(name)                                                  \
    __global__ void name(const int *data) {                           \
        atomicAdd(&total, data[blockIdx.x * blockDim.x + T] % 7 + 1); \
    }                                                                 \
    SCENE(name)

__global__ void fill(int *data) {
    data[T] = T;
}

READER(managed) {
    int *data;
    OK(cudaMallocManaged(&data, size));
    std::iota(data, data + count / 2, 0);
    managed<<<1, count>>>(data);
}

READER(mapped) {
    int *data;
    OK(cudaHostAlloc(&data, size, cudaHostAllocMapped));
    mapped<<<1, count>>>(data);
}

READER(pooled) {
    int *data;
    OK(cudaMallocAsync(&data, size, nullptr));
    OK(cudaMemsetAsync(data, 0, size - 4));
    pooled<<<1, count>>>(data);
}

READER(pitched) {
    int *data;
    size_t pitch;
    OK(cudaMallocPitch(&data, &pitch, 256, 4));
    OK(cudaMemset2D(data, pitch, 0, 256, 4));
    pitched<<<1, count>>>(data);
}

READER(reused) {
    int *data = fresh(32 << 20);
    OK(cudaMemset(data, 0, size));
    OK(cudaFree(data));
    reused<<<1, count>>>(fresh(32 << 20));
}

READER(in_graph) {
    int *data = fresh(count);
    auto graph = capture([=](cudaStream_t stream) { in_graph<<<1, count, 0, stream>>>(data); });
    OK(cudaGraphLaunch(instantiate_and_destroy(graph), nullptr));
}

READER(by_host) {
    int *data[2];
    OK(cudaMallocManaged(&data[0], size));
    OK(cudaHostAlloc(&data[1], size, cudaHostAllocMapped));
    for (int *each : data) {
        std::iota(each, each + count, int(poison) - 9);
        by_host<<<1, count>>>(each);
    }
}

READER(by_copies) {
    int *first = fresh(count), *second = fresh(count);
    std::vector<int> host(count);
    std::iota(host.begin(), host.end(), int(poison) - 9);
    OK(cudaMemcpy(first, host.data(), size, cudaMemcpyHostToDevice));
    OK(cudaMemcpy2D(second, 64, first, 64, 64, size / 64, cudaMemcpyDeviceToDevice));
    by_copies<<<1, count>>>(first);
    by_copies<<<1, count>>>(second);
}

READER(by_graph) {
    int *first = fresh(count), *second = fresh(count);
    auto graph = capture([=](cudaStream_t stream) {
        int *own;
        OK(cudaMallocAsync(&own, size, stream));
        OK(cudaMemsetAsync(own, 1, size, stream));
        OK(cudaMemcpyAsync(first, own, size, cudaMemcpyDeviceToDevice, stream));
        fill<<<1, count, 0, stream>>>(second);
        by_graph<<<1, count, 0, stream>>>(own);
        OK(cudaFreeAsync(own, stream));
    });
    OK(cudaGraphLaunch(instantiate_and_destroy(graph), nullptr));
    by_graph<<<1, count>>>(first);
    by_graph<<<1, count>>>(second);
}

// The test leaves this kernel out with --kernel.
__global__ void unseen(int *data) {
    data[T] = int(poison) - 9 + T;
}

READER(by_unchecked) {
    int *data = fresh(count);
    unseen<<<1, count>>>(data);
    by_unchecked<<<1, count>>>(data);
}

READER(by_process) {
    int *data = fresh(count), ends[2], status;
    cudaIpcMemHandle_t handle;
    OK(cudaIpcGetMemHandle(&handle, data));
    OK(pipe(ends) || write(ends[1], &handle, sizeof handle) != sizeof handle);
    if (!fork()) {
        dup2(ends[0], 0);
        _exit(execl(own_path, own_path, "importer", nullptr));
    }
    OK(wait(&status) < 0 || status);
    by_process<<<1, count>>>(data);
}

SCENE(importer) {
    cudaIpcMemHandle_t handle;
    int *data;
    OK(read(0, &handle, sizeof handle) != sizeof handle);
    OK(cudaIpcOpenMemHandle((void **)&data, handle, cudaIpcMemLazyEnablePeerAccess));
    unseen<<<1, count>>>(data);
}

// Every 32-bit value is stored once, and read back from global and from shared memory.
__global__ void write_all(unsigned *data, unsigned first) {
    unsigned i = blockIdx.x * blockDim.x + T;
    data[i] = (first + i) * 2654435761u;
}

__global__ void read_all(const unsigned *data, unsigned *results) {
    __shared__ unsigned tile[count];
    unsigned i = blockIdx.x * blockDim.x + T;
    tile[T] = data[i];
    __syncthreads();
    results[i] = tile[count - 1 - T] / 3 + data[i] % 5;
}

SCENE(every_value) {
    auto data = (unsigned *)fresh(1 << 26), results = (unsigned *)fresh(1 << 26);
    for (unsigned part = 0; part < 64; part++) {
        write_all<<<(1 << 26) / count, count>>>(data, part << 26);
        read_all<<<(1 << 26) / count, count>>>(data, results);
    }
}
