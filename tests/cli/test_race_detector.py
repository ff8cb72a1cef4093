"""Kernels that were rewritten for races, in the interpreter and before the assembler."""

import pytest
from ptx.checked import rewrite
from ptx.races import CASES, SOURCE, Detector
from ptx.suite import compile_ptx
from ptx.threads import Concurrent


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
