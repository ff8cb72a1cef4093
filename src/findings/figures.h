// What only the web page shows of a finding. It travels with the finding, and is left out of JSON and SARIF.
//
//   source    [{role, file, line, first, lines: [text]}]: the lines around each place that the finding names
//   launches  [{kernel, stream, count, first, is_finished, is_named, grid, block, file, line}], oldest first:
//             a row stands for `count` like launches in a row, from launch `first` of the process
//   memory    {points: [[bytes, milliseconds]], events, peak, last, is_cut}: the most that was held in each
//   of
//             equal runs of allocations and frees, and the time of the latest allocation
//   errors    {cell_size, cells: [wrong words]}: the tested memory, in order
#pragma once

#include "findings/finding.h"

// Takes over `figure`, which may be NULL for none.
void figure_set(json_t *finding, const char *name, json_t *figure);
const json_t *figure_get(const json_t *finding, const char *name);
// A new object that shares the finding's other values.
json_t *finding_without_figures(json_t *finding);

// The places in the user's code that a finding may name. Each has `file` and `line`, and mostly `path`.
struct named_place {
    const char *role; // "" for the finding's own
    const json_t *facts;
};

enum {
    MOST_NAMED_PLACES = 7
};

// Returns their count.
size_t finding_places(const json_t *finding, struct named_place places[MOST_NAMED_PLACES]);
