"""`cuwhy check --init` on a stand-in driver, whose `read:a:N` is report_unwritten() in tests/check."""

import pytest
from expectations import assert_facts, marked_line

POISON = 0x8B9DE7C5 - (1 << 32)
CERTAIN, POSSIBLE, STAGED, STAGED_AND_USED, STAGED_ALONE = range(5)
LOAD, ORIGIN = marked_line("../check/kernels.cu", "loaded"), marked_line("../check/actor.c", "ORIGIN")


def test_a_finding_has_every_fact(check, cuwhy):
    result = check(f"alloc:a:4000 copy:a:80 read:a+80:{CERTAIN} sync say", "--init")
    (finding,) = result.findings
    facts = {"class": "uninitialized-read", "kernel": "poke_through", "line": LOAD, "thread": "7,2,0"}
    facts |= {"block": "3,0,0", "access": "read", "size": 8, "space": "global", "use": "used"}
    assert_facts(finding, facts | {"allocation.line": ORIGIN, "allocation.offset": 80, "launch.number": 1})
    assert (result.status, "cause" in finding) == (1, False)
    assert result.err.index("nothing had written") < result.err.index("the program goes on")
    assert {**cuwhy("explain", finding["capture"]).findings[0], "capture": finding["capture"]} == finding


@pytest.mark.parametrize("kind", ["alloc", "pooled", "managed", "tensor"])
def test_fresh_memory_is_filled_only_for_it(check, kind):
    steps = f"{kind}:a:4001 poke:a:5 peek:a:0 peek:a:1000"
    assert check(steps, "--init").out == f"peek {POISON}\n" * 2
    assert check(steps).out == "peek 0\n" * 2


@pytest.mark.parametrize("steps", ["pinned:a:400", "managed:a:1"])
def test_memory_that_the_host_may_count_on_is_left_alone(check, steps):
    assert check(f"{steps} peek:a:0", "--init").out == "peek 0\n"


@pytest.mark.parametrize("steps", ["busy", "alloc:c:40 graph:c:0", "replay"])
def test_a_tensor_that_may_be_in_use_is_left_alone(check, steps):
    """Its block was filled when it was new, so a copy clears the place first."""
    steps = f"tensor:a:512 copy:a:1024 {steps} tensor:b:512 idle peek:b:0 poke:b:0"
    result = check(steps, "--init", env={"FAKE_BUSY_STREAM": "1"})
    assert result.out == "copy 0\npeek 0\n"
    assert any("a tensor made after" in each for each in result.report["coverage"]["init"])


def test_each_busy_stream_is_waited_for_only_once(check):
    pair = "tensor:a:4 side-tensor:a:4 "
    steps = f"busy {pair} queries {pair * 10} queries idle tensor:a:4 copy:a:1024 tensor:b:4 peek:b:0"
    _, later, *rest = check(steps, "--init", env={"FAKE_BUSY_STREAM": "1"}).out.splitlines()
    assert (later, rest) == ("queries 20", ["copy 0", f"peek {POISON}"])


def test_the_host_fills_only_so_much_managed_memory(check):
    """A program may have more of it than the host has memory, and touch it only on the GPU."""
    steps = (
        f"managed:a:8 managed:b:{4 << 30} peek:b:0 free:b managed:c:{5 << 30} managed:d:8 peek:d:0 poke:d:0"
    )
    result = check(steps, "--init")
    assert result.out == f"peek 0\npeek {POISON}\n"
    assert any("managed memory" in each for each in result.report["coverage"]["init"])


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("pinned:b:400", "page-locked"),
        ("tensor:t:40 reserve:b:2097152 map:b:2097152", "cuMemMap"),
        (f"alloc:b:400 read:b:{STAGED_ALONE}", "copied to shared memory"),
    ],
)
def test_a_clean_report_tells_what_was_not_covered(check, steps, words):
    for more, is_told in [(steps, True), (f"alloc:b:400 read:b:{STAGED}", False)]:
        result = check(f"alloc:a:40 poke:a:0 {more}", "--init")
        assert result.findings == []
        assert any(words in each for each in result.report["coverage"]["init"]) == is_told


@pytest.mark.parametrize(
    "steps",
    [
        "alloc:a:400",
        "alloc:a:400 copy:a:40",
        "alloc:a:400 poke:a:0",
        "alloc:b:40 graph:b:0 replay alloc:a:400",
        "pooled:a:400",
    ],
)
def test_a_lone_word_is_unwritten_if_only_checked_kernels_could_have_written_it(check, steps):
    (finding,) = check(f"{steps} read:a+40:{POSSIBLE} sync", "--init").findings
    assert finding["allocation"]["offset"] == 40


@pytest.mark.parametrize(
    "steps",
    [
        "alloc:a:400 copy:a:8 copy:a+80:8",
        "alloc:a:400 alloc:b:40 graph:b:0 replay",
        "alloc:a:400 export:a",
        "alloc:a:400 offer:a",
        "alloc:a:400 alloc:b:40 load:CLOSED poke:b:0 load:OPEN",
        "managed:a:400",
        "tensor:a:400",
    ],
)
def test_it_may_be_chance_after_any_other_writer(check, build, steps):
    folder = build / "fake/check"
    steps = steps.replace("CLOSED", f"{folder}/closed.cubin").replace("OPEN", f"{folder}/kernels.fatbin")
    result = check(f"{steps} read:a+40:{POSSIBLE} sync", "--init")
    assert (result.status, result.findings) == (0, [])
    assert "left out a read" in result.err
    assert len(check(f"{steps} read:a+40:{POSSIBLE} sync read:a+40:{CERTAIN}", "--init").findings) == 1


def test_a_copy_to_shared_memory_matters_only_if_it_is_used(check):
    assert check(f"alloc:a:400 read:a:{STAGED}", "--init").findings == []
    (finding,) = check(f"alloc:a:400 read:a+8:{STAGED_AND_USED}", "--init").findings
    assert_facts(finding, {"space": "global", "allocation.offset": 8, "used.line": LOAD})


def test_bounds_are_checked_beside_it(check):
    result = check(f"alloc:a:400 poke:a:100 read:a:{CERTAIN}", "--init")
    assert [finding["class"] for finding in result.findings] == ["illegal-address", "uninitialized-read"]


def test_it_can_be_suppressed(check, tmp_path):
    for rule, status in [("class=uninitialized-read use=used space=global", 0), ("use=copied", 1)]:
        (tmp_path / "rules").write_text(rule)
        assert check("alloc:a:400 read:a:0", "--init", "--suppressions", tmp_path / "rules").status == status


def test_a_clean_report_advises_what_was_not_tried(check):
    advice = [" ".join(check("alloc:a:40 poke:a:0", *options).err.split()) for options in ([], ["--init"])]
    assert "`cuwhy check --init`" in advice[0] and "--init does not see" not in advice[0]
    assert "`cuwhy check --init`" not in advice[1] and "--init does not see" in advice[1]
    assert len(list(check.cache.iterdir())) == 2
