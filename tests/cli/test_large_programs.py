"""What only large programs show: allocation helpers, overloaded kernels, destructors, and large modules."""

import os

import pytest
from expectations import marked_line


def test_buffer_is_told_by_the_helpers_caller(act):
    result = act("start allocate-by-helper=4000 CONSUME fault wait")
    plain, helped = (argument["allocation"] for argument in result.findings[0]["arguments"])
    line = marked_line("../fake/actor.c", "caller")
    assert (helped["file"], helped["caller"]["file"], helped["caller"]["line"]) == (
        "helper.h",
        "actor.c",
        line,
    )
    assert "caller" not in plain and f"(called from actor.c:{line})" in " ".join(result.err.split())


def test_overloads_are_listed_once(act):
    result = act("start kernel=_Z4sortPi launch kernel=_Z4sortPf launch CONSUME fault wait")
    assert result.findings[0]["arguments"][0]["last_used_by"] == ["sort"]


def test_free_after_a_reset_is_no_double_free(act):
    text = " ".join(act("start destroy refuse=1 free").err.split())
    assert "freed along with its context at actor.c" in text and "destructor" in text
    assert "free the buffer once" not in text


def test_compiling_takes_the_jobs_processors(check):
    steps, tell = "alloc:a:40 poke:a:1", {"FAKE_TELL_THREADS": "1"}
    threads = min(len(os.sched_getaffinity(0)), 16)
    # The trial and the real load must agree, or the driver's cache would not serve the second.
    assert check(steps, env=tell).out == f"threads {threads}\n" * 2
    old = check(steps, env={**tell, "FAKE_CUDA_12": "1"})
    assert (old.status, old.out) == (0, "")


@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "16"}, 1),
        ({"SLURM_STEP_TASKS_PER_NODE": "64(x2),3"}, 1),
        ({"LOCAL_WORLD_SIZE": "16", "CUWHY_COMPILE_THREADS": "5"}, 5),
    ],
)
def test_a_hosts_ranks_share_the_compilers_threads(check, variables, threads):
    result = check("alloc:a:40 poke:a:1", env={"FAKE_TELL_THREADS": "1", **variables})
    assert result.out == f"threads {threads}\n" * 2


@pytest.mark.parametrize("limit", [f"--as={1 << 60}", f"--data={1 << 60}", "--nproc=1000"])
def test_compiling_takes_one_thread_under_a_limit(check, cuwhy, build, limit):
    folder = build / "fake/check"
    program = [folder / "check-actor", f"load:{folder}/kernels.ptx", "alloc:a:40", "poke:a:1"]
    result = cuwhy("check", "prlimit", limit, *program, env={"FAKE_TELL_THREADS": "1", **check.environment})
    assert result.out == "threads 1\n" * 2
