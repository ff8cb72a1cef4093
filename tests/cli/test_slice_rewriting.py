"""Which kernels the rewriter lets run in parts, and the code that it puts at their top."""

import itertools
import random
import re
import subprocess

import pytest
from ptx.checked import pack, rewrite
from ptx.interpreter import WINDOWS, Interpreter, Memory, Thread
from ptx.suite import HERE, compile_ptx, toolkit
from test_rewriting import assemble

REASONS = {"cut": "", "wait": "may wait", "grid": "", "pointer": "through a pointer", "clusters": "clusters"}
REASONS["recursion"] = "recursive"
MODULE = """.version 7.0
.target sm_75
.address_size 64
.func (.param .b32 result) depth
{ .reg .b32 %a<2>; mov.u32 %a0, %ctaid.z; mov.u32 %a1, %nctaid.y; mul.lo.u32 %a0, %a0, %a1;
  st.param.b32 [result], %a0; ret; }
.visible .entry count(.param .u64 counts)
{ .reg .b32 %r<5>; .reg .b64 %d<2>;
  { .param .b32 retval; call.uni (retval), depth; ld.param.b32 %r0, [retval]; }
  mov.u32 %r1, %ctaid.y; mov.u32 %r2, %nctaid.x; mov.u32 %r3, %ctaid.x; mov.u32 %r4, %nctaid.z;
  add.u32 %r0, %r0, %r1; mad.lo.u32 %r0, %r0, %r2, %r3;
  ld.param.u64 %d0, [counts]; mad.wide.u32 %d1, %r0, 4, %d0; red.global.add.u32 [%d1], %r4; ret; }
"""


@pytest.mark.parametrize(
    ("flags", "architectures"),
    [("-arch=sm_90 -lineinfo", [90, 120]), ("-arch=sm_75", [75]), ("-arch=sm_75 -G", [75])],
)
def test_idioms(build, tmp_path, flags, architectures):
    source = compile_ptx(HERE / "../slices/idioms.cu", tmp_path / "idioms.ptx", *flags.split())
    target, description = rewrite(build / "tests/ptx-rewrite", source, "--slices", "--registers", "32")
    assert len(description["kernels"]) >= 15
    for kernel in description["kernels"]:
        kind = kernel["name"].split("_")[0]
        if "-G" not in flags:
            assert (kernel["coverage"] == "exact") == (kind == "cut"), kernel
            assert REASONS[kind] in kernel["reason"], kernel
        elif kind != "cut" or kernel["name"] == "cut_calls":  # there, each atomic is a call
            assert (kernel["coverage"] == "exact") == (kind == "cut"), kernel
    for architecture in architectures:
        assemble(target, architecture)


@pytest.mark.parametrize("name", ["features.cu", "idioms.ptx"])
def test_kernels_of_the_checks_assemble(build, tmp_path, name):
    source = tmp_path / "module.ptx"
    if name.endswith(".cu"):
        compile_ptx(HERE / name, source, "-lineinfo", "-arch=sm_90")
    else:
        source.write_text((HERE / name).read_text())
    target, description = rewrite(build / "tests/ptx-rewrite", source, "--slices")
    assert "exact" in {kernel["coverage"] for kernel in description["kernels"]}
    assemble(target, 90)


def test_linked_functions_keep_their_parameters(build, tmp_path):
    source = compile_ptx(HERE / "../slices/idioms.cu", tmp_path / "idioms.ptx", "-rdc=true")
    target, description = rewrite(build / "tests/ptx-rewrite", source, "--slices", "--linked")
    reasons = {kernel["name"]: kernel["reason"] for kernel in description["kernels"]}
    assert "linked" in reasons["cut_calls"] and reasons["cut_retries"] == ""
    assemble(target, 75, "-c")


@pytest.mark.parametrize(("target", "reason"), [("", "another unit"), ("__device__ F own = twice;", "")])
def test_pointer_that_must_lead_elsewhere(build, tmp_path, target, reason):
    """What it leads to might read the part's blockIdx."""
    (tmp_path / "pointer.cu").write_text(
        f"typedef int (*F)(int); static __device__ int twice(int x) {{ return 2 * x; }} {target}\n"
        "__global__ void apply(F f, int *data) { data[blockIdx.x] = f(1); }"
    )
    source = compile_ptx(tmp_path / "pointer.cu", tmp_path / "pointer.ptx")
    (kernel,) = rewrite(build / "tests/ptx-rewrite", source, "--slices")[1]["kernels"]
    assert reason in kernel["reason"] and (kernel["coverage"] == "exact") == (not reason)


def test_recursive_function_keeps_its_frame(build, tmp_path):
    source = compile_ptx(HERE / "../slices/idioms.cu", tmp_path / "idioms.ptx", "-arch=sm_90")
    frames = []
    for text in source, rewrite(build / "tests/ptx-rewrite", source, "--slices")[0]:
        command = [toolkit() / "bin/ptxas", "-arch=sm_90", "-v", text, "-o", tmp_path / "cubin"]
        log = subprocess.run(command, check=True, timeout=300, capture_output=True, text=True).stderr
        frames.append(re.findall(r"_Z4walki\s+(\d+) bytes stack frame", log))
    assert frames[0] == frames[1] != []


class Gated(Thread):
    """Adds what the gate needs. Each block has two threads, which vote when both have reached the barrier."""

    def value(self, frame, text):
        return self.machine.clock() if text == "%globaltimer" else super().value(frame, text)

    def access(self, frame, words, kind, operands, space):
        combine = max if "max" in words else int.__or__ if "or" in words else None
        if combine:
            view = self.view(self.address(frame, operands[1], space), 4)
            frame[operands[0]] = int.from_bytes(view, "little")
            view[:] = pack("I", combine(frame[operands[0]], self.value(frame, operands[2])))
        else:
            super().access(frame, words, kind, operands, space)

    def execute(self, frame, words, kinds, operands):
        if words[0] == "vote":
            self.votes.append(self.value(frame, operands[2]))
        elif words[0] == "tally":
            frame[operands[0]] = any(self.votes)
        else:
            super().execute(frame, words, kinds, operands)


def run_part(machine, module, grid, arguments, order):
    """Blocks start in any order, and each may be overtaken after any access to its cell."""
    functions, symbols, _, constants = module
    blocks = []
    for index in itertools.product(*map(range, grid)):
        names = symbols | {"%tid.x": 0, "%tid.z": 0}
        for axis, place, size in zip("xyz", index, grid, strict=True):
            names |= {f"%ctaid.{axis}": place, f"%nctaid.{axis}": size}
        threads = [
            Gated(machine, functions, names | {"%tid.y": y}, Memory(WINDOWS["shared"]), constants)
            for y in (0, 1)
        ]
        threads[0].votes = threads[1].votes = []
        runs = [thread.call("count", arguments) for thread in threads]
        blocks.append((threads[0].votes, runs))
    while blocks:
        block = blocks[order.randrange(min(len(blocks), 6))]
        votes, (leader, other) = block
        if next(leader, True) or votes:
            next(other, None)
            for _ in itertools.chain(leader, other):
                pass
            blocks[:] = [each for each in blocks if each is not block]


@pytest.fixture
def gated(build, tmp_path):
    (tmp_path / "count.ptx").write_text(MODULE)
    target, _ = rewrite(build / "tests/ptx-rewrite", tmp_path / "count.ptx", "--slices")
    assemble(target, 75)
    text = target.read_text()
    vote = next(line for line in text.split("\n") if line.startswith("bar.red"))
    text = text.replace(vote, f"vote{vote[3:]} bar.sync 0; tally{vote[3:]}")
    lines = [
        f"{line} bar.sync 1;" if "[%cuwhy_cell" in line and "+-" not in line else line
        for line in text.split("\n")
    ]
    machine = Interpreter()
    machine.clock = itertools.count(1000).__next__
    return machine, machine.load("\n".join(lines))


@pytest.mark.parametrize("grid", [(37, 1, 1), (5, 7, 1), (3, 4, 5)])
@pytest.mark.parametrize("seed", range(6))
def test_each_block_runs_once(gated, grid, seed):
    (machine, module), order = gated, random.Random(seed)
    blocks, parts = grid[0] * grid[1] * grid[2], 12
    counts, cells, logs = (
        machine.allocate(size) for size in (4 * blocks, 16 * (parts + 2), 16 * (parts + 1))
    )
    for address, size in (counts, 4 * blocks), (cells, 16 * (parts + 2)):
        machine.write(address, bytes(size))
    firsts = []
    for part in range(parts + 1):
        size = 1 if part == parts else blocks if part in (0, parts - 1) else order.randrange(1, blocks)
        time = 2**63 - 1 if part == parts - 1 else seed * 2
        added = pack("QQqIIII", cells + 16 * (part + 1), logs + 16 * part, time, *grid, blocks)
        run_part(machine, module, (size, 1, 1), [pack("Q", counts), added], order)
        log = machine.read(logs + 16 * part, 16)
        assert log[12:] == pack("I", size)
        firsts.append(int.from_bytes(log[8:12], "little"))
        ran = machine.read(counts, 4 * blocks).count(pack("I", 2 * grid[2]))
        assert ran == int.from_bytes(machine.read(cells + 16 * (part + 1) + 8, 4), "little") & 0x7FFFFFFF
    assert firsts == sorted(firsts) and firsts[0] == 0 < firsts[1] < blocks == firsts[-1]
    assert machine.read(counts, 4 * blocks) == pack("I", 2 * grid[2]) * blocks


def test_uncut_launch_passes_the_gate(gated):
    machine, module = gated
    counts = machine.allocate(4 * 24)
    machine.write(counts, bytes(4 * 24))
    run_part(machine, module, (2, 3, 4), [pack("Q", counts), bytes(40)], random.Random(0))
    assert machine.read(counts, 4 * 24) == pack("I", 8) * 24
