"""What only large programs show: allocation helpers, overloaded kernels, destructors, and large modules."""

import os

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
