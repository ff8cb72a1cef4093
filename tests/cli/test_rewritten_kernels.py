"""tests/ptx/suite.py in the interpreter, and pointers whose objects are hard to tell."""

import pytest
from ptx.checked import pack
from ptx.interpreter import Interpreter
from ptx.suite import *  # noqa: F403
from ptx.suite import HERE, compile_ptx, load_both
from test_rewriting import assemble

BUILDS = ["-arch=compute_75", "-arch=compute_120", "-G"]


@pytest.fixture
def machine():
    return Interpreter()


@pytest.mark.parametrize("to", ["given", "*holder"])
@pytest.mark.parametrize("options", BUILDS)
def test_a_distance_does_not_lend_its_bounds(machine, tool, tmp_path, options, to):
    module = compile_ptx(HERE / "rebased.cu", tmp_path / "rebased.ptx", options, f"-DTO={to}")
    heap, _, checked = load_both(machine, tool, module)
    assemble(module.with_suffix(".checked.ptx"), 120)
    first, known, neighbour, holder = (heap.add(bytes(64)) for _ in range(4))
    unknown = machine.allocate(64)

    def run(name, source, target, offset):
        """Returns whether it was reported, and whether it landed."""
        heap.upload()
        machine.write(unknown, bytes(64))
        machine.write(holder, pack("Q", target))
        arguments = [pack("q", each) for each in (source, target, holder, offset, 0, -1)]
        reports = checked.launch(heap, name, 1, 1, 0, arguments)
        return bool(reports), machine.read(target + offset, 1) == b"\1"

    for name in checked.kernels:
        print(name)
        assert run(name, first, unknown, 63) == (False, True)
        for source in (first, unknown):
            assert run(name, source, known, 63) == (False, True)
            assert run(name, source, known, 64) == (True, False)
            if name not in ("stepped", "flipped"):  # which cannot jump
                assert run(name, source, known, neighbour - known) == (True, False)


@pytest.mark.parametrize("options", [*BUILDS, "-rdc=true"])
def test_a_kernel_that_loses_bounds_is_not_exact(machine, tool, tmp_path, options):
    heap, _, checked = load_both(
        machine, tool, compile_ptx(HERE / "losses.cu", tmp_path / "losses.ptx", options)
    )
    coverages = {name: each["coverage"] for name, each in checked.kernels.items()}
    assert coverages == {name: "partial" if name.startswith("lost") else "exact" for name in coverages}
    slots = heap.add(pack("Q", heap.add(bytes(32))) * 8)
    for name in (name for name in coverages if name.startswith("kept")):
        for index in (7, 8):
            heap.upload()
            assert bool(checked.launch(heap, name, 1, 1, 0, [pack("Q", slots), pack("i", index)])) == (
                index == 8
            ), name
