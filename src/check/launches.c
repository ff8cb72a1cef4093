// Gives each launch of a checked kernel its bounds, and has the buffers of any other watched.
#include "agent/launches.h"
#include "agent/contexts.h"
#include "check/canaries.h"
#include "check/extension.h"
#include "check/layer.h"
#include "check/races.h"
#include "check/reports.h"
#include "check/setups.h"
#include "check/slicing.h"
#include "check/table.h"
#include "check/unwritten.h"

#include <stdlib.h>

static __thread const struct launch_record *expected;

void checking_expect_launch(const struct launch_record *launch) {
    expected = launch->kernel || !launch->graph ? launch : NULL;
}

// Where a call has its kernel, its arguments and its options; 0 for no options.
#define FORM(kernel, each, extra) ((kernel) | (each) << 4 | (extra) << 8)

CUresult pass_extended(const struct call *call, const struct extension *extension) {
    struct changed changed = change(call);
    changed.argument[DETAIL(call) >> 4 & 15] = (uintptr_t)extension->given.each;
    if (DETAIL(call) >> 8)
        changed.argument[DETAIL(call) >> 8] = (uintptr_t)extension->given.extra;
    return pass_changed(call, &changed);
}

// A kernel may be launched into another context's stream, from where this context's table cannot be reached.
bool runs_in_own_context(const struct launch_record *launch) {
    CUcontext context;
    return recording->used.contexts <= 2 || launch->stream % 2 ||
           (ASK(cuStreamGetCtx, launch->stream, &context) && context_known(context) == launch->context);
}

static CUresult launch_checked(const struct call *call, const struct known_kernel *kernel,
                               const struct launch_record *launch, struct extension *extension) {
    if (is_slicing)
        return slicing_launch(call, extension);
    extension_resolve(extension, kernel, launch->context, NULL);
    extension->launch->id = launch->sequence;
    // The ring of launches may come round before the next look.
    if (reports_are_waiting(kernel->program) && launch->sequence % 1024 == 0)
        checking_report();
    const struct ptx_kernel *checked = kernel->checked;
    if (!checked->uses_table && !checked->checks_races)
        return pass_extended(call, extension);
    struct table table = table_acquire(checked->uses_table ? launch->context : 0);
    bool is_in_reach = table_is_acquired() && extension->launch->reports && runs_in_own_context(launch);
    if (table.address && is_in_reach)
        extension->launch->table = table.address;
    else if (checked->uses_table)
        note_loss(LOST_TABLE);
    if (checked->checks_races)
        races_supply(checked, extension->launch, is_in_reach ? launch->context : 0);
    CUresult result = pass_extended(call, extension);
    table_release();
    return result;
}

static CUresult swap(struct call *call) {
    const struct launch_record *launch = expected; // none if the stream is being captured
    expected = NULL;
    uint64_t handle = call->argument[DETAIL(call) & 15];
    struct given_arguments given = {ARGUMENT(call, DETAIL(call) >> 4 & 15, void **),
                                    DETAIL(call) >> 8 ? ARGUMENT(call, DETAIL(call) >> 8, void **) : NULL};
    struct coverage_entry entry = {0};
    struct known_kernel kernel = launch ? launched_kernel(handle, &entry) : graph_kernel(handle);
    if (kernel.level != LEVEL_EXACT)
        unwritten_note_unseen();
    if (!kernel.checked) {
        if (kernel.level == LEVEL_COARSE && launch)
            canaries_watch(launch, recording->arguments + launch->arguments % CAPACITY_arguments);
        else if (kernel.level == LEVEL_COARSE)
            setup_watch(call, handle, given);
        return launch_ended(&entry, pass_down(call));
    }
    struct extension extension;
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    if (extension_init(&extension, &kernel, given)) {
        if (!launch)
            setup_record(call, handle, &kernel, &extension);
        result = launch ? launch_checked(call, &kernel, launch, &extension) : pass_extended(call, &extension);
    }
    extension_deinit(&extension);
    return launch_ended(&entry, result);
}

const struct hook swap_hooks[] = {{"cuLaunchKernel", 7000, swap, FORM(0, 9, 10)},
                                  {"cuLaunchCooperativeKernel", 9000, swap, FORM(0, 9, 0)},
                                  {"cuLaunchKernelEx", 11060, swap, FORM(1, 2, 3)},
                                  {0}};
