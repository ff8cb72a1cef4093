// For the stand-in driver, which runs each of these as `spin` of driver.h.
struct Spin {
    unsigned *counts;
    unsigned microseconds, first_slow;
    Spin *spoilt;
};

extern "C" __global__ void spin(Spin spin) {
    spin.counts[blockIdx.x]++;
}

extern "C" __global__ void await_next(Spin spin) {
    while (!((volatile unsigned *)spin.counts)[blockIdx.x + 1]) {
    }
}
