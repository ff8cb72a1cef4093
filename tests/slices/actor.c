// actor MODULE STEP...: prints the last error, whether each block ran once in each launch, and how many
// launches the driver saw.
#include "driver.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_BLOCKS = 1 << 20
};

static uint32_t counts[MOST_BLOCKS], expected[MOST_BLOCKS];
static char image[1 << 20];

static CUresult launch(const char *form, CUfunction kernel, const unsigned *grid, struct spin spin) {
    void *each[] = {&spin};
    CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_PRIORITY};
    if (strcmp(form, "cluster") == 0)
        attribute = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}};
    CUlaunchConfig config = {grid[0], grid[1], grid[2], 32, 1, 1, .attrs = &attribute, 1};
    CUresult result =
        strcmp(form, "plain") == 0
            ? cuLaunchKernel(kernel, grid[0], grid[1], grid[2], 32, 1, 1, 0, NULL, each, NULL)
        : strcmp(form, "cooperative") == 0
            ? cuLaunchCooperativeKernel(kernel, grid[0], grid[1], grid[2], 32, 1, 1, 0, NULL, each)
            : cuLaunchKernelEx(&config, kernel, each, NULL);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < grid[0] * grid[1] * grid[2]; i++)
        expected[i]++;
    return result;
}

int main(int count, char **words) {
    FILE *file = fopen(words[1], "r");
    if (!file || !fread(image, 1, sizeof image - 1, file) || fclose(file))
        return 2;
    alarm(30); // ends a deadlock
    CUmodule module;
    CUfunction kernel;
    cuInit(0);
    cuModuleLoadData(&module, image);
    cuModuleGetFunction(&kernel, module, "spin");
    unsigned grid[3] = {1, 1, 1};
    struct spin spin = {counts};
    const char *form = "plain";
    CUresult result = CUDA_SUCCESS;
    for (char **word = words + 2; word < words + count; word++) {
        char *value = *word;
        const char *step = strsep(&value, "=");
        unsigned number = value ? strtoul(value, NULL, 10) : 1;
        for (int axis = 0; strcmp(step, "grid") == 0 && axis < 3; axis++)
            grid[axis] = value ? strtoul(strsep(&value, ","), NULL, 10) : 1;
        for (unsigned i = 0; strcmp(step, "launch") == 0 && i < number; i++)
            result = launch(form, kernel, grid, spin) ?: result;
        if (strcmp(step, "kernel") == 0)
            cuModuleGetFunction(&kernel, module, value);
        if (strcmp(step, "sync") == 0)
            result = cuCtxSynchronize() ?: result;
        form = strcmp(step, "form") == 0 && value ? value : form;
        spin.microseconds = strcmp(step, "us") == 0 ? number : spin.microseconds;
        spin.first_slow = strcmp(step, "slow") == 0 ? number : spin.first_slow;
        gpu_is_held = strcmp(step, "hold") == 0 ? number : gpu_is_held;
    }
    result = cuCtxSynchronize() ?: result;
    printf("%d %s %lu\n", result, memcmp(counts, expected, sizeof counts) ? "wrong" : "right",
           kernel_launches);
    return 0;
}
