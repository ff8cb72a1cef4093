// Each kernel sets the byte at `offset` in `to`, by way of the distance between two pointers into `from`.
// TO says where `to` comes from. The assembly keeps the compiler from giving every sum the same form.
#define OPERATION(name, opcode)                                     \
    __device__ __forceinline__ long name(long first, long second) { \
        asm(opcode " %0, %0, %1;" : "+l"(first) : "l"(second));     \
        return first;                                               \
    }
OPERATION(add, "add.s64")
OPERATION(sub, "sub.s64")
OPERATION(flip, "xor.b64")

__device__ __noinline__ void put(char *to, long distance) {
    to[distance] = 1;
}
__device__ __noinline__ long measure(const char *first, const char *next) {
    return next - first;
}
__shared__ char variable[64];

#define KERNEL(name, from, body)                                                                     \
    extern "C" __global__ void name(char *source, char *given, char **holder, int offset, long zero, \
                                    long minus_one) {                                                \
        char *first = from, *next = first + offset, *to = TO;                                        \
        asm("" : "+l"(next));                                                                        \
        body;                                                                                        \
    }
#define AT(address) *(char *)(address) = 1
#define DISTANCE sub((long)next, (long)first)

KERNEL(indexed, source, to[next - first] = 1)
KERNEL(complemented, source, next++; asm("" : "+l"(next)); to[next - first - 1] = 1)
KERNEL(reversed, source, AT(sub((long)to, sub((long)first, (long)next))))
KERNEL(subtracted_first, source, AT(add(sub((long)to, (long)first), (long)next)))
KERNEL(subtracted_last, source, AT(sub(add((long)to, (long)next), (long)first)))
KERNEL(flipped, source, AT(flip(flip((long)to, (long)first), (long)next)))
KERNEL(chosen, source, to[zero ? zero : DISTANCE] = 1)
KERNEL(with_offsets, source, AT(add(add(add(DISTANCE, minus_one), (long)to), zero) + 1))
KERNEL(stepped, source,
       for (next = first; next <= first + offset; next += -minus_one) AT(add((long)to, DISTANCE)))
KERNEL(passed, source, put(to, DISTANCE))
KERNEL(returned, source, to[measure(first, next)] = 1)
KERNEL(from_variable, variable, AT(sub(add((long)to, (long)next), (long)first)))
