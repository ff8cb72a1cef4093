"""`run --slice` on a stand-in driver, whose GPU runs 100 blocks at once."""

import pytest

TEN_SECONDS = "grid=100000 us=10000 launch"


@pytest.fixture
def play(cuwhy, build, tmp_path):
    """The result has the driver's count of launches, and the kernel's row of the timings."""
    folder = build / "fake/slices"

    def run(steps, *options, module=folder / "kernels.ptx", env=None, error=0):
        env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), **(env or {})}
        result = cuwhy("run", *options, "--", folder / "slices-actor", module, *steps.split(), env=env)
        code, verdict, launches = result.out.split()
        assert int(code) == error and (verdict == "right" or error == 702)
        result.launches, result.timing = int(launches), (result.report.get("timings") or [None])[0]
        return result

    return run


@pytest.mark.parametrize(
    "steps",
    [
        TEN_SECONDS,
        "grid=1000,100 us=10000 launch",
        "grid=50,40,50 us=10000 form=configured launch",
        "grid=1000000 slow=990000 us=100000 launch",
        f"hold=1 {TEN_SECONDS} hold=0",
    ],
)
def test_first_launch_is_cut(play, steps):
    result = play(steps, "--slice", "200ms", "--watchdog", "2s", "--timings")
    assert (result.status, result.findings) == (0, [])
    timing = result.timing
    assert (timing["launches"], timing["sliced_launches"]) == (1, 1)
    assert timing["total_seconds"] == pytest.approx(10, rel=0.01) == timing["longest_seconds"]
    assert 0.2 <= timing["longest_part_seconds"] <= 0.31
    assert 33 <= timing["parts"] <= 60


def test_success_is_silent(play):
    result = play(TEN_SECONDS, "--slice", "200ms")
    assert (result.status, result.err, result.report["notes"]) == (0, "", [])
    assert "kernels" not in result.report["coverage"]


def test_watchdog_is_passed_and_the_report_says_how(play):
    env = {"FAKE_WATCHDOG": "2000"}
    (finding,) = play(TEN_SECONDS, env=env, error=702).findings
    assert (finding["class"], finding["kernel"]) == ("launch-timeout", "spin")
    assert "--slice 200ms" in finding["next"][0]
    assert play(TEN_SECONDS, "--slice", "200ms", env=env).findings == []
    (finding,) = play(f"kernel=await_next {TEN_SECONDS}", "--slice", "200ms", env=env, error=702).findings
    assert "may wait" in finding["not_sliced"] and "--slice" not in " ".join(finding["next"])
    (finding,) = play("us=3000000 launch", "--slice", "200ms", env=env, error=702).findings
    assert "only one block" in finding["not_sliced"]


def test_prediction_advises_slices_only_for_many_blocks(play):
    assert "--slice 100ms" in play(TEN_SECONDS, "--watchdog", "1s").findings[0]["next"][0]
    assert "--slice" not in play("us=3000000 launch", "--watchdog", "2s").err


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (f"form=cooperative {TEN_SECONDS}", "cooperative"),
        (f"form=cluster {TEN_SECONDS}", "clusters"),
        (f"kernel=await_next {TEN_SECONDS}", "may wait"),
        ("us=10000000 launch", "only one block"),
        ("grid=100 us=10000000 launch", "all its blocks run at once"),
    ],
)
def test_unsafe_launch_runs_whole(play, steps, reason):
    result = play(steps, "--slice", "200ms")
    (note,) = result.report["notes"]
    assert reason in note and "10" in note and result.launches == 1
    (finding,) = play(steps, "--slice", "200ms", "--watchdog", "2s").findings
    assert finding["severity"] == "error" and reason in finding["not_sliced"]


def test_code_without_ptx_runs_whole(play, tmp_path):
    (tmp_path / "closed").write_text("no PTX")
    assert (
        "without PTX" in play(TEN_SECONDS, "--slice", "200ms", module=tmp_path / "closed").report["notes"][0]
    )


def test_launch_runs_whole_without_memory(play):
    result = play(TEN_SECONDS, "--slice", "200ms", env={"FAKE_NO_MAPPING": "1"})
    assert "no memory" in result.report["notes"][0] and result.launches == 1


def test_long_blocks_are_named(play):
    result = play("grid=300 us=3000000 launch", "--slice", "200ms", "--watchdog", "2s")
    (finding,) = result.findings
    assert finding["seconds"] == pytest.approx(3) and "long themselves" in finding["not_sliced"]


def test_parts_grow_when_they_run_out(play):
    options = "--slice", "200ms", "--watchdog", "4s"
    assert play("grid=800000 us=10000 launch", *options).findings == []
    assert "more parts" in play("grid=1000000 us=20000 launch", *options).findings[0]["not_sliced"]


def test_short_launches_stay_whole(play):
    result = play("grid=1000 us=1 launch=20000", "--slice", "200ms")
    assert result.err == "" and result.launches < 21000


@pytest.mark.parametrize(
    "steps",
    [
        "grid=100000 us=1 launch=20 sync us=10000 launch",
        "grid=1000 us=2000 launch=20 sync grid=500000 launch",
    ],
)
def test_larger_launch_is_not_taken_for_short(play, steps):
    result = play(steps, "--slice", "200ms", "--watchdog", "1s", "--timings")
    assert (result.findings, result.timing["launches"]) == ([], 21)


def test_many_long_launches_in_a_row(play):
    result = play(f"{TEN_SECONDS}=80", "--slice", "200ms", "--watchdog", "1s", "--timings")
    assert (result.findings, result.timing["sliced_launches"]) == ([], 80)


@pytest.mark.parametrize(
    ("grid", "options"), [(1, []), (200, []), (50000, []), (50000, ["--timings", "--hang-after", "60s"])]
)
def test_gpu_that_waits_for_the_host_is_no_deadlock(play, grid, options):
    """The stand-in's queue takes 1,024 launches without cuwhy. Timers and marks take places too."""
    steps = f"hold=1 grid={grid} us=1 launch={650 if options else 1024} hold=0"
    assert play(steps, "--slice", "10ms", *options).findings == []


def test_parts_leave_room_in_a_queue_that_cannot_grow(play):
    steps = "hold=1 grid=50000 us=1 launch=400 hold=0"
    assert play(steps, "--slice", "10ms", env={"FAKE_FIXED_QUEUE": "1"}).err == ""


def test_long_slice_makes_no_long_wait(play):
    assert play("hold=1 grid=200 us=1 launch=20 hold=0", "--slice", "1h").err == ""


def test_busy_stream_does_not_prolong_the_wait_for_a_held_one(play):
    steps = "stream=2 grid=200 us=100000 rival stream=1 hold=1 grid=50000 us=1 launch=30 hold=0"
    assert play(steps, "--slice", "10ms").findings == []


def test_whole_launches_ahead_are_not_taken_for_a_hold(play):
    steps = f"kernel=await_next pace=500 launch=6 kernel=spin {TEN_SECONDS}=10 pace=0"
    timings = play(steps, "--slice", "20ms", "--timings").report["timings"]
    assert (timings[0]["kernel"], timings[0]["sliced_launches"]) == ("spin", 10)


def test_launches_from_many_threads_are_all_cut(play):
    options = "--slice", "200ms", "--watchdog", "2s", "--timings"
    result = play("grid=100000 us=10000 threads=16", *options, env={"FAKE_SLOW_CALLS": "1"})
    assert (result.findings, result.timing["sliced_launches"]) == ([], 16)


def test_no_other_threads_kernel_comes_between_the_parts(play):
    steps = f"kernel=await_next launch=9 sync rival kernel=spin {TEN_SECONDS}=3"
    assert play(steps, "--slice", "200ms", env={"FAKE_SLOW_CALLS": "1"}).err == ""


def test_arguments_are_read_once(play):
    result = play(f"form=shared {TEN_SECONDS}", "--slice", "200ms", "--timings", env={"FAKE_SLOW_CALLS": "1"})
    assert result.timing["total_seconds"] == pytest.approx(10, rel=0.01)


def test_refused_launches_use_nothing_up(play):
    result = play(f"depth=128 {TEN_SECONDS}=12 depth=1 launch", "--slice", "200ms", "--timings", error=1)
    assert (result.timing["launches"], result.timing["sliced_launches"]) == (1, 1)


def test_refused_grid_is_still_refused(play):
    result = play("grid=2,70000 launch", "--slice", "200ms", error=1)
    assert (result.launches, result.findings[0]["class"]) == (0, "launch-config")


@pytest.mark.parametrize(
    ("command", "time", "complaint"), [("check", "200ms", "`cuwhy run` only"), ("run", "0.1ms", "from 1ms")]
)
def test_usage(cuwhy, command, time, complaint):
    result = cuwhy(command, "--slice", time, "--", "true")
    assert result.status == 125 and complaint in result.err
