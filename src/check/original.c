#include "check/original.h"

#include "agent/streams.h"
#include "check/layer.h"

enum {
    FITS_ANY_BLOCK = 64 // registers
};

int architecture_of(int device) {
    int major = 0, minor = 0;
    (void)ASK(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    (void)ASK(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return 10 * major + minor;
}

static int current_device(void) {
    CUcontext context = NULL;
    int device = 0;
    return ASK(cuCtxGetCurrent, &context) && context && ASK(cuCtxGetDevice, &device) ? device : 0;
}

int compile_target(void) {
    return architecture_of(current_device());
}

static uint32_t attribute_of(struct original *original, const char *name, CUfunction_attribute attribute) {
    if (!original->was_loaded && !ASK(cuLibraryLoadData, &original->library, original->image))
        original->library = NULL;
    original->was_loaded = true;
    CUkernel kernel;
    int value = 0;
    if (original->library && ASK(cuLibraryGetKernel, &kernel, original->library, name) &&
        ASK(cuKernelGetAttribute, &value, attribute, kernel, current_device()))
        original->has_answered = true;
    return value;
}

uint32_t original_registers(struct original *original, const char *name) {
    uint32_t registers = attribute_of(original, name, CU_FUNC_ATTRIBUTE_NUM_REGS);
    return original->max_registers && original->max_registers < registers ? original->max_registers
                                                                          : registers;
}

uint32_t original_limit_needed(struct original *original, CUmodule checked, const struct ptx_result *units,
                               size_t count) {
    uint32_t limit = 0;
    for (const struct ptx_result *unit = units; unit < units + count; unit++)
        for (size_t i = 0; i < unit->description->kernel_count; i++) {
            const struct ptx_kernel *kernel = &ptx_kernels(unit->description)[i];
            const char *name = ptx_text(unit->description, kernel->name);
            CUfunction function;
            int threads;
            if (!ASK(cuModuleGetFunction, &function, checked, name) ||
                !ASK(cuFuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function) ||
                (uint32_t)threads >= kernel->max_threads || // the driver's figure ignores a required size
                (uint32_t)threads >= attribute_of(original, name, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK))
                continue;
            uint32_t cap = ptx_register_cap(original_registers(original, name));
            cap = cap < FITS_ANY_BLOCK ? FITS_ANY_BLOCK : cap;
            limit = limit && limit < cap ? limit : cap;
        }
    return limit;
}

void original_unload(struct original *original) {
    if (original->library && !streams_are_being_captured()) // it waits for the GPU
        (void)ASK(cuLibraryUnload, original->library);
    original->library = NULL;
}
