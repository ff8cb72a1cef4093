"""Timings, watchdogs and hangs, with a stand-in driver whose kernels take time."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from expectations import assert_facts, marked_line

STUCK = "_Z10await_flagPVix"  # the kernel in the recorded dump
LAUNCH = marked_line("../fake/slow_actor.c", "launch")


@pytest.fixture
def driver(build, unpack):
    return {
        "LD_LIBRARY_PATH": str(build / "fake/queues"),
        "FAKE_DUMP": str(unpack("stuck_kernel.nvcudmp.xz")),
    }


@pytest.fixture
def slow(cuwhy, build, driver):
    def run(options, steps, **env):
        return cuwhy(
            "run", *options.split(), "--", build / "fake/queues/slow-actor", *steps.split(), env=driver | env
        )

    return run


@pytest.fixture
def interrupt(cuwhy, build, driver, tmp_path):
    """Sends the signals once the program is waiting. Returns status, output, text and report."""

    def run(options, steps, *numbers, to_group=True, **env):
        report = tmp_path / "report.json"
        command = [
            build / "bin/cuwhy",
            "run",
            "--json",
            report,
            *options.split(),
            build / "fake/queues/slow-actor",
        ]
        with subprocess.Popen(
            [*command, "action=2", *steps.split()],
            cwd=cuwhy.folder,
            env=os.environ | driver | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            assert process.stdout.readline() == "default\n"
            for index, number in enumerate(numbers):
                time.sleep(0.5 if index else 2)
                (os.killpg if to_group else os.kill)(process.pid, number)
            out, err = process.communicate(timeout=60)
        assert "Sanitizer" not in err and "runtime error:" not in err, err
        return process.returncode, out, " ".join(err.split()), json.loads(report.read_text())

    return run


def assert_explained_alike(cuwhy, finding):
    assert cuwhy("explain", finding["capture"]).findings[0] | {"capture": finding["capture"]} == finding


def test_watchdog_is_predicted(cuwhy, slow):
    result = slow(
        "--watchdog 200ms", " ".join(f"velocity=1 pressure={ms}" for ms in (40, 80, 160, 320)) + " wait"
    )
    (finding,) = result.findings
    facts = {
        "class": "launch-timeout",
        "severity": "error",
        "kernel": "pressure",
        "seconds": 0.32,
        "parts": 4,
    }
    assert_facts(finding, facts | {"trend": "growing", "launch.number": 4, "launch.line": LAUNCH})
    assert (
        result.status == 0 and "factor of 2.00" in " ".join(result.err.split()) and "TdrDelay" in result.err
    )
    assert_explained_alike(cuwhy, finding)


def test_kernel_near_the_limit_is_a_warning(cuwhy, slow):
    result = slow("--watchdog 200ms --error-exitcode 9", "grow=30 grow=60 grow=120 wait")
    assert_facts(result.findings[0], {"severity": "warning", "kernel": "grow"})
    assert (result.status, list(cuwhy.folder.iterdir())) == (0, []) and "1 more would" in " ".join(
        result.err.split()
    )


def test_one_slow_launch_among_many_is_not_missed(slow):
    (finding,) = slow("--watchdog 50ms", "times=3000 step=0 step=80 times=3000 step=0 wait").findings
    assert_facts(finding, {"launch.number": 3001, "count": 1})
    assert "trend" not in finding


@pytest.mark.parametrize("options", ["", "--watchdog 1s", "--hang-after 1s"])
def test_long_queue_of_short_kernels_is_healthy(cuwhy, slow, options):
    result = slow(options, "times=150 step=10 wait action=2 sleep=500 action=15")
    assert (result.status, result.err, result.findings, list(cuwhy.folder.iterdir())) == (0, "", [], [])
    assert result.out.endswith("default\n")


@pytest.mark.parametrize("ending", ["wait", "wait _exit=0", "poll raise=9", "sleep=500", "wait reset"])
def test_timings_are_collected_however_the_program_ends(slow, ending):
    result = slow("--timings", f"times=100 small=0 big=30 big=50 {ending}")
    rows = [
        (row["kernel"], row["launches"], row["total_seconds"], row["longest_seconds"])
        for row in result.report["timings"]
    ]
    assert rows == [("big", 2, pytest.approx(0.08), pytest.approx(0.05)), ("small", 100, 0, 0)]
    assert "80.0 ms 100.0% 2 40.0 ms 50.0 ms big" in " ".join(result.err.split()) and result.findings == []


def test_launch_that_was_not_timed_is_counted(slow):
    result = slow("--watchdog 2s", "short=1 wait endless=60000")
    assert "1 of 2 launches was not timed" in result.err


def test_capture_and_reset_are_left_undisturbed(slow):
    steps = "stream=1 a=20 stream=2 capture captured=1 stream=3 times=70 b=0 stream-wait"
    steps += " stream=2 capture=0 wait reset a=20 wait"
    result = slow("--timings --hang-after 9s", steps)
    assert (result.status, result.report["notes"]) == (0, [])
    assert {row["kernel"]: row["launches"] for row in result.report["timings"]} == {"a": 2, "b": 70}


@pytest.mark.parametrize("blocking", ["0", "1"])
@pytest.mark.parametrize("after", ["next=1 wait", "times=2000 next=0 wait", "sleep=600 next=1"])
def test_real_timeout_names_the_running_kernel(cuwhy, slow, after, blocking):
    result = slow(
        "", f"before=1 guilty=1 guilty=9000 {after}", FAKE_WATCHDOG="200", CUDA_LAUNCH_BLOCKING=blocking
    )
    (finding,) = result.findings
    assert_facts(
        finding, {"class": "launch-timeout", "kernel": "guilty", "launch.number": 2, "launch.line": LAUNCH}
    )
    assert_explained_alike(cuwhy, finding)


def test_real_timeout_with_several_streams(slow):
    steps = "stream=1 idle=1 stream=2 guilty=9000 next=1 stream=3 {}=1 wait"
    assert slow("", steps.format("short"), FAKE_WATCHDOG="300").findings[0]["kernel"] == "guilty"
    (finding,) = slow("", steps.format("rival=9000 last"), FAKE_WATCHDOG="300").findings
    assert "kernel" not in finding and [item["kernel"] for item in finding["suspects"]] == ["guilty", "rival"]


def test_without_marks_nothing_is_guessed(slow):
    (finding,) = slow(
        "", "before=1 guilty=9000 next=1 wait", FAKE_WATCHDOG="200", FAKE_NO_MAPPING="1"
    ).findings
    assert finding["class"] == "launch-timeout" and "kernel" not in finding and len(finding["suspects"]) == 3
    assert "did not watch 1 of 1" in slow("--hang-after 1s", "a=1 wait", FAKE_NO_MAPPING="1").err


@pytest.mark.parametrize("after", ["next=1 wait", "times=2000 next=0 wait", "sleep=1500 wait"])
def test_hang_is_reported_and_the_program_goes_on(slow, after):
    result = slow("--hang-after 300ms", f"before=1 stuck=1200 {after}")
    assert (result.status, result.out) == (0, "wait 0\n")
    (finding,) = result.findings
    assert_facts(finding, {"class": "hang", "kernel": "stuck", "launch.line": LAUNCH, "severity": "warning"})
    assert (
        "line" not in finding
        and "kills the kernel" in " ".join(result.err.split())
        and "did finish" in result.err
    )


def test_hang_beside_a_stream_that_overruns_the_ring(slow):
    result = slow(
        "--hang-after 500ms", "stream=1 stuck=60000 sleep=200 stream=2 times=20000 busy=0 sleep=900 _exit=3"
    )
    (finding,) = result.findings
    assert_facts(finding, {"kernel": "stuck", "severity": "error"})
    assert result.err.count("cuwhy: kernel stuck") == 1


def test_slow_loading_is_no_hang(slow):
    assert slow("--hang-after 200ms", "a=1 wait", FAKE_LOADING="800").findings == []


def test_kernel_that_is_always_slow_is_not_printed_each_time(slow):
    result = slow("--hang-after 50ms", "times=3 slow=500 wait")
    assert [finding["count"] for finding in result.findings] == [3] and result.err.count(
        "has been running"
    ) == 2


@pytest.mark.parametrize(
    ("options", "waiting", "number", "to_group"),
    [
        ("", "wait", signal.SIGINT, True),
        ("", "poll", signal.SIGTERM, False),
        ("", "times=2000 next=0", signal.SIGTERM, True),
        ("--hang-after 300ms", "sleep=60000", signal.SIGINT, True),
    ],
)
def test_signal_shows_where_the_threads_wait(cuwhy, interrupt, options, waiting, number, to_group):
    status, out, err, report = interrupt(
        options, f"before=1 {STUCK}=60000 next=1 {waiting}", number, to_group=to_group
    )
    (finding,) = report["findings"]
    loop, barrier = (marked_line("stuck_kernel.cu", marker) for marker in ("FAULT", "BARRIER"))
    assert_facts(finding, {"class": "hang", "kernel": "await_flag", "line": loop, "launch.line": LAUNCH})
    places = [(place["line"], place["threads"], place["barrier"]) for place in finding["waiting"]]
    assert places == [(loop, 64, False), (barrier, 192, True)]
    word, fifo = out.split()  # and the wait never returned
    assert (status, word, Path(fifo).exists()) == (-number, "fifo", False) and "no GPU fault" not in err
    assert_explained_alike(cuwhy, finding)


def test_graph_is_not_blamed_on_one_kernel(slow):
    result = slow("--timings --watchdog 100ms --hang-after 200ms", "graph=700 wait")
    hang, timeout = result.findings
    assert [item["kernel"] for item in hang["suspects"]] == ["prepare", "await_flag"]
    assert_facts(timeout, {"class": "launch-timeout", "severity": "warning", "seconds": 0.7})
    assert "kernel" not in hang | timeout and "slow_actor.c" in result.report["timings"][0]["graph"]
    (finding,) = slow("", "before=1 graph=9000 next=1 wait", FAKE_WATCHDOG="1500").findings
    assert [(item["kernel"], item["launches"]) for item in finding["suspects"]] == [
        ("prepare", 1),
        ("await_flag", 1),
    ]


@pytest.mark.parametrize("options", ["", "--hang-after 300ms"])
def test_dump_names_the_kernel_in_a_graph(interrupt, options):
    (finding,) = interrupt(options, "graph=60000 wait", signal.SIGTERM)[3]["findings"]
    assert_facts(
        finding, {"kernel": "await_flag", "line": marked_line("stuck_kernel.cu", "FAULT"), "launch.replay": 1}
    )


def test_program_that_handles_the_signal_gets_it_once_and_goes_on(interrupt):
    status, out, err, report = interrupt("", f"handle=2 {STUCK}=3500 wait", signal.SIGINT, to_group=False)
    assert (status, out) == (0, "signal\nwait 0\n") and "handles the signal" in err
    assert_facts(report["findings"][0], {"class": "hang", "kernel": "await_flag", "finished": True})


def test_second_signal_adds_the_line(interrupt):
    status, out, _, report = interrupt("", f"handle=2 {STUCK}=60000 wait", signal.SIGINT, signal.SIGTERM)
    assert (status, out.count("signal")) == (-signal.SIGTERM, 1)
    assert [finding["line"] for finding in report["findings"]] == [marked_line("stuck_kernel.cu", "FAULT")]


def test_handler_that_calls_the_one_it_replaced(slow):
    result = slow("--hang-after 100ms", "stuck=1500 sleep=700 action=15 handle=15 raise=15 wait")
    assert (result.status, result.out) == (0, "caught\nsignal\nwait 0\n")


def test_killed_while_the_dump_is_awaited(interrupt):
    _, out, _, _ = interrupt("", "stuck=60000 wait", signal.SIGTERM, signal.SIGKILL, FAKE_DUMP="")
    assert not Path(out.split()[1]).exists()


@pytest.mark.parametrize(
    ("options", "why"), [("", "wrote no core dump"), ("--no-dump", "--no-dump was given")]
)
def test_signal_without_a_dump(interrupt, options, why):
    status, _, err, report = interrupt(options, "before=1 stuck=60000 wait", signal.SIGINT, FAKE_DUMP="")
    (finding,) = report["findings"]
    assert status == -signal.SIGINT and why in err and "kernel" not in finding
    assert [item["kernel"] for item in finding["suspects"]] == ["before", "stuck"]


def test_signal_to_a_healthy_program(cuwhy, interrupt):
    assert interrupt("", "a=1 sleep=60000", signal.SIGINT)[:3] == (-signal.SIGINT, "", "")
    _, _, err, report = interrupt("", f"times=500 {STUCK}=20 wait", signal.SIGINT)
    assert report["findings"] == [] and "just busy" in err and list(cuwhy.folder.iterdir()) == []


@pytest.mark.parametrize("option", ["--watchdog=0", "--watchdog=soon", "--hang-after=-1s", "--hang-after="])
def test_bad_time_is_refused(cuwhy, option):
    result = cuwhy("run", option, "true")
    assert result.status == 125 and "takes a time" in result.err


@pytest.mark.parametrize("option", ["--timings", "--watchdog=2s", "--hang-after=1m", "--no-dump"])
def test_options_that_queue_work_enlarge_the_queue(cuwhy, option):
    result = cuwhy("run", option, "sh", "-c", 'echo "$CUDA_SCALE_LAUNCH_QUEUES"')
    assert result.out.strip() == ("" if option == "--no-dump" else "4x")
