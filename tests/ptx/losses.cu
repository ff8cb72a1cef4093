// Kernels that write `index` ints into an array of eight. Those named lost_* part its pointer from its
// bounds.
#define APART __device__ __noinline__
#define KERNEL(name, body)                                    \
    extern "C" __global__ void name(int **slots, int index) { \
        __shared__ int own[8];                                \
        int local[8], *pointer = index & 64 ? local : own;    \
        body;                                                 \
    }

struct __align__(16) Two {
    int *first, *second;
};
struct Four {
    int *pointers[4];
};

APART void keep(int **slot, int *pointer) {
    *slot = pointer;
}
APART void hand_on(int **slot, int *pointer) {
    keep(slot + 1, pointer + 1);
}
APART void keep_other(int **slot, int *other, int *pointer, int index) {
    *slot = other;
    pointer[index] = 1;
}
APART int *advance(int *pointer, int index) {
    return pointer + index;
}
APART int *choose(int index) {
    static __device__ int first[8], second[8];
    return index & 64 ? first : second;
}
APART Two pair(int *first, int *second) {
    return {first + 1, second + 1};
}
APART void pick(Four four, int index) {
    four.pointers[index & 3][index] = 1;
}
APART void nine(int *a, int *b, int *c, int *d, int *e, int *f, int *g, int *h, int *last, int index) {
    *(volatile int *)a = 1, *(volatile int *)b = 1, *(volatile int *)c = 1, *(volatile int *)d = 1;
    *(volatile int *)e = 1, *(volatile int *)f = 1, *(volatile int *)g = 1, *(volatile int *)h = 1;
    ((volatile int *)last)[index] = 1;
}

KERNEL(lost_in_vector, *(Two *)slots = (Two{pointer, pointer + 1}))
KERNEL(lost_in_atomic, atomicExch((unsigned long long *)slots, (unsigned long long)pointer))
KERNEL(lost_in_shuffle, ((int *)__shfl_sync(1, (long long)pointer, 0))[index] = 1)
KERNEL(lost_after_subtraction, *slots = (int *)((char *)pointer - (long)slots[1]))
KERNEL(lost_in_callee, keep(slots, pointer))
KERNEL(lost_two_calls_down, hand_on(slots, pointer))
KERNEL(lost_after_return, *slots = advance(pointer, index))
KERNEL(lost_after_choice, *slots = choose(index))
KERNEL(lost_in_result, Two two = pair(*slots, pointer); two.second[index] = *two.first)
KERNEL(lost_in_indexed_argument, pick({{pointer, *slots, pointer + 1, slots[1]}}, index))
KERNEL(lost_in_ninth_argument,
       nine(slots[0], slots[1], slots[2], slots[3], slots[4], slots[5], slots[6], slots[7], pointer, index))

KERNEL(kept_beside_lost, keep_other(slots, *slots, pointer, index))
KERNEL(kept_through_return, *advance(pointer, index) = 1)
KERNEL(kept_in_first_argument,
       nine(pointer + index, *slots, *slots, *slots, *slots, *slots, *slots, *slots, *slots, 0))
KERNEL(kept_as_distance, pointer[index] = 1;
       *(long *)slots = (char *)advance(pointer, index) - (char *)pointer)
KERNEL(kept_with_allocations, hand_on(slots, advance(*slots, 0)); *advance(pointer, index) = 1)
