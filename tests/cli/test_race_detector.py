"""Kernels that were rewritten for races, in the interpreter and before the assembler."""

import re
import shutil
from pathlib import Path

import pytest
from ptx.checked import rewrite
from ptx.races import CASES, SOURCE, Detector
from ptx.suite import HERE, compile_ptx
from ptx.threads import Concurrent
from test_rewriting import HEADER, assemble, kernels_of

from ptx import products


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return compile_ptx(SOURCE, tmp_path_factory.mktemp("races") / "kernels.ptx", "-lineinfo", "-x", "cu")


@pytest.fixture(scope="module")
def rewritten(build, plain):
    target, description = rewrite(build / "tests/ptx-rewrite", plain, "--races")
    return target.read_text(), description


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("inertia", [0, 0.9])
def test_each_case_is_judged_right(rewritten, case, inertia):
    detector = Detector(Concurrent(1, inertia), *rewritten)
    races, _ = detector.run(case)
    assert {each.kind for each in races} == {case.finding} - {"none"}
    for each in races:
        assert each.lines <= case.lines
        assert each.threads[:2] != each.threads[2:]
    assert set().union(*(each.lines for each in races)) == case.lines


@pytest.mark.parametrize(
    "case", [each for each in CASES if each.finding == "none"], ids=lambda case: case.name
)
def test_results_are_the_same_and_launches_do_not_race_each_other(rewritten, case):
    detector = Detector(Concurrent(2, 0.5), *rewritten)
    unchecked = detector.run(case, has_shadow=False)
    assert detector.run(case) == unchecked == ([], unchecked[1])
    assert detector.run(case) == unchecked


def test_a_much_later_launch_does_not_meet_an_old_barrier(rewritten):
    cases = {each.name: each._replace(threads=1) for each in CASES}
    detector = Detector(Concurrent(1, 0.5), *rewritten)
    detector.run(cases["refilled_in_time"])
    detector.serial = 5 << 18  # its last barrier was number 5
    assert detector.run(cases["read_after_barrier"])[0] == []


def test_nothing_is_added_that_waits_for_another_thread(plain, rewritten):
    """A warp sync after each call has made a radix sort hang, in a loop whose lanes leave one by one."""
    waits = re.compile(r"\b(?:bar|barrier|mbarrier|vote|shfl|match|redux|activemask|nanosleep)\.[^;]*;")
    before, after = (
        {"".join(each.split()) for each in waits.findall(text)} for text in (plain.read_text(), rewritten[0])
    )
    assert len(before) > 4 and after == before


@pytest.mark.parametrize(
    ("bounds", "code", "limits"),
    [
        ("", "", ["64"]),
        ("", "ld.volatile.u32 %v, [%a];", ["32"]),
        ("", "membar.gl;", ["32"]),
        (".maxntid 256", "", []),
        (".maxntid 256", "ld.volatile.u32 %v, [%a];", ["32"]),
        (".reqntid 256 .maxnreg 48", "ld.volatile.u32 %v, [%a];", ["48"]),
    ],
)
def test_blocks_that_may_wait_for_each_other_keep_their_registers(build, tmp_path, bounds, code, limits):
    body = f".reg .b64 %a; .reg .b32 %v; ld.param.u64 %a, [p]; mov.b32 %v, 1; {code} st.u32 [%a], %v;"
    (source := tmp_path / "module.ptx").write_text(f"{HEADER}.entry k(.param .u64 p) {bounds} {{ {body} }}")
    target, _ = rewrite(build / "tests/ptx-rewrite", source, "--races", "--registers", "32")
    assert re.findall(r"\.maxnreg (\d+)", target.read_text()) == limits
    assemble(target, 90)


@pytest.mark.parametrize(("options", "architecture"), [("-lineinfo", 90), ("-G", 75), ("-rdc=true", 120)])
def test_our_programs_assemble(build, tmp_path, options, architecture):
    linked = "rdc" in options
    sources = [compile_ptx(HERE / "features.cu", tmp_path / "features.ptx", options)]
    sources += [compile_ptx(SOURCE, tmp_path / "cases.ptx", options, "-x", "cu")]
    sources += [Path(shutil.copy(HERE / "idioms.ptx", tmp_path))] * (architecture > 75)
    for source in sources:
        flags = ["--races", "--init", "--registers", "32", *["--linked"] * linked]
        assemble(rewrite(build / "tests/ptx-rewrite", source, *flags)[0], architecture, *["-c"] * linked)


def test_the_same_products_are_fused(build, tmp_path):
    (source := tmp_path / "products.ptx").write_text(products.generate(3, 40))
    target, _ = rewrite(build / "tests/ptx-rewrite", source, "--races")
    target.write_text(products.without_careful_arithmetic(target.read_text()))
    expected = products.fused_factors(assemble(source, 90))
    assert len(expected) > 40
    assert products.fused_factors(assemble(target, 90)) == expected


@pytest.mark.parametrize(
    ("code", "is_checked", "reason"),
    [
        ("st.u8 [%a], 1;", True, ""),
        ("multimem.st.global.b32 [%a], 1;", False, "how multimem orders threads is not known"),
        ("st.shared::cluster.u8 [%a], 1;", True, "a st.shared::cluster.u8 instruction is not checked"),
        ("call %a, (), prototype;", True, "a call through a pointer is not followed"),
        ("st.u8 [%a], 1;" * 5000, False, "too many memory instructions"),
    ],
    ids=["plain", "unknown", "cluster", "pointer", "long"],
)
def test_what_is_not_understood_is_said(build, tmp_path, code, is_checked, reason):
    kernel = f".entry k(.param .u64 p) {{ .reg .b64 %a; ld.param.u64 %a, [p]; {code} }}"
    (source := tmp_path / "module.ptx").write_text(HEADER + kernel)
    described = kernels_of(rewrite(build / "tests/ptx-rewrite", source, "--races")[1])["k"]
    assert described["checks_races"] == is_checked
    assert reason in described["race_reason"] and bool(reason) == bool(described["race_reason"])
