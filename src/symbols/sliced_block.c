#include "symbols/sliced_block.h"

#include "capture/capture.h"

#include <string.h>

// NULL if none has begun, or the launch is over.
static const struct slice_log *running_part(const struct capture *capture, const struct series_record *row) {
    const struct slice_log *last = NULL;
    // A part whose own launch call told of the fault is not counted, and leaves the series open.
    for (uint64_t i = 0; i < LOGS_PER_SERIES && i < (uint64_t)row->queued + !!row->is_open; i++) {
        const struct slice_log *log = ROW(capture, slice_logs, row->first_log + i);
        if (!log->began)
            break;
        last = log;
    }
    return last && last->first < row->blocks ? last : NULL;
}

void restore_sliced_block(struct gpu_fault *fault, const struct capture *capture) {
    const struct series_record *launch = NULL;
    size_t running = 0, matches = 0;
    uint64_t block = 0;
    for (size_t i = 0; i < capture->series.count && fault->has_grid; i++) {
        const struct series_record *row = ROW(capture, series, i);
        const char *kernel = capture_text(capture, ROW(capture, kernels, row->kernel)->name);
        bool is_its_kernel = row->sequence && (!fault->kernel || strcmp(kernel, fault->kernel) == 0);
        const struct slice_log *part = is_its_kernel ? running_part(capture, row) : NULL;
        running += part != NULL;
        if (part && memcmp(fault->grid, (uint32_t[]){part->blocks, 1, 1}, sizeof fault->grid) == 0) {
            matches++;
            launch = row;
            block = (uint64_t)part->first + fault->block[0];
        }
    }
    if (!running)
        return;
    if (matches != 1 || !launch->grid[0] || !launch->grid[1]) {
        fault->has_grid = false;
        fault->block_is_unknown = true;
        return;
    }
    memcpy(fault->grid, launch->grid, sizeof fault->grid);
    fault->block[0] = block % launch->grid[0];
    fault->block[1] = block / launch->grid[0] % launch->grid[1];
    fault->block[2] = block / launch->grid[0] / launch->grid[1];
}
