#include "check/extension.h"

#include "check/bounds.h"
#include "check/layer.h"
#include "check/races.h"
#include "check/reports.h"

#include <stdlib.h>

static bool extend_each(struct extension *extension, const struct known_kernel *kernel, void **each,
                        void *room) {
    const struct ptx_kernel *checked = kernel->checked;
    extension->launch = room;
    extension->given = (struct given_arguments){(void **)((char *)room + checked->launch_bytes)};
    for (size_t i = 0; i < checked->parameter_count; i++)
        if (!(extension->given.each[i] = each[i]))
            return false;
    extension->given.each[checked->parameter_count] = extension->launch;
    const struct ptx_pointer *pointers = pointers_of(kernel);
    for (size_t i = 0; i < checked->pointers.count && checked->parameter_count; i++)
        memcpy(&extension->values[i], (char *)each[pointers[i].parameter] + pointers[i].parameter_offset, 8);
    return true;
}

static bool extend_block(struct extension *extension, const struct known_kernel *kernel, void **extra,
                         uint8_t *room) {
    const struct ptx_kernel *checked = kernel->checked;
    struct given_arguments given = {NULL, extra};
    size_t size = arguments_size(0, given);
    memset(room, 0, checked->launch_offset);
    arguments_copy(0, given, room, size < checked->parameter_bytes ? size : checked->parameter_bytes);
    extension->launch = (struct check_launch *)(room + checked->launch_offset);
    extension->size = checked->launch_offset + checked->launch_bytes;
    void *options[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, room, CU_LAUNCH_PARAM_BUFFER_SIZE, &extension->size,
                       CU_LAUNCH_PARAM_END};
    extension->given = (struct given_arguments){NULL, memcpy(extension->extra, options, sizeof options)};
    for (size_t i = 0; i < checked->pointers.count; i++)
        memcpy(&extension->values[i], room + pointers_of(kernel)[i].offset, 8);
    return size;
}

bool extension_init(struct extension *extension, const struct known_kernel *kernel,
                    struct given_arguments given) {
    const struct ptx_kernel *checked = kernel->checked;
    bool is_block = !given.each && checked->parameter_count;
    size_t words = checked->pointers.count + checked->launch_bytes / 8 +
                   (is_block ? checked->launch_offset / 8 : checked->parameter_count + 1);
    bool fits = words * 8 <= sizeof extension->room;
    extension->heap = fits ? NULL : malloc(words * 8);
    if (!(extension->values = fits ? extension->room : extension->heap))
        return false;
    void *room = extension->values + checked->pointers.count;
    return is_block ? extend_block(extension, kernel, given.extra, room)
                    : extend_each(extension, kernel, given.each, room);
}

void extension_resolve(struct extension *extension, const struct known_kernel *kernel, uint32_t context,
                       struct allocation_record *records) {
    struct check_launch *launch = extension->launch;
    size_t count = kernel->checked->pointers.count;
    *launch = (struct check_launch){reports_open(kernel->program)};
    races_withhold(kernel->checked, launch);
    if (count)
        bounds_resolve((struct resolving){context, kernel->program->takes_only_starts}, count,
                       extension->values, launch->bounds, records);
    if (!launch->reports)
        note_loss(LOST_REPORTS);
    for (size_t i = 0; i < count; i++) {
        if (!launch->reports)
            launch->bounds[i] = CHECK_UNKNOWN;
        check_set_room(launch, count, i, (int64_t)extension->values[i]);
    }
}

void extension_deinit(struct extension *extension) {
    free(extension->heap);
}
