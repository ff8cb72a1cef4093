"""tests/ptx/suite.py in the interpreter, and pointers whose objects are hard to tell."""

import pytest
from ptx.checked import pack
from ptx.interpreter import Interpreter
from ptx.suite import *  # noqa: F403
from ptx.suite import HERE, compile_ptx, load_both

BUILDS = ["-arch=compute_75", "-arch=compute_120", "-G"]


@pytest.fixture
def machine():
    return Interpreter()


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
