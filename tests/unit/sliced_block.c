// The block that a dump of a part shows, as the program numbers it.
#include "symbols/sliced_block.h"
#include "capture/capture.h"

#include "support/unit.h"

// Two launches of 67 x 71 x 59 blocks. The first is in its second part; the second has not begun.
static struct series_record series[] = {{1, 0, {67, 71, 59}, 280663, 0, 3},
                                        {2, 0, {67, 71, 59}, 280663, 4, 3}};
static struct slice_log logs[8] = {{10, 0, 280663}, {20, 250000, 190000}};
static const struct capture capture = {.series = {series, 2}, .slice_logs = {logs, 8}};

static struct gpu_fault restored(uint32_t grid, uint32_t block) {
    struct gpu_fault fault = {.has_grid = true, .grid = {grid, 1, 1}, .has_block = true, .block = {block}};
    restore_sliced_block(&fault, &capture);
    return fault;
}

static void block_and_grid_are_the_programs(void **state UNUSED) {
    struct gpu_fault fault = restored(190000, 30661);
    assert_true(fault.has_grid && !fault.block_is_unknown);
    assert_memory_equal(fault.grid, series->grid, sizeof fault.grid);
    assert_memory_equal(fault.block, ((uint32_t[]){65, 70, 58}), sizeof fault.block);
}

static void doubt_takes_the_block_away(void **state UNUSED) {
    assert_true(restored(1234, 5).block_is_unknown);
    logs[4] = (struct slice_log){15, 100, 190000};
    assert_true(restored(190000, 5).block_is_unknown);
    logs[4] = (struct slice_log){0};
}

static void whole_launch_keeps_its_block(void **state UNUSED) {
    logs[2] = (struct slice_log){30, 280663, 1};
    struct gpu_fault fault = restored(190000, 5);
    assert_true(fault.block[0] == 5 && fault.grid[0] == 190000 && !fault.block_is_unknown);
}

static void log_of_an_earlier_series_is_not_read(void **state UNUSED) {
    logs[2] = (struct slice_log){30, 280663, 1};
    logs[3] = (struct slice_log){4, 1000, 190000};
    assert_int_equal(restored(190000, 5).block[0], 5);
    series->is_open = true;
    assert_int_equal(restored(190000, 5).block[1], 1005 / 67);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(block_and_grid_are_the_programs),
                                       cmocka_unit_test(doubt_takes_the_block_away),
                                       cmocka_unit_test(whole_launch_keeps_its_block),
                                       cmocka_unit_test(log_of_an_earlier_series_is_not_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
