"""`cuwhy check --races` on a GPU. Its specimens are in test_check_gpu.py."""

import subprocess

import pytest
from expectations import assert_facts, marked_line
from ptx.races import CASES

HEALTHY = [each.name for each in CASES if each.finding == "none"]
HEALTHY += "grid_sync full_grid library_code asynchronous_copies volatile_warp_sum".split()
HEALTHY += "volatile_warp_scan products many_words replayed".split()


@pytest.fixture
def program(build):
    return build / "programs/check/races"


@pytest.mark.parametrize("options", ["--races", "--races --init"])
def test_healthy_kernels_are_quiet_and_give_the_same(cuwhy, program, options):
    native = subprocess.run(
        [program, *HEALTHY], capture_output=True, text=True, check=True, timeout=60
    ).stdout
    result = cuwhy("check", *options.split(), program, *HEALTHY * 5)
    assert (result.status, result.findings, result.report["coverage"]["gaps"]) == (0, [], [])
    assert result.out.splitlines() == native.splitlines() * 5
    levels = {each["kernel"]: each["races"] for each in result.report["coverage"]["kernels"]}
    assert levels == {**dict.fromkeys(HEALTHY, "checked"), "hidden_barrier": "partial"}


def test_each_fault_is_found_in_one_launch(cuwhy, program):
    cases = [each for each in CASES if each.finding != "none"]
    result = cuwhy("check", "--races", program, *(each.name for each in cases))
    found = {each.name: (set(), set()) for each in cases}
    for finding in result.findings:
        found[finding["kernel"]][0].add(finding["class"])
        found[finding["kernel"]][1].update((finding["line"], finding["other"]["line"]))
    classes = {"skipped": "barrier", "other_barrier": "barrier"}
    assert found == {each.name: ({classes.get(each.finding, "race")}, each.lines) for each in cases}
    assert result.status == 1


def test_graphs_threads_and_bounds(cuwhy, program):
    result = cuwhy(
        "check", "--races", program, "race_in_graph", "race_in_three_dimensions", "race_out_of_bounds"
    )
    outside, in_graph, far_apart, beside = result.findings
    assert_facts(outside, {"class": "illegal-address", "kernel": "race_out_of_bounds"})
    assert_facts(beside, {"class": "race", "kernel": "race_out_of_bounds", "line": outside["line"]})
    assert_facts(in_graph, {"kernel": "race_in_graph", "line": marked_line("check_races.cu", "IN_GRAPH")})
    reader = {"line": marked_line("check_races.cu", "READER"), "block": "2,3,4", "thread": "1,4,5"}
    assert_facts(far_apart, {**reader, "access": "read", "allocation.offset": 20})
    writer = {"line": marked_line("check_races.cu", "WRITER"), "block": "1,2,3", "thread": "3,2,1"}
    assert_facts(far_apart["other"], {**writer, "access": "write"})


def test_blocks_that_wait_for_each_other_still_end(cuwhy, build):
    result = cuwhy("check", "--races", "--require-exact", build / "programs/check/sort")
    assert (result.status, result.findings, result.out) == (0, [], "sorted\n")
