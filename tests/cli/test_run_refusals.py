"""Which refused calls are findings, and what they say, with the stand-in driver."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from expectations import assert_facts

OOM, LAUNCH, COPY = "device-oom", "launch-config", "invalid-argument"


def verdict(result):
    return [(one["class"], one["severity"]) for one in result.findings]


def text(result):
    return " ".join(result.err.split())


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("hoard exit=1", [(OOM, "error")]),
        ("hoard launch=1 exit=1", [(OOM, "error")]),
        ("hoard launch=100 exit=1", [(OOM, "warning")]),
        ("hoard allocate=64 exit=0", []),
        ("hoard allocate=64 launch=100 exit=1", []),
        ("hoard allocate=64 refuse=1 copy-at=3800 exit=1", [(COPY, "error"), (OOM, "warning")]),
        ("hoard point=null copy-at=0 hoard copy-at=0 exit=1", [(OOM, "error"), (COPY, "error")]),
        ("refuse=1 grid=1 launch=100 exit=1", [(LAUNCH, "error")]),
        (f"refuse=1 grid=1 signal={signal.SIGABRT:d}", [(LAUNCH, "error")]),
        (f"refuse=1 grid=1 launch=100 signal={signal.SIGKILL:d}", [(LAUNCH, "warning")]),
        (f"hoard launch=1 signal={signal.SIGTERM:d}", []),
        ("grid=0 launch=1 exit=1", [(LAUNCH, "error")]),
        ("grid=0 launch=100 fault wait exit=1", [("illegal-address", "error"), (LAUNCH, "warning")]),
        ("free refuse=1 free launch=100 exit=1", [(COPY, "warning")]),
        ("refuse=1 shared=65536 shared=65536", []),
        ("refuse=1 shared=65536 launch=1", [(LAUNCH, "warning")]),
        ("refuse=2 grid=1 exit=1", [(OOM, "error")]),
    ],
)
def test_what_came_next_decides(act, steps, expected):
    assert verdict(act("start CONSUME " + steps)) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("hoard exit=1", [(OOM, "error")]),
        ("hoard launch=1 exit=1", [(OOM, "warning")]),
        ("hoard allocate=64 launch=100 exit=1", []),
        ("hoard exit=0", []),
        ("refuse=1 grid=1 launch=1 exit=1", [(LAUNCH, "warning")]),
        ("refuse=1 grid=1 launch=100 exit=1", []),
        ("refuse=209 grid=1 allocate=64 exit=1", []),
    ],
)
def test_refusal_inside_a_package(cuwhy, build, fake, tmp_path, steps, expected):
    (tmp_path / "site-packages").mkdir()
    actor = shutil.copy(build / "fake/actor-linked", tmp_path / "site-packages")
    assert verdict(cuwhy("run", actor, "start", "kernel=k", *steps.split(), env=fake)) == expected


@pytest.mark.parametrize(
    ("steps", "status", "expected"),
    [
        ("allocate=64 refuse=2 allocate=64 quit=1", 1, [(OOM, "error")]),
        (f"allocate=64 refuse=2 allocate=64 signal={signal.SIGABRT:d}", 1, [(OOM, "error")]),
        ("allocate=64 refuse=2 allocate=64 quit=0", 0, []),
        ("refuse=1 grid=1 quit=0", 0, [(LAUNCH, "warning")]),
        ("refuse=1 grid=1 launch=100 signal=9", 1, [(LAUNCH, "warning")]),
    ],
)
def test_child_that_ends_without_exit(cuwhy, build, fake, steps, status, expected):
    script = f'"$0" start kernel=k {steps}; sleep 0.1; exit {status}'
    result = cuwhy("run", "sh", "-c", script, build / "fake/actor-linked", env=fake)
    assert verdict(result) == expected
    assert len(list(cuwhy.folder.glob("*/*.cuwhy"))) == status


def test_refusal_in_a_destructor_did_not_cause_the_exit(act):
    result = act("free-at-exit start free refuse=1 exit=1")
    assert verdict(result) == [(COPY, "warning")] and "already exiting" in text(result)


def test_one_line_reached_by_two_stacks_is_one_finding(act):
    (finding,) = act("start hoard hoard-again exit=1").findings
    assert finding["count"] == 2


@pytest.mark.parametrize(
    ("steps", "facts", "said", "unsaid"),
    [
        ("refuse=1 copy-at=4000", {"cause": "past-end", "excess": 400}, "400 bytes past", "nothing wrong"),
        ("refuse=1 copy-at=1099511627776", {"side": "destination"}, "in no GPU buffer", "nothing wrong"),
        ("refuse=1 copy-rows=2", {"side": "destination"}, "pitch of 100 bytes", "nothing wrong"),
        ("refuse=1 copy-rows=0", {"class": COPY}, "nothing wrong", "past the end"),
        ("refuse=900 copy-at=0", {"class": COPY}, "when stream is capturing", "nothing wrong"),
        ("refuse=400 grid=1", {"class": LAUNCH}, "invalid resource handle", "within the limits"),
        ("refuse=2 context=1", {"class": OOM}, "nvidia-smi", "was free"),
        ("refuse=2 allocate=64", {"class": OOM}, "more was free", "shrink"),
    ],
)
def test_only_what_was_checked_is_said(act, steps, facts, said, unsaid):
    result = act(f"start CONSUME {steps} exit=1")
    assert_facts(result.findings[0], facts)
    assert said in text(result) and unsaid not in text(result)


def test_driver_that_cannot_start_is_not_out_of_gpu_memory(act):
    assert verdict(act("refuse=2 start exit=1")) == [("no-device", "warning")]


def test_launch_that_the_runtime_refuses_keeps_its_last_error(cuwhy, build, fake):
    result = cuwhy("run", build / "fake/runtime-user", env=fake)
    assert_facts(result.findings[0], {"class": LAUNCH, "limit.name": "grid.x"})
    assert result.out == "9\n"


@pytest.mark.parametrize("is_edited", [False, True])
def test_source_that_was_edited_after_the_build_is_not_quoted(cuwhy, build, fake, tmp_path, is_edited):
    source, program = tmp_path / "copy.c", tmp_path / "copy"
    source.write_text(
        "int cuInit(int), cuMemFree_v2(long);\nint main(void) { return cuInit(0) + cuMemFree_v2(8); }\n"
    )
    subprocess.run(["gcc", "-g", source, "-o", program, f"-L{build}/fake", "-lcuda"], check=True)
    built = max(path.stat().st_mtime for path in (build / "fake").glob("libcuda.so*"))
    os.utime(program, (built, built))
    os.utime(source, (built, time.time() - 1 if is_edited else built))
    result = cuwhy("run", program, env={**fake, "FAKE_REFUSE": "1"})
    assert (result.findings[0]["line"], "int main" in result.err) == (2, not is_edited)
