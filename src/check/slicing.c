// Decides for each launch whether it runs in parts, and if not, why.
#include "check/slicing.h"

#include "agent/kernels.h"
#include "agent/launches.h"
#include "agent/refusals.h"
#include "agent/tracks.h"
#include "base/prefix.h"
#include "check/forecasts.h"
#include "check/layer.h"
#include "check/parts.h"
#include "check/series.h"

#include <stdlib.h>

#define IN_CLUSTERS "its blocks work in clusters"
#define COOPERATIVE "it is a cooperative launch"

enum {
    MOST_TIMERS = 32 // of whole launches: their events take room in the queue too
};

bool is_slicing;

static double slice_seconds;

// For the launch that this thread is about to pass down.
static __thread struct {
    bool is_timed;
    struct cut cut; // of no parts if it runs whole
} plan;

// Before any driver function is wrapped.
static __attribute__((constructor)) void choose_mode(void) {
    static const struct hook *const lists[] = {handle_hooks, legacy_hooks, link_hooks, load_hooks,
                                               node_hooks,   swap_hooks,   NULL};
    const char *wish = getenv(VARIABLE_CHECK) ?: "";
    is_slicing = starts_with(wish, SLICE_WISH);
    if (!is_slicing)
        return;
    slice_seconds = (double)strtoull(wish + strlen(SLICE_WISH), NULL, 10) / 1e9;
    checking_hook_lists = lists;
}

void slicing_start(void) {
    recording->watch->slice = slice_seconds;
    launches_are_tracked = true;
}

static const char *obstacle_in(const CUlaunchAttribute *attribute) {
    const CUlaunchAttributeValue *value = &attribute->value;
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        return NULL;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return value->cooperative ? COOPERATIVE : NULL;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return (value->clusterDim.x | value->clusterDim.y | value->clusterDim.z) > 1 ? IN_CLUSTERS : NULL;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        return value->programmaticStreamSerializationAllowed ? "it may overlap the kernel before it" : NULL;
    default:
        return "its launch has an attribute that cannot be given to each part";
    }
}

static bool is_configured(const struct call *call) {
    return strcmp(call->entry->name, "cuLaunchKernelEx") == 0;
}

static const char *obstacle_in_call(const struct call *call) {
    const CUlaunchConfig *config = is_configured(call) ? ARGUMENT(call, 0, const CUlaunchConfig *) : NULL;
    const char *obstacle = strstr(call->entry->name, "Cooperative") ? COOPERATIVE : NULL;
    for (unsigned i = 0; config && config->attrs && i < config->numAttrs && !obstacle; i++)
        obstacle = obstacle_in(&config->attrs[i]);
    return obstacle;
}

// Also fills in how many of its blocks the GPU holds at once.
static const char *obstacle_to(const struct call *call, struct cut *cut) {
    const struct launch_record *launch = &cut->launch;
    if (!launch->kernel)
        return launch->graph ? "the kernels of a graph are not sliced" : "the driver does not tell its name";
    uint32_t grid[3], block[3], shared_size;
    uint64_t handle = launch_shape(call, grid, block, &shared_size);
    struct known_kernel kernel = known_kernel(handle);
    const char *obstacle = obstacle_in_call(call) ?: kernel.checked ? NULL : kernel.reason;
    if (obstacle)
        return obstacle;
    CUdevice device = (CUdevice)recording->contexts[launch->context].ordinal;
    // The driver must go on refusing such a grid, which it would take in a row.
    if (grid[1] > UINT16_MAX || grid[2] > UINT16_MAX || blocks_of(launch) >= SLICE_CLOSED)
        return "its grid has too many blocks";
    if (!launch->context || !runs_in_own_context(launch))
        return "its stream belongs to another context";
    if (kernel_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, handle, device))
        return IN_CLUSTERS;
    if (!(cut->wave = resident_blocks(handle, block, shared_size, device)))
        return "the driver does not tell how many of its blocks fit on the GPU";
    if (blocks_of(launch) == 1)
        return "it has only one block";
    return blocks_of(launch) <= cut->wave ? "all its blocks run at once, so each of them is that long" : NULL;
}

void slicing_expect_launch(const struct call *call, const struct launch_record *launch, CUstream stream) {
    if (!is_slicing)
        return;
    const struct watch_record *watch = recording->watch;
    bool is_short = forecast_is_short(launch), times_all = watch->wants_timings || watch->watchdog > 0;
    plan.is_timed = times_all;
    plan.cut.parts = 0;
    if (is_short && !times_all)
        return;
    RELAXED;
    plan.cut.launch = *launch;
    plan.cut.stream = stream;
    if (!is_short)
        timings_collect();
    const char *obstacle = obstacle_to(call, &plan.cut);
    if (obstacle || is_short) {
        outcome_set(launch->sequence, obstacle ?: TAKEN_FOR_SHORT);
    } else {
        plan.cut.expected_seconds = forecast_seconds(launch);
        parts_await_room(&plan.cut);
    }
    plan.is_timed |= plan.cut.parts || __atomic_load_n(&watch->untimed, __ATOMIC_RELAXED) < MOST_TIMERS;
}

bool slicing_skips_timing(void) {
    return is_slicing && !plan.is_timed;
}

struct passing {
    const struct call *call;
    const struct extension *extension;
};

static CUresult pass_part(const struct slice_launch *part, uint32_t blocks, void *context) {
    const struct passing *passing = context;
    memcpy(passing->extension->launch, part, sizeof *part);
    struct changed changed = change(passing->call);
    struct call call = *passing->call;
    CUlaunchConfig config;
    call.argument = changed.argument;
    if (blocks && is_configured(&call)) {
        config = *ARGUMENT(&call, 0, const CUlaunchConfig *);
        config.gridDimX = blocks;
        config.gridDimY = config.gridDimZ = 1;
        changed.argument[0] = (uintptr_t)&config;
    } else if (blocks) {
        changed.argument[1] = blocks;
        changed.argument[2] = changed.argument[3] = 1;
    }
    return pass_extended(&call, passing->extension);
}

// The driver would read the arguments again for each part. They may lie in managed memory, which an earlier
// part may change, and which some GPUs keep from the host while it runs. A block of them is a copy already.
static void *copy_arguments(struct extension *extension, uint32_t row) {
    const struct kernel_record *kernel = &recording->kernels[row];
    void **each = extension->given.each;
    uint8_t *copy = each ? malloc(kernel->parameters_size) : NULL;
    if (copy)
        arguments_copy(row, extension->given, copy, kernel->parameters_size);
    for (uint32_t i = 0; copy && i < kernel->parameter_count; i++)
        each[i] = copy + recording->parameters[kernel->first_parameter + i].offset;
    return copy;
}

CUresult slicing_launch(const struct call *call, struct extension *extension) {
    struct passing passing = {call, extension};
    void *copy = plan.cut.parts ? copy_arguments(extension, plan.cut.launch.kernel) : NULL;
    CUresult result;
    if (!plan.cut.parts || !parts_queue(&plan.cut, pass_part, &passing, &result))
        result = pass_part(&(struct slice_launch){0}, 0, &passing);
    free(copy);
    return result;
}

float slicing_count(const struct launch_record *launch, float seconds, struct timing_record *timing) {
    if (!is_slicing)
        return seconds;
    struct outcome_record outcome = outcome_take(launch);
    float whole = outcome.parts ? outcome.seconds : seconds, part = outcome.parts ? outcome.longest : seconds;
    forecast_learn(launch, whole);
    parts_note_finished(launch);
    if (part >= timing->longest)
        timing->why_long = outcome.reason;
    timing->first = timing->count ? timing->first : part;
    timing->longest_whole = whole > timing->longest_whole ? whole : timing->longest_whole;
    timing->total += whole - part;
    timing->sliced += outcome.parts > 1;
    timing->parts += outcome.parts > 1 ? outcome.parts : 0;
    return part;
}
