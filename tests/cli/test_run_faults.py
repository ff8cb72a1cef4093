"""`cuwhy run` around a fault, with the stand-in driver."""

import os
import resource
import signal
import stat
import sys

import pytest
from expectations import assert_facts, marked_line


def line(marker):
    return marked_line("../fake/actor.c", marker)


def captures(cuwhy):
    return sorted((cuwhy.folder / "cuwhy-captures").glob("*"))


@pytest.mark.parametrize("actor", ["linked", "by-address", "spread"])
def test_fault_is_traced_to_its_launch_and_buffer(cuwhy, act, actor):
    result = act("start CONSUME launch=3 wait free fault wait exit=7", actor=actor)
    assert (result.status, result.out) == (7, "wait 0\nwait 700\n")
    (finding,) = result.findings
    facts = {"class": "illegal-address", "cause": "freed", "kernel": "consume", "line": 5, "launch.number": 4}
    facts |= {"launch.line": line("faulting launch"), "noticed.line": line("wait"), "allocation.size": 4000}
    facts |= {"allocation.line": line("allocation"), "allocation.freed.line": line("free")}
    assert_facts(finding, facts)
    (capture,) = captures(cuwhy)
    assert stat.S_IMODE(capture.stat().st_mode) == 0o600 and capture.name in result.err
    assert_facts(cuwhy("explain", capture.parent).findings[0], facts)


@pytest.mark.parametrize(("target", "cause"), [("null", "null"), ("host", "host-pointer")])
def test_bad_argument(act, target, cause):
    assert_facts(act(f"start CONSUME point={target} fault wait").findings[0], {"cause": cause})


@pytest.mark.parametrize(("offset", "cause"), [(0, "freed"), (16, None)])
def test_host_memory_where_a_freed_buffer_was(act, offset, cause):
    assert act(f"start CONSUME free cover={offset} fault wait").findings[0].get("cause") == cause


def test_launches_that_disagree_give_no_cause_and_no_site(act):
    (finding,) = act("start CONSUME launch=2 point=null fault wait").findings
    assert "cause" not in finding and "allocation" not in finding
    assert finding["launch"] == {"first_number": 1, "last_number": 3}
    assert [argument["state"] for argument in finding["arguments"]] == ["live"]


def test_ring_and_tables_keep_the_newest(act):
    (finding,) = act("start CONSUME launch=300000 churn=300000 wait free fault wait").findings
    assert_facts(finding, {"launch.number": 300001, "cause": "freed", "allocation.line": line("allocation")})


def test_threads_that_block_signals_are_led_out_and_callbacks_get_the_error(act):
    result = act("start CONSUME fault threads wait")
    assert (result.status, result.out) == (0, "thread 700\n" * 4 + "callback 700\nwait 700\n")
    assert len(result.findings) == 1


def test_report_comes_at_the_fault(act):
    result = act("start CONSUME fault sleep=1500 say=awake wait")
    assert result.err.index("kernel consume") < result.err.index("awake") < result.err.index("noticed it")
    assert_facts(result.findings[0], {"noticed.line": line("wait")})


def test_thread_stuck_in_the_driver_ends_the_program(act):
    result = act("start CONSUME fault private-wait")
    assert result.status == -signal.SIGABRT and "stuck in the driver" in result.err
    assert result.findings[0]["kernel"] == "consume"


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    ("options", "more", "reason"),
    [
        (["--no-dump"], {}, "--no-dump was given"),
        ([], {"env": {"FAKE_MPS": "1"}}, "under MPS"),
        ([], {"env": {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "0"}}, "settings of its own"),
        ([], {"preexec_fn": limit_files(100 << 20)}, "ulimit -f"),
    ],
)
def test_without_a_dump_the_suspects_are_listed(act, options, more, reason):
    result = act(
        "start kernel=early launch wait free CONSUME fault kernel=late launch=2 wait", *options, **more
    )
    assert result.out == "wait 0\nwait 700\n" and reason in " ".join(result.err.split())
    (finding,) = result.findings
    assert "kernel" not in finding and "line" not in finding
    assert [(item["kernel"], item["launches"]) for item in finding["suspects"]] == [
        ("consume", 1),
        ("late", 2),
    ]
    assert finding["suspects"][0]["arguments"][0]["state"] == "freed"


def test_unreadable_dump_still_frees_the_program(act, tmp_path):
    (tmp_path / "junk").write_bytes(b"junk" * 100)
    result = act("start CONSUME fault wait", env={"FAKE_DUMP": str(tmp_path / "junk")})
    assert result.out == "wait 719\n" and result.findings[0]["kernel"] == "consume"


def test_dump_that_could_not_be_written_still_frees_the_program(act):
    result = act("start CONSUME fault wait exit=3", env={"FAKE_DUMP": "absent"})
    assert (result.status, result.out, result.findings[0]["kernel"]) == (3, "wait 719\n", "consume")
    assert "Starting GPU coredump" not in result.err


def test_child_faults_while_its_parent_lives(act):
    result = act("fork start CONSUME fault wait exit=1")
    assert result.status == 0 and result.err.index("kernel consume") < result.err.index("child 256")


def test_forked_child_leaves_the_recording_alone(cuwhy, act):
    result = act("start CONSUME launch=2 fork launch=5 exit=3")
    assert (result.status, result.err, result.report["coverage"]) == (
        0,
        "child 768\n",
        {"processes": 1, "launches": 2},
    )


def test_wrapper_script_and_many_processes(cuwhy, build, fake):
    script = 'for r in 0 1 2; do RANK=$r "$0" start kernel=_Z7consumePKfPf fault wait & done; '
    script += 'wait; exec "$0" start'
    result = cuwhy("run", "--error-exitcode", "9", "sh", "-c", script, build / "fake/actor-linked", env=fake)
    assert result.status == 9 and sorted(finding["rank"] for finding in result.findings) == [0, 1, 2]
    assert len(captures(cuwhy)) == 3


def test_healthy_run_prints_and_leaves_nothing(cuwhy, act):
    result = act("start CONSUME launch=9 wait", "--error-exitcode", "9")
    assert (result.status, result.err, result.findings, list(cuwhy.folder.iterdir())) == (0, "", [], [])


@pytest.mark.parametrize("ending", ["signal=9", "kill-group"])
def test_capture_is_readable_after_sigkill(cuwhy, act, ending):
    assert act(f"start CONSUME launch=12 {ending}", start_new_session=True).status == -signal.SIGKILL
    (capture,) = captures(cuwhy)
    text = " ".join(cuwhy("explain", capture).out.split())
    assert f"12 launches, the last of kernel consume at actor.c:{line('healthy launch')}" in text


def test_runs_when_it_cannot_record(act):
    result = act("start CONSUME fault wait exit=4", preexec_fn=limit_files(1 << 20))
    assert (result.status, result.out) == (4, "wait 700\n") and "no room for the recording" in result.err


def test_reports_when_it_cannot_keep_the_capture(act):
    result = act("start CONSUME fault wait", "--keep", "/proc/nowhere")
    assert result.status == 0 and "kernel consume" in result.err and "no capture was kept" in result.err


def test_keep_names_the_folder(cuwhy, act):
    result = act("start CONSUME fault wait", "--keep", "a/rank %r", env={"RANK": "5"})
    assert (cuwhy.folder / result.findings[0]["capture"]).parent == cuwhy.folder / "a/rank 5"


def test_kernel_name_stays_text(act):
    result = act("start kernel=\x1b[2Jevil fault wait", "--no-dump")
    assert "\x1b" not in result.err and "\\x1b" in result.err


SCRIPT = """import ctypes
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
kernel, word = ctypes.c_void_p(), ctypes.c_long()
cuda.cuModuleGetFunction(ctypes.byref(kernel), None, b"_Z7consumePKfPf")
arguments = (ctypes.c_void_p * 3)(*[ctypes.addressof(word)] * 3)
def launch():
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, None, arguments, None)
for step in range(100):
    launch()
    cuda.cuCtxSynchronize()
word.value = 1
cuda.cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, None, arguments, None)
def wait():
    return cuda.cuCtxSynchronize()
print(wait())
"""


# CUWHY_PYTHONS names more interpreters to try.
@pytest.mark.parametrize("python", [sys.executable, *os.environ.get("CUWHY_PYTHONS", "").split()])
def test_python_lines(cuwhy, fake, python):
    (cuwhy.folder / "übung 数.py").write_text(SCRIPT)
    result = cuwhy("run", python, "übung 数.py", env=fake)
    assert result.out == "700\n"
    facts = {"launch.file": "übung 数.py", "launch.line": 13, "launch.number": 101, "noticed.line": 15}
    assert_facts(result.findings[0], facts)


def test_process_left_behind_reports_on_its_own_stream(cuwhy, build, fake):
    script = '"$0" start kernel=_Z7consumePKfPf sleep=1500 fault wait & sleep 0.5; exit 1'
    result = cuwhy("run", "sh", "-c", script, build / "fake/actor-linked", env=fake)
    assert result.err.index("was still running") < result.err.index("cuwhy: kernel consume wrote")


def test_blocking_launches_leave_one_suspect(act):
    result = act("start kernel=first launch=3 CONSUME fault", "--no-dump", env={"CUDA_LAUNCH_BLOCKING": "1"})
    assert_facts(result.findings[0], {"kernel": "consume", "launch.number": 1})


def test_kernel_that_outlasts_the_ring_keeps_others_from_being_named(act):
    (finding,) = act(
        "start CONSUME stream=64 launch stream=128 kernel=innocent launch=20000 stream-wait fault wait",
        "--no-dump",
    ).findings
    assert "kernel" not in finding and "may be others" in " ".join(finding["details"])
