"""Kernels that were rewritten for --init, in the interpreter and through the assembler."""

import os
import shutil
from pathlib import Path

import pytest
from ptx.checked import CheckedModule, Heap, pack, rewrite
from ptx.interpreter import Interpreter
from ptx.suite import HERE, compile_ptx
from ptx.threads import Concurrent
from test_rewriting import assemble

from ptx import generated, products, taints, unwritten

STAGED = {"tiled", "spread"}


class Granular(Concurrent):
    """The inspector reads the aligned 32 bytes around a word, and a GPU has more than that."""

    def enter_block(self, *arguments):
        names, shared = super().enter_block(*arguments)
        for _, data in shared.objects:
            data += bytes(-len(data) % 32)
        return names, shared


@pytest.fixture(scope="module", params=["-lineinfo -arch=compute_75", "-lineinfo -arch=compute_100"])
def modules(request, build, tmp_path_factory):
    source = tmp_path_factory.mktemp("unwritten") / "kernels.ptx"
    compile_ptx(unwritten.SOURCE, source, "-x", "cu", *request.param.split())
    target, description = rewrite(build / "tests/ptx-rewrite", source, "--init")
    return source.read_text(), target.read_text(), description


def run(modules, name):
    machine = Granular(1, 0.9)
    return unwritten.run(machine, machine.load(modules[1]), name, modules[2])


@pytest.mark.parametrize("case", [each for each in unwritten.CASES if each.line], ids=lambda case: case.name)
def test_the_first_read_is_found(modules, case):
    readings, _ = run(modules, case.name)
    first = [each for each in readings if not each.is_carried]
    assert {(each.space, each.line) for each in first} == {(case.space, case.line)}
    if first[0].use in STAGED:
        assert any(each.is_carried and each.use not in STAGED for each in readings)
    else:
        assert first[0].use == case.use


@pytest.mark.parametrize(
    "case", [each for each in unwritten.CASES if not each.line], ids=lambda case: case.name
)
def test_nothing_is_found_and_nothing_changes(modules, case):
    readings, arrays = run(modules, case.name)
    assert {each.use for each in readings} <= STAGED
    machine = Granular(1, 0.9)
    assert arrays == unwritten.run(machine, machine.load(modules[0]), case.name)[1]


def test_code_for_debugging_gives_no_false_alarm(tool, tmp_path):
    source = compile_ptx(unwritten.SOURCE, tmp_path / "kernels.ptx", "-x", "cu", "-G")
    target, description = rewrite(tool, source, "--init")
    for name in ("edge_dropped", "stored_over", "poison_stored", "padding", "bit_fields", "sum", "in_steps"):
        readings, _ = run((None, target.read_text(), description), name)
        assert any(each.use not in STAGED for each in readings) == (name in ("sum", "in_steps"))


def test_a_report_tells_the_thread_and_the_place(modules):
    assert [each[3:5] for each in run(modules, "one_past")[0]] == [(39, 160)]
    assert [each[3:5] for each in run(modules, "halo")[0]] == [(63, 256)]


@pytest.fixture
def tool(build):
    return build / "tests/ptx-rewrite"


def test_bounds_are_judged_as_without_it(tool, tmp_path):
    text, cases = generated.generate(5, 22)
    (tmp_path / "cases.cu").write_text(text)
    source = compile_ptx(tmp_path / "cases.cu", tmp_path / "cases.ptx", "-lineinfo")
    target, description = rewrite(tool, source, "--init")
    machine = Interpreter()
    checked = CheckedModule(machine, target.read_text(), description)
    heap, plain = Heap(machine), machine.load(source.read_text())
    for case in cases:
        generated.judge_case(case, heap, plain, checked, is_inlined=True)


@pytest.mark.parametrize(("options", "architecture"), [("-lineinfo", 120), ("-G", 90), ("-rdc=true", 75)])
def test_our_programs_assemble(tool, tmp_path, options, architecture):
    linked = ["--linked"] if "rdc" in options else []
    for source in (unwritten.SOURCE, HERE / "features.cu", HERE / "../programs/check_healthy.cu"):
        plain = compile_ptx(source, tmp_path / "module.ptx", "-x", "cu", options)
        target, description = rewrite(tool, plain, "--init", "--registers", "32", *linked)
        assemble(target, architecture, *(["-c"] if linked else []))
        assert description["kernels"] == rewrite(tool, plain, *linked)[1]["kernels"]


def test_the_fill_of_shared_memory_comes_before_a_bulk_copy(tool, tmp_path):
    """Such a copy is ordered after ordinary stores only by a fence."""
    (source := tmp_path / "bulk.ptx").write_text(
        """.version 8.0 .target sm_90 .address_size 64
        .visible .entry fetch(.param .u64 from) {
            .shared .align 128 .b8 tile[256]; .shared .align 8 .b64 done; .reg .b64 %a;
            ld.param.u64 %a, [from];
            cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%a], 256, [done];
            ret;
        }"""
    )
    target, _ = rewrite(tool, source, "--init")
    assemble(target, 90)
    text = target.read_text()
    assert text.rindex("st.volatile.shared") < text.index("fence.proxy.async") < text.index("bar.sync")


def test_a_name_is_not_taken_for_an_instruction(tool, tmp_path):
    source = compile_ptx(unwritten.SOURCE, tmp_path / "kernels.ptx", "-x", "cu", "-Dfirst=heatmaparray")
    target, description = rewrite(tool, source, "--init")
    readings, _ = run((None, target.read_text(), description), "edge_dropped")
    assert {each.use for each in readings} == {"spread"}


def test_the_same_products_are_fused(tool, tmp_path):
    assemble(rewrite(tool, Path(shutil.copy(HERE / "idioms.ptx", tmp_path)), "--init", "--races")[0], 90)
    (source := tmp_path / "products.ptx").write_text(products.generate(3, 40))
    target, _ = rewrite(tool, source, "--init")
    target.write_text(products.without_careful_arithmetic(target.read_text()))
    expected = products.fused_factors(assemble(source, 90))
    assert len(expected) > 40
    assert products.fused_factors(assemble(target, 90)) == expected


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUWHY_SEEDS", "3"))))
def test_just_the_words_that_reach_the_result_are_found(tool, tmp_path, seed):
    text, flags, reaching = taints.generate(seed)
    (tmp_path / "mix.cu").write_text(text)
    target, description = rewrite(tool, compile_ptx(tmp_path / "mix.cu", tmp_path / "mix.ptx"), "--init")
    machine = Granular(1, 1)
    module = machine.load(target.read_text())

    def found(words):
        data = b"".join(unwritten.POISON if i in words else pack("i", i) for i in range(taints.WORDS))
        data = (data + pack(f"{taints.FLAGS}i", *flags)).ljust(4 * unwritten.WORDS, b"\0")
        counts = module[1]["__cuwhy_counts"]  # or each site would report only once
        machine.write(counts, bytes(4 * len(description["sites"])))
        return {
            each.address // 4
            for each in unwritten.run(machine, module, f"mix{seed}", description, data, 1)[0]
        }

    assert found(set(range(taints.WORDS)) - reaching) == set()
    for word in sorted(reaching)[:12]:
        assert found({word}) == {word}
