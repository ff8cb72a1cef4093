"""`run --slice` on a real GPU, with launches of half a second."""

import subprocess

import pytest
from expectations import assert_facts, marked_line


@pytest.fixture
def program(build):
    return build / "programs/long_launch"


@pytest.fixture
def play(cuwhy, program):
    """Runs a scene alone and in slices of 20 ms, and compares the results."""

    def run(scene, *options):
        alone = subprocess.check_output([program, *scene.split()], text=True, timeout=30).split("\n")
        result = cuwhy("run", "--slice", "20ms", *options, "--", program, *scene.split())
        assert result.out.split("\n")[0] == alone[0] and alone[0].endswith("cudaSuccess")
        result.seconds_alone = float(alone[1].split()[1])
        result.queued, result.seconds = map(float, result.out.split("\n")[1].split())
        return result

    return run


@pytest.mark.parametrize(
    "scene", ["even 500 300000 1 1", "even 500 701 433 1", "priority 500 67 71 59", "uneven 500 9000000 1 1"]
)
def test_first_launch_is_cut(play, scene):
    result = play(scene, "--watchdog", "200ms", "--timings")
    (timing,) = result.report["timings"]
    assert (result.status, result.findings, timing["launches"]) == (0, [], 1)
    assert timing["parts"] >= 10 and timing["longest_part_seconds"] < 0.04
    assert timing["total_seconds"] == pytest.approx(result.seconds_alone, rel=0.3)
    assert result.queued < 0.1


@pytest.mark.parametrize("scene", ["streams 600 100000 1 1", "surprise 400 50000 1 1"])
def test_later_launches_are_cut(play, scene):
    result = play(scene, "--watchdog", "160ms", "--timings")
    assert result.findings == [] and result.report["timings"][0]["parts"] >= 10


@pytest.mark.parametrize(
    ("scene", "reason"),
    [
        ("chain 100 50000 1 1", "may wait"),
        ("cooperative 100 64 1 1", "cooperative"),
        ("cluster 100 50000 1 1", "clusters"),
        ("graph 100 50000 1 1", "graph"),
        ("even 100 64 1 1", "at once"),
    ],
)
def test_unsafe_launch_runs_whole(play, scene, reason):
    (note,) = play(scene).report["notes"]
    assert reason in note


def test_kernel_that_waits_for_the_host_is_no_deadlock(play):
    assert play("gated 100 600000 1 1").status == 0


def test_fault_names_the_programs_block(cuwhy, program):
    (finding,) = cuwhy("run", "--slice", "20ms", "--", program, "fault", "200", "67", "71", "59").findings
    line = marked_line("long_launch.cu", "FAULT")
    assert_facts(finding, {"kernel": "work", "line": line, "block": "65,70,58", "launch.number": 1})


@pytest.mark.parametrize(
    "command", ["healthy graphs launch_forms deprecated_launch variables reset", "linked"]
)
def test_healthy_program_is_unharmed(cuwhy, build, command):
    name, *scenes = command.split()
    command = [build / "programs/check" / name, *scenes]
    result = cuwhy("run", "--slice", "1ms", "--", *command)
    assert (result.status, result.findings) == (0, [])
    assert result.out == subprocess.check_output(command, text=True, timeout=30)
