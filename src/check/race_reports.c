// From the race detector's reports to rows of the recording.
#include "check/layer.h"
#include "check/objects.h"
#include "check/races.h"
#include "check/reports.h"
#include "check/violations.h"

_Static_assert(sizeof(struct race_report) == sizeof(struct check_report), "one takes the place of the other");

static void unfold(uint32_t number, uint32_t width, uint32_t height, uint32_t axes[3]) {
    uint32_t row = width ? number / width : 0;
    axes[0] = number - row * width;
    axes[2] = height ? row / height : 0;
    axes[1] = row - axes[2] * height;
}

// Both sites are in one unit, since the state is not lent across units.
static struct race_pair_record pair_from(const struct race_report *report, uint64_t launch,
                                         const struct ptx_description *unit, uint32_t index) {
    struct race_pair_record pair = {.address = report->address, .kind = report->kind};
    const uint32_t sites[] = {index, report->other_site - unit->first_site},
                   threads[] = {report->thread, report->other_thread},
                   block_numbers[] = {report->block, report->other_block};
    for (int i = 2; i--;) {
        const struct ptx_site *site = &ptx_sites(unit)[sites[i]];
        struct violation_record access = violation_from(&(struct check_report){.launch = launch}, unit, site);
        pair.sides[i] = (struct race_side){access.frame, site->size, site->access, site->role};
        unfold(threads[i], report->block_width, report->block_height, pair.sides[i].thread);
        unfold(block_numbers[i], report->grid_width, report->grid_height, pair.sides[i].block);
        pair.launch = access.launch;
        pair.variable = access.variable ?: pair.variable;
        pair.space = site->role == PTX_ROLE_MEETING ? site->space : report->address ? PTX_GLOBAL : PTX_SHARED;
    }
    if (report->address)
        pair.allocation = objects_recall_at(report->address, &pair.launch);
    return pair;
}

static uint32_t add(const struct race_report *report, const struct ptx_description *unit, uint32_t index) {
    uint64_t launch;
    if (!races_launch_id(report->serial, &launch) ||
        report->other_site - unit->first_site >= unit->site_count)
        return NO_ROW;
    uint32_t row = RESERVE(races, 1);
    if (row)
        recording->races[row] = pair_from(report, launch, unit, index);
    else
        note_loss(LOST_VIOLATIONS);
    return row ?: NO_ROW;
}

void races_note_losses(const struct program *program) {
    const struct race_report *reports = (const struct race_report *)program->reports;
    if (reports->count & RACE_TOO_MANY_BLOCKS)
        note_loss(LOST_BLOCKS);
    if (reports->count & RACE_TOO_MANY_BARRIERS)
        note_loss(LOST_BARRIERS);
}

bool races_collect(struct program *program, const struct ptx_description *unit, uint32_t index) {
    const struct race_report *report =
        (const struct race_report *)&program->reports[unit->first_site + index];
    uint32_t *row = &program->violations[unit->first_site + index];
    bool is_new = !*row && (*row = add(report, unit, index)) != NO_ROW;
    if (*row != NO_ROW)
        recording->races[*row].count = report->count ?: 1;
    return is_new;
}
