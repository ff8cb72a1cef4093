// The barrier between writing the tile and reading it is missing.
__global__ void reverse(int *out) {
    __shared__ int tile[256];
    tile[threadIdx.x] = threadIdx.x;            // ORIGIN
    out[threadIdx.x] = tile[255 - threadIdx.x]; // FAULT
}

int main() {
    int *out;
    cudaMalloc(&out, 256 * sizeof(int));
    reverse<<<1, 256>>>(out);
    return cudaDeviceSynchronize();
}
