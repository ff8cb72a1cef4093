// A quotient and a product that an optimising assembler fuses, in a kernel that the stand-in driver launches.
extern "C" __global__ void poke(float *cells, long index) {
    cells[0] -= __fdividef(cells[1], cells[2]);
    float flux = cells[0] * cells[1];
    cells[index] -= flux;
    cells[(int)cells[3]] -= flux;
}
