// The deprecated ways to launch. They are not recorded, so a checked kernel only gets an added argument with
// which every pointer passes.
#include "check/extension.h"
#include "check/layer.h"
#include "check/races.h"
#include "check/reports.h"
#include "check/unwritten.h"

#include <stdlib.h>

static void pass_everything(struct check_launch *launch, const struct known_kernel *kernel) {
    *launch = (struct check_launch){reports_open(kernel->program)};
    if (kernel->checked->checks_races)
        races_supply(kernel->checked, launch, 0);
    for (size_t i = 0; i < kernel->checked->pointers.count; i++) {
        launch->bounds[i] = CHECK_UNKNOWN;
        check_set_room(launch, kernel->checked->pointers.count, i, 1); // none, as the value is not known
    }
}

static struct known_kernel unbounded_kernel(uint64_t handle) {
    note_loss(LOST_REPORTS);
    unwritten_note_unseen();
    return launched_kernel(handle, &(struct coverage_entry){0});
}

static CUresult launch_on_devices(struct call *call) {
    unsigned count = ARGUMENT(call, 1, unsigned);
    struct launch {
        CUDA_LAUNCH_PARAMS parameters[CAPACITY_contexts];
        struct extension extensions[CAPACITY_contexts];
    } *all = call->argument[0] && count <= CAPACITY_contexts ? calloc(1, sizeof *all) : NULL;
    if (!all)
        return pass_down(call);
    for (unsigned i = 0; i < count; i++) {
        CUDA_LAUNCH_PARAMS *own = &all->parameters[i];
        *own = ARGUMENT(call, 0, const CUDA_LAUNCH_PARAMS *)[i];
        struct known_kernel kernel = unbounded_kernel((uintptr_t)own->function);
        if (kernel.checked &&
            extension_init(&all->extensions[i], &kernel, (struct given_arguments){own->kernelParams})) {
            pass_everything(all->extensions[i].launch, &kernel);
            own->kernelParams = all->extensions[i].given.each;
        }
    }
    CUresult result = pass_with(call, 0, (uintptr_t)all->parameters);
    while (count--)
        extension_deinit(&all->extensions[count]);
    free(all);
    return result;
}

static CUresult launch_grid(struct call *call) {
    struct known_kernel kernel = unbounded_kernel(call->argument[0]);
    struct check_launch *launch = kernel.checked ? malloc(kernel.checked->launch_bytes) : NULL;
    if (launch) {
        pass_everything(launch, &kernel);
        (void)ASK(cuParamSetv, call->argument[0], kernel.checked->launch_offset, launch,
                  kernel.checked->launch_bytes);
        (void)ASK(cuParamSetSize, call->argument[0],
                  kernel.checked->launch_offset + kernel.checked->launch_bytes);
    }
    free(launch);
    return pass_down(call);
}

const struct hook legacy_hooks[] = {{"cuLaunchCooperativeKernelMultiDevice", 9000, launch_on_devices},
                                    {"cuLaunch", 2000, launch_grid},
                                    {"cuLaunchGrid", 2000, launch_grid},
                                    {"cuLaunchGridAsync", 2000, launch_grid},
                                    {0}};
