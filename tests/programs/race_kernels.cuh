// Small kernels with one race or none. tests/ptx/races.py reads each CASE: the grid, the block, and the kind
// of the finding. The two lines of a finding are marked with the case's name.
#ifndef CASE
#define CASE(name, blocks, threads, finding) extern "C" __global__ void name(int *data, int *out)
#endif

#define T threadIdx.x
#define G (blockIdx.x * blockDim.x + threadIdx.x)
#define TILE __shared__ int tile[64]

// Both arrays have 256 elements. data[i] is i, but for the zeros from FLAG on.
enum {
    FLAG = 200,
    LOCK = 208,
    SUM = 216
};

CASE(read_before_barrier, 1, 64, unordered) {
    TILE;
    tile[T] = data[T];     // read_before_barrier
    out[T] = tile[63 - T]; // read_before_barrier
}

CASE(read_after_barrier, 2, 64, none) {
    TILE;
    tile[T] = data[T];
    __syncthreads();
    out[G] = tile[63 - T];
}

CASE(refilled_too_soon, 1, 64, unordered) {
    TILE;
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < 3; i++) {
        tile[T] = data[T + i]; // refilled_too_soon
        __syncthreads();
        sum += tile[63 - T]; // refilled_too_soon
    }
    out[T] = sum;
}

CASE(refilled_in_time, 2, 64, none) {
    TILE;
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < 3; i++) {
        tile[T] = data[T + i];
        __syncthreads();
        sum += tile[63 - T];
        __syncthreads();
    }
    out[G] = sum;
}

CASE(scan_in_place, 1, 64, unordered) {
    TILE;
    tile[T] = data[T];
    __syncthreads();
    int sum = tile[T] + tile[T ^ 32]; // scan_in_place
    tile[T] = sum;                    // scan_in_place
    __syncthreads();
    out[T] = tile[63 - T];
}

CASE(two_values, 1, 32, unordered) {
    __shared__ int winner;
    winner = T; // two_values
    __syncthreads();
    out[T] = winner > 40;
}

CASE(one_value, 3, 64, none) {
    TILE;
    tile[T % 32] = data[T % 32] + 1;
    data[FLAG] = 7;
    __syncwarp();
    out[G] = tile[31 - T % 32] + data[FLAG + T / 64];
}

CASE(bytes_side_by_side, 2, 64, none) {
    __shared__ __align__(16) char bytes[64];
    bytes[T] = data[T];
    __syncthreads();
    ((char *)out)[G] = ((int *)bytes)[T / 4] >> 8;
}

CASE(vector_over_word, 1, 64, unordered) {
    __shared__ __align__(16) int tile[64];
    if (T < 16)
        ((int4 *)tile)[T] = ((int4 *)data)[T]; // vector_over_word
    else
        out[T] = tile[T | 3]; // vector_over_word
}

CASE(lanes_without_meeting, 1, 32, unordered) {
    TILE;
    tile[T] = data[T];    // lanes_without_meeting
    out[T] = tile[T ^ 1]; // lanes_without_meeting
}

CASE(lanes_meet, 1, 64, none) {
    TILE;
    tile[T] = data[T];
    __syncwarp();
    int value = tile[T ^ 1];
    value += __shfl_xor_sync(~0U, value, 2);
    tile[T] = value;
    if (T % 32 < 16) {
        __syncwarp(0xffff);
        value = tile[T ^ 3];
    }
    out[T] = value;
}

CASE(warps_do_not_meet, 1, 64, unordered) {
    TILE;
    tile[T] = data[T]; // warps_do_not_meet
    __syncwarp();
    out[T] = tile[T ^ 32]; // warps_do_not_meet
}

CASE(histogram_not_cleared, 1, 64, unordered) {
    TILE;
    tile[T] = 0;                       // histogram_not_cleared
    atomicAdd(&tile[data[63 - T]], 1); // histogram_not_cleared
    __syncthreads();
    out[T] = tile[T];
}

CASE(histogram, 2, 64, none) {
    TILE;
    tile[T] = 0;
    __syncthreads();
    atomicAdd(&tile[data[T] % 8], 1);
    __syncthreads();
    atomicAdd(&out[T], tile[T]);
}

CASE(blocks_add_plainly, 2, 1, unordered) {
    data[SUM] += blockIdx.x + 1; // blocks_add_plainly
}

CASE(stencil_in_place, 2, 32, unordered) {
    int value = data[(G + 32) % 64]; // stencil_in_place
    __syncthreads();
    data[G] = value + 100; // stencil_in_place
}

CASE(warps_in_global, 1, 64, unordered) {
    data[T] = T + 100;         // warps_in_global
    out[T] = data[T ^ 32] > 0; // warps_in_global
}

CASE(barrier_in_global, 2, 64, none) {
    data[G] = T + 100;
    __syncthreads();
    out[G] = data[G ^ 32];
}

CASE(swap_loop, 2, 8, none) {
    int old = data[SUM], assumed;
    do
        old = atomicCAS(&data[SUM], assumed = old, old + 3);
    while (assumed != old);
}

CASE(atomic_within_block, 2, 1, scope) {
    atomicAdd_block(&data[SUM], 1); // atomic_within_block
}

CASE(last_block_sums, 3, 32, none) {
    __shared__ bool is_last;
    if (T == 0) {
        data[blockIdx.x] = 100 + blockIdx.x;
        __threadfence();
        is_last = atomicInc((unsigned *)&data[FLAG], gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last && T < gridDim.x)
        out[T] = data[T];
    if (is_last && T == 0)
        data[FLAG] = 0;
}

#define HAND_OVER(fence)                    \
    if (blockIdx.x == 0) {                  \
        data[1] = 100;                      \
        fence;                              \
        atomicExch(&data[FLAG], 1);         \
    } else {                                \
        while (!atomicOr(&data[FLAG], 0)) { \
        }                                   \
        __threadfence();                    \
        out[0] = data[1] > 0;               \
    }

CASE(handed_over, 2, 1, none){HAND_OVER(__threadfence())}

CASE(handed_over_without_fence, 2, 1, unordered){
    HAND_OVER((void)0) // handed_over_without_fence
}

CASE(handed_over_within_block, 2, 1, unordered){
    HAND_OVER(__threadfence_block()) // handed_over_within_block
}

CASE(lock, 3, 1, none) {
    while (atomicCAS(&data[LOCK], 0, 1)) {
    }
    __threadfence();
    data[SUM] += blockIdx.x + 1;
    __threadfence();
    *(volatile int *)&data[LOCK] = 0;
}

CASE(grid_barrier, 2, 64, none) {
    data[G] = G + 100;
    __syncthreads();
    if (T == 0) {
        asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(&data[FLAG]) : "memory");
        for (int count = 0; count < 2;)
            asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(count) : "l"(&data[FLAG]) : "memory");
    }
    __syncthreads();
    out[G] = data[127 - G];
}

CASE(volatile_flags, 1, 33, none) {
    volatile int *flag = &data[FLAG];
    if (T % 32 == 0) {
        while (*flag != T / 32) {
        }
        *flag = T / 32 + 1;
    }
}

CASE(volatile_writers, 2, 1, volatiles) {
    *(volatile int *)&data[SUM] = blockIdx.x + 1; // volatile_writers
}

CASE(volatile_tile, 1, 64, volatiles) {
    __shared__ volatile int tile[64];
    tile[T] = data[T];     // volatile_tile
    out[T] = tile[63 - T]; // volatile_tile
}

CASE(volatile_then_plain_in_warp, 1, 32, none) {
    TILE;
    tile[T] = data[T];
    __syncwarp();
    int zero = ((volatile int *)tile)[T ^ 1] >> 20;
    tile[T] = zero + 1;
    __syncwarp();
    out[T] = tile[T ^ 2];
}

CASE(volatile_early_exit, 3, 1, none) {
    volatile int *found = &data[FLAG];
    if (*found == 0 && blockIdx.x == 1)
        *found = 5;
}

CASE(named_barrier, 1, 96, none) {
    TILE;
    if (T < 32) {
        tile[T] = data[T];
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else if (T < 64) {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[T] = tile[63 - T];
    }
}

__device__ __noinline__ void put(int *to, int value) {
    *to = value; // functions_race
}

__device__ __noinline__ int get(const int *from, bool waits) {
    if (waits)
        __syncthreads();
    return *from; // functions_race
}

CASE(functions_race, 1, 64, unordered) {
    TILE;
    put(&tile[T], data[T]);
    out[T] = get(&tile[63 - T], data[FLAG]);
}

__device__ __noinline__ int swap_word(int *at, int expected, int value) {
    return atomicCAS(at, expected, value);
}

CASE(swap_loop_with_call, 2, 8, none) {
    int old = data[SUM], assumed;
    do
        old = swap_word(&data[SUM], assumed = old, old + 3);
    while (assumed != old);
}

CASE(function_waits, 2, 64, none) {
    TILE;
    put(&tile[T], data[T]);
    int value = get(&tile[63 - T], data[1]);
    put(&out[G], value + tile[T ^ 32]);
}

__device__ __noinline__ void wait_for_all() {
    __syncthreads();
}

CASE(hidden_barrier, 1, 64, none) {
    TILE;
    tile[T] = data[T];
    wait_for_all();
    out[T] = tile[63 - T];
}

CASE(early_return, 2, 64, none) {
    TILE;
    tile[T] = data[T];
    if (T >= data[40]) {
        out[G] = -1;
        return;
    }
    __syncthreads();
    out[G] = tile[63 - T];
}

CASE(uniform_condition, 2, 64, none) {
    TILE;
    tile[T] = data[T];
    if (data[blockIdx.x]) {
        __syncthreads();
        data[64 + T] = tile[63 - T];
    }
    out[G] = tile[T];
}

CASE(barrier_skipped, 1, 64, skipped) {
    TILE;
    tile[T] = data[T];
    if (T < data[32])
        __syncthreads();           // barrier_skipped
    out[T] = tile[T + data[FLAG]]; // barrier_skipped
}

CASE(two_barriers, 1, 64, other_barrier) {
    if (T < data[32]) {
        out[T] = 1;
        __syncthreads(); // two_barriers
        data[100 + T] = 2;
    } else {
        atomicAdd(&data[SUM], 1);
        __syncthreads(); // two_barriers
        atomicAdd(&data[LOCK], 1);
    }
}

CASE(last_round_skipped, 1, 64, skipped) {
    TILE;
    tile[T] = 0;
#pragma unroll 1
    for (int at = T; at < data[96]; at += 64) {
        tile[T] += data[at];
        __syncthreads(); // last_round_skipped
    }
    if (T == 0) // last_round_skipped
        out[0] = tile[1];
}

CASE(early_return_before_conditions, 1, 64, none) {
    TILE;
    if (T >= data[32])
        return;
#pragma unroll 1
    for (int round = 0; round < data[2]; round++) {
        tile[T] = data[T + round];
        __syncthreads();
    }
    if (T == 0)
        out[0] = tile[1];
}
