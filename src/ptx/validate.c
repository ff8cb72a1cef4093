// A description that comes back from a cache or a capture is not trusted.
#include "abi/check.h"
#include "abi/races.h"
#include "ptx/rewrite.h"

static bool array_fits(const struct ptx_description *description, uint32_t at, uint64_t count, size_t size) {
    return at % 8 == 0 && at >= sizeof *description && at + count * size <= description->bytes;
}

static bool kernel_valid(const struct ptx_description *description, const struct ptx_kernel *kernel,
                         uint32_t strings) {
    uint64_t count = kernel->pointers.count;
    if (kernel->name >= strings || kernel->reason >= strings || kernel->race_reason >= strings ||
        kernel->coverage > PTX_SKIPPED || kernel->pointers.first + count > description->pointer_count)
        return false;
    const struct ptx_pointer *pointers = ptx_pointers(description) + kernel->pointers.first;
    for (uint64_t i = 0; i < count; i++)
        if (pointers[i].parameter >= kernel->parameter_count ||
            pointers[i].parameter_offset > pointers[i].offset ||
            (uint64_t)pointers[i].offset + 8 > kernel->parameter_bytes)
            return false;
    return kernel->coverage > PTX_PARTIAL ||
           (kernel->launch_offset >= kernel->parameter_bytes && kernel->launch_offset <= INT16_MAX &&
            kernel->launch_bytes >=
                check_launch_bytes(count) + (kernel->checks_races ? sizeof(struct race_launch) : 0));
}

static bool site_valid(const struct ptx_description *description, const struct ptx_site *site,
                       uint32_t strings) {
    return site->function < strings && site->object_name < strings &&
           site->frame < description->frame_count && site->access <= PTX_ATOMIC &&
           site->space <= PTX_PARAMETER && site->object <= PTX_OBJECT_LOCAL &&
           site->role <= PTX_ROLE_MEETING &&
           (site->object != PTX_OBJECT_PARAMETER || site->pointer < description->pointer_count);
}

bool ptx_description_valid(const void *block, size_t bytes) {
    const struct ptx_description *description = block;
    if (bytes < sizeof *description || description->bytes != bytes || ((const char *)block)[bytes - 1] ||
        !array_fits(description, description->kernels_at, description->kernel_count,
                    sizeof(struct ptx_kernel)) ||
        !array_fits(description, description->sites_at, description->site_count, sizeof(struct ptx_site)) ||
        !array_fits(description, description->pointers_at, description->pointer_count,
                    sizeof(struct ptx_pointer)) ||
        !array_fits(description, description->frames_at, description->frame_count,
                    sizeof(struct ptx_frame)) ||
        !array_fits(description, description->strings_at, 1, 1))
        return false;
    uint32_t strings = bytes - description->strings_at;
    bool valid = true;
    for (uint32_t i = 0; i < description->kernel_count; i++)
        valid &= kernel_valid(description, &ptx_kernels(description)[i], strings);
    for (uint32_t i = 0; i < description->site_count; i++)
        valid &= site_valid(description, &ptx_sites(description)[i], strings);
    for (uint32_t i = 0; i < description->frame_count; i++) {
        const struct ptx_frame *frame = &ptx_frames(description)[i];
        valid &= frame->file < strings && frame->function < strings && (frame->caller < i || !frame->caller);
    }
    return valid;
}
