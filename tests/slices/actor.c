// actor MODULE STEP...: prints the last error, whether each block ran once in each launch with no other
// kernel in between, and how many launches the driver saw.
#include "driver.h"

#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_BLOCKS = 1 << 20,
    MOST_THREADS = 32
};

static uint32_t counts[MOST_BLOCKS], expected[MOST_BLOCKS];
static char image[1 << 20];

struct order {
    const char *form;
    CUfunction kernel;
    unsigned grid[3], depth;
    CUstream stream;
    struct spin spin;
};

static _Atomic bool is_over;

static CUresult launch(struct order order) {
    const char *form = order.form;
    const unsigned *grid = order.grid;
    CUfunction kernel = order.kernel;
    static struct spin shared; // as in managed memory, where the kernel changes it
    void *each[] = {&order.spin};
    if (strcmp(form, "shared") == 0) {
        order.spin.spoilt = each[0] = &shared;
        shared = order.spin;
    }
    CUlaunchAttribute attribute = {CU_LAUNCH_ATTRIBUTE_PRIORITY};
    if (strcmp(form, "cluster") == 0)
        attribute = (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}};
    CUlaunchConfig config = {grid[0], grid[1], grid[2], 32, 1, 1, 0, order.stream, &attribute, 1};
    CUresult result =
        strcmp(form, "plain") == 0 ? cuLaunchKernel(kernel, grid[0], grid[1], grid[2], 1, 1, order.depth, 0,
                                                    order.stream, each, NULL)
        : strcmp(form, "cooperative") == 0
            ? cuLaunchCooperativeKernel(kernel, grid[0], grid[1], grid[2], 32, 1, 1, 0, NULL, each)
            : cuLaunchKernelEx(&config, kernel, each, NULL);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < grid[0] * grid[1] * grid[2]; i++)
        __atomic_add_fetch(&expected[i], 1, __ATOMIC_RELAXED);
    return result;
}

static void *launch_once(void *order) {
    launch(*(struct order *)order);
    return NULL;
}

static void *launch_until_over(void *order) {
    while (!is_over && launch(*(struct order *)order) == CUDA_SUCCESS)
        usleep(200);
    return NULL;
}

static void launch_from_threads(struct order *order, unsigned count) {
    pthread_t threads[MOST_THREADS];
    for (unsigned i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, launch_once, order);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int count, char **words) {
    FILE *file = fopen(words[1], "r");
    if (!file || !fread(image, 1, sizeof image - 1, file) || fclose(file))
        return 2;
    alarm(30); // ends a deadlock
    CUmodule module;
    struct order order = {"plain", NULL, {1, 1, 1}, 1, .spin = {counts}}, rivals_order;
    pthread_t rival = 0;
    cuInit(0);
    cuModuleLoadData(&module, image);
    cuModuleGetFunction(&order.kernel, module, "spin");
    CUresult result = CUDA_SUCCESS;
    for (char **word = words + 2; word < words + count; word++) {
        char *value = *word;
        const char *step = strsep(&value, "=");
        unsigned number = value ? strtoul(value, NULL, 10) : 1;
        for (int axis = 0; strcmp(step, "grid") == 0 && axis < 3; axis++)
            order.grid[axis] = value ? strtoul(strsep(&value, ","), NULL, 10) : 1;
        for (unsigned i = 0; strcmp(step, "launch") == 0 && i < number; i++)
            result = launch(order) ?: result;
        if (strcmp(step, "threads") == 0)
            launch_from_threads(&order, number);
        if (strcmp(step, "rival") == 0) {
            rivals_order = order;
            pthread_create(&rival, NULL, launch_until_over, &rivals_order);
        }
        if (strcmp(step, "stream") == 0)
            order.stream = number == 2 ? SECOND_STREAM : NULL;
        if (strcmp(step, "kernel") == 0)
            cuModuleGetFunction(&order.kernel, module, value);
        if (strcmp(step, "sync") == 0)
            result = cuCtxSynchronize() ?: result;
        order.form = strcmp(step, "form") == 0 && value ? value : order.form;
        order.depth = strcmp(step, "depth") == 0 ? number : order.depth;
        order.spin.microseconds = strcmp(step, "us") == 0 ? number : order.spin.microseconds;
        order.spin.first_slow = strcmp(step, "slow") == 0 ? number : order.spin.first_slow;
        pace = strcmp(step, "pace") == 0 ? number : pace;
        gpu_is_held = strcmp(step, "hold") == 0 ? number : gpu_is_held;
    }
    is_over = true;
    if (rival)
        pthread_join(rival, NULL);
    result = cuCtxSynchronize() ?: result;
    printf("%d %s %lu\n", result,
           was_interleaved || memcmp(counts, expected, sizeof counts) != 0 ? "wrong" : "right",
           kernel_launches);
    return 0;
}
