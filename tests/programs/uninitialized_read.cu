// The memset is given a count of elements where it wants bytes, so most of the totals start as garbage.
__global__ void accumulate(float *totals, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        totals[i] += 0.5f; // FAULT
}

int main() {
    const int count = 1000;
    float *totals;
    cudaMalloc(&totals, count * sizeof *totals); // ORIGIN
    cudaMemset(totals, 0, count);
    accumulate<<<4, 256>>>(totals, count);
    return cudaDeviceSynchronize();
}
