// Kernels for `check --init`, each with what it should lead to: the space and the use of a finding on the
// line that bears its name, or none. They run as one block of 64 threads. Of the 128 words of `in` only the
// first 40 were written, each with its index; none of `out` was.
#ifndef CASE
#define CASE(name, space, use) extern "C" __global__ void name(int *in, int *out)
#endif
#define T int(threadIdx.x)

constexpr unsigned poison = 0x8b9de7c5;

CASE(sum, global, used) {
    out[T] = in[T] + 1; // sum
}

CASE(in_place, global, used) {
    ((float *)in)[T] += 1; // in_place
}

CASE(one_past, global, used) {
    if (T < 40)
        out[T] = in[T] + in[T + 1]; // one_past
}

CASE(lone_word, global, used) {
    if (T != 20)
        out[T] = T;
    __syncthreads();
    in[T] = 3 * out[63 - T]; // lone_word
}

CASE(bytes, global, used) {
    out[T] = ((unsigned char *)in)[3 * T] + 1; // bytes
}

CASE(halves, global, used) {
    out[T] = ((short *)in)[2 * T + 1] * 5; // halves
}

CASE(longs, global, used) {
    ((long *)out)[T] = ((long *)in)[T] + 1; // longs
}

CASE(vector, global, used) {
    int4 four = ((int4 *)in)[T % 32]; // vector
    out[T] = four.y + four.w;
}

CASE(branch, global, used) {
    if (in[T] > 5) // branch
        out[T] = 1;
}

CASE(as_index, global, used) {
    int at = in[T]; // as_index
    out[T] = in[at];
}

CASE(in_loop, global, used) {
    int total = 0;
    for (int i = 0; i < in[39] + 2; i++)
        total += in[i]; // in_loop
    out[T] = total;
}

CASE(counter, global, used) {
    atomicAdd(out, 1); // counter
}

CASE(copy, global, copied) {
    out[T] = in[T]; // copy
}

CASE(through_tile, global, used) {
    __shared__ int tile[64];
    tile[T] = in[T]; // through_tile
    __syncthreads();
    out[T] = 2 * tile[63 - T];
}

static __device__ __noinline__ int twice(int value) {
    return 2 * value;
}

CASE(argument, global, passed) {
    out[T] = twice(in[T]); // argument
}

template <int> static __device__ __noinline__ void increase(int *place) {
    *place += 1; // in_function shared_in_function
}

CASE(in_function, global, used) {
    increase<0>(in + T);
}

CASE(shared_in_function, shared, used) {
    __shared__ int tile[64];
    increase<1>(tile + T);
    increase<1>(in + T % 40);
}

CASE(short_tile, shared, used) {
    __shared__ int tile[64];
    if (T < 40)
        tile[T] = in[T];
    __syncthreads();
    if (T < 32)
        tile[T] += tile[T + 32]; // short_tile
    __syncthreads();
    out[T] = tile[T % 32];
}

CASE(lone_through_tile, global, used) {
    __shared__ long tile[64];
    tile[T] = T <= 20 ? ((long *)in)[T] : 0; // lone_through_tile
    __syncthreads();
    out[T] = int(tile[63 - T] / 3);
}

CASE(in_steps, shared, used) {
    __shared__ int tile[64];
    if (T != 63)
        tile[T] = T;
    for (int half = in[32]; half; half /= 2) {
        __syncthreads();
        if (T < half)
            tile[T] += tile[T + half]; // in_steps
    }
    if (T == 0)
        *out = tile[0];
}

CASE(halo, shared, copied) {
    __shared__ int tile[65];
    tile[T] = T;
    __syncthreads();
    out[T] = tile[T + 1]; // halo
}

CASE(shared_counter, shared, used) {
    __shared__ int count;
    atomicAdd(&count, T); // shared_counter
    __syncthreads();
    out[T] = count;
}

CASE(dynamic, shared, used) {
    extern __shared__ int rows[];
    rows[T] = T;
    __syncthreads();
    out[T] = rows[T] + rows[2 * T]; // dynamic
}

CASE(shared_bytes, shared, used) {
    __shared__ char text[128];
    text[T] = char(T);
    __syncthreads();
    out[T] = text[2 * T] + 1; // shared_bytes
}

static __device__ int sum_over_lanes(int value, int lanes) {
    for (int distance = lanes / 2; distance; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

CASE(too_many_lanes, shared, used) {
    __shared__ int parts[32];
    if (T < 8)
        parts[T] = T;
    __syncthreads();
    int total = sum_over_lanes(parts[T % 32], 32); // too_many_lanes
    if (T == 0)
        *out = total;
}

CASE(enough_lanes, none, none) {
    __shared__ int parts[32];
    if (T < 8)
        parts[T] = T;
    __syncthreads();
    int total = sum_over_lanes(parts[T % 32], 8);
    if (T == 0)
        *out = total;
}

// Lanes may meet in different instructions, of which only one has a loaded value.
CASE(shuffles_apart, none, none) {
    if (T % 2)
        out[T] = __shfl_xor_sync(~0u, in[T % 40], 1) + 1;
    else
        in[64 + T] = __shfl_xor_sync(~0u, -1, 1);
}

CASE(written_part, none, none) {
    if (T < 40)
        out[T] = in[T] * in[39 - T];
}

CASE(selected_away, none, none) {
    int value = ((volatile int *)in)[T] * 3;
    out[T] = T < in[39] ? value : 0;
}

CASE(masked_away, none, none) {
    int value = in[T], limit = ((volatile int *)in)[39];
    if ((T < limit) & (value > 5))
        out[T] = 1;
}

CASE(result_dropped, none, none) {
    __shared__ int tile[64];
    tile[T] = in[T];
    __syncthreads();
    int total = 0;
    for (int i = 0; i < in[3]; i++)
        total += ((volatile int *)tile)[T] * i;
    __syncthreads();
    if (T < 40)
        out[T] = total;
}

CASE(edge_dropped, none, none) {
    __shared__ int tile[66];
    tile[T + 1] = T;
    for (int step = 0; step < in[3]; step++) {
        __syncthreads();
        int sum = tile[T] + tile[T + 2];
        __syncthreads();
        tile[T + 1] = sum;
    }
    __syncthreads();
    if (T >= 3 && T < 61)
        out[T] = tile[T + 1];
}

CASE(stored_over, none, none) {
    __shared__ int tile[128];
    tile[T] = tile[T + 64] + 1;
    tile[T + in[0]] = T;
    __syncthreads();
    out[T] = tile[63 - T] + 1;
}

CASE(tile_to_tile, none, none) {
    __shared__ int first[64], second[64];
    if (T < 40)
        first[T] = T;
    __syncthreads();
    int value = first[T];
    second[63 - T] = T < in[39] ? 3 * value : value;
    __syncthreads();
    if (T >= 24)
        out[T] = second[T];
}

struct Padded {
    char tag;
    long wide;
    int narrow;
};

CASE(padding, none, none) {
    Padded *items = (Padded *)out;
    if (T < 8)
        items[T].tag = char(poison), items[T].wide = T, items[T].narrow = T;
    __syncthreads();
    if (T < 8)
        items[8 + T] = items[7 - T];
    __syncthreads();
    if (T < 8)
        in[T] = items[15 - T].tag + items[15 - T].narrow;
}

CASE(unused_member, none, none) {
    int4 *points = (int4 *)out;
    if (T < 16)
        points[T].x = points[T].y = points[T].z = T;
    __syncthreads();
    if (T < 16)
        points[16 + T] = points[15 - T];
}

struct Fields {
    unsigned low : 1, middle : 9, high : 22;
};

CASE(bit_fields, none, none) {
    Fields *all = (Fields *)out;
    all[T].low = 1;
    __syncthreads();
    all[63 - T].middle = T;
    __syncthreads();
    in[T] = all[T].low + all[T].middle;
}

CASE(poison_stored, none, none) {
    __shared__ int tile[64];
    tile[T] = out[T] = int(poison) + in[0];
    __syncthreads();
    in[T] = tile[63 - T] / 2 + out[63 - T] / 2;
}

CASE(poison_byte_stored, none, none) {
    __shared__ unsigned char sparse[1024];
    sparse[16 * T] = ((unsigned char *)out)[8 * T] = poison + in[0];
    __syncthreads();
    in[T] = sparse[16 * (63 - T)] + ((unsigned char *)out)[8 * (63 - T)];
}

CASE(counts_through_poison, none, none) {
    if (T == 0)
        *out = int(poison) - 2;
    __syncthreads();
    for (int i = 0; T == 0 && i < in[5]; i++)
        atomicAdd(out, 1);
}

CASE(exchanged, none, none) {
    atomicExch(out + T, T);
}
