#include "check/violations.h"

#include "agent/stacks.h"
#include "check/bounds.h"
#include "check/layer.h"
#include "check/setups.h"

static uint32_t record_text(const struct ptx_description *unit, ptx_string string) {
    return string ? recorder_string(ptx_text(unit, string)) : 0;
}

// NOLINTNEXTLINE(misc-no-recursion): at most PTX_MAX_INLINE_DEPTH deep
static uint32_t record_frames(const struct ptx_description *unit, uint32_t index) {
    if (!index)
        return 0;
    const struct ptx_frame *frame = &ptx_frames(unit)[index];
    return frame_intern((struct frame_record){.caller = record_frames(unit, frame->caller),
                                              .file = record_text(unit, frame->file),
                                              .function = record_text(unit, frame->function),
                                              .line = frame->line});
}

// 0 if the ring has moved on.
static uint64_t pointer_at(const struct launch_record *launch, uint32_t argument) {
    uint64_t value = 0;
    if (argument && argument + 7 <= launch->arguments_size &&
        recording->process->argument_bytes - launch->arguments < CAPACITY_arguments)
        memcpy(&value, recording->arguments + launch->arguments % CAPACITY_arguments + argument - 1,
               sizeof value);
    return value;
}

static void find_owner(struct violation_record *violation, const struct setup *setup) {
    struct check_bounds bounds = {violation->begin, violation->end};
    if (bounds.end == CHECK_NO_END) {
        violation->owner =
            bounds.begin && (uint64_t)violation->address < CHECK_NULL_END ? OWNER_NULL : OWNER_UNKNOWN;
        return;
    }
    if (bounds_are_of_host(bounds)) {
        violation->owner = OWNER_HOST;
        return;
    }
    struct recollection search = {bounds, violation->address,
                                  pointer_at(&violation->launch, violation->argument),
                                  violation->launch.sequence ? violation->launch.began : UINT64_MAX};
    for (size_t i = 0; setup && bounds.begin != bounds.end && i < setup->kernel.checked->pointers.count; i++)
        recollection_consider(&search, &setup->objects[i]);
    objects_recall(&search);
    violation->allocation = search.best;
    violation->owner = bounds.begin == bounds.end ? OWNER_FREED : search.score ? OWNER_LIVE : OWNER_UNKNOWN;
}

struct violation_record violation_from(const struct check_report *report, const struct ptx_description *unit,
                                       const struct ptx_site *site) {
    struct violation_record violation = {
        .address = report->address,
        .begin = report->bounds.begin,
        .end = report->bounds.end,
        .flags = site->narrow_index ? VIOLATION_NARROW_INDEX : 0,
        .size = site->size,
        .access = site->access,
        .space = site->space,
        .argument = site->object == PTX_OBJECT_PARAMETER ? ptx_pointers(unit)[site->pointer].offset + 1 : 0,
        .function = record_text(unit, site->function),
        .variable = record_text(unit, site->object_name),
        .frame = record_frames(unit, site->frame)};
    memcpy(violation.thread, report->thread, sizeof violation.thread);
    memcpy(violation.block, report->block, sizeof violation.block);

    const struct setup *setup = setup_find(report->launch);
    const struct launch_record *launch = &recording->launches[(report->launch - 1) % CAPACITY_launches];
    violation.launch = setup ? setup->launch : *launch;
    if (!setup && __atomic_load_n(&launch->sequence, __ATOMIC_ACQUIRE) != report->launch)
        violation.launch = (struct launch_record){0};
    violation.flags |= report->launch & SETUP_ID ? VIOLATION_IN_GRAPH : 0;
    if (report->address >= report->bounds.begin && report->address <= report->bounds.end - site->size)
        violation.flags |= VIOLATION_MISALIGNED;

    if (site->object < PTX_OBJECT_VARIABLE && site->role == PTX_ROLE_BOUNDS)
        find_owner(&violation, setup);
    else if (site->object >= PTX_OBJECT_VARIABLE)
        violation.owner = site->object == PTX_OBJECT_VARIABLE ? OWNER_VARIABLE
                          : site->object == PTX_OBJECT_LOCAL  ? OWNER_LOCAL
                                                              : OWNER_DYNAMIC_SHARED;
    return violation;
}
