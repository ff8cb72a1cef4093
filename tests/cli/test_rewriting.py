"""What the rewriter says of a module, and that the assembler accepts what it writes."""

import shutil
import subprocess
from pathlib import Path

import pytest
from ptx.checked import rewrite
from ptx.suite import HERE, compile_ptx, toolkit

from ptx import generated, products

HEADER = ".version 7.0\n.target sm_75\n.address_size 64\n"
STORE = ".reg .b64 %a; ld.param.u64 %a, [p]; st.u8 [%a], 1;"


def assemble(source, architecture, *options):
    target = source.with_suffix(".cubin")
    command = [toolkit() / "bin/ptxas", f"-arch=sm_{architecture}", *options, source, "-o", target]
    subprocess.run(command, check=True, timeout=300)
    return target.read_bytes()


def kernels_of(description):
    return {each["name"]: each for each in description["kernels"]}


@pytest.fixture
def tool(build):
    return build / "tests/ptx-rewrite"


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    return compile_ptx(HERE / "features.cu", tmp_path_factory.mktemp("ptx") / "features.ptx", "-lineinfo")


@pytest.fixture
def rewrite_text(tool, tmp_path):
    def run(text, *options):
        (tmp_path / "module.ptx").write_text(HEADER + text)
        return rewrite(tool, tmp_path / "module.ptx", *options)

    return run


def test_kernels_are_described(tool, features):
    kernels = kernels_of(rewrite(tool, features)[1])
    assert {name for name, each in kernels.items() if each["coverage"] != "exact"} == {"recursive", "escapes"}
    assert "may be recursive" in kernels["recursive"]["reason"]
    assert "is stored" in kernels["escapes"]["reason"]
    assert (kernels["add"]["pointers"], kernels["add"]["launch_offset"]) == ([24], 40)
    assert [name for name, each in kernels.items() if each["uses_table"]] == ["indirect"]


def test_sites_are_described(tool, features):
    sites = rewrite(tool, features)[1]["sites"]
    lines = {
        text.split("// ")[-1]: number
        for number, text in enumerate((HERE / "features.cu").read_text().split("\n"), 1)
    }
    (store,) = [each for each in sites if each["function"] == "add"]
    assert (store["access"], store["size"], store["object"], store["narrow_index"]) == (
        "write",
        4,
        "parameter",
        True,
    )
    assert [(Path(each["file"]).name, each["line"], each["function"]) for each in store["frames"]] == [
        ("features.cu", lines["PUT"], "_Z3putPf"),
        ("features.cu", lines["CALL"], ""),
    ]
    objects = {
        (each["space"], each["object_name"], each["object_size"])
        for each in sites
        if each["function"] == "objects"
    }
    assert {each for each in objects if each[0] != "local"} == {
        ("global", "table", 40),
        ("shared", "dynamic", 0),
    }
    assert len(objects) == 4


def test_a_skipped_kernel_still_calls_what_others_call(tool, features):
    target, description = rewrite(tool, features, "--skip", "other_caller", "--first-site", "70")
    kernels = kernels_of(description)
    assert (kernels["other_caller"]["coverage"], kernels["caller"]["coverage"]) == ("skipped", "exact")
    assert kernels["caller"]["uses_table"] and description["first_site"] == 70
    assemble(target, 75)


@pytest.mark.parametrize("options", ["-lineinfo", "-G", "-rdc=true"])
def test_our_programs_assemble(tool, tmp_path, options):
    (tmp_path / "cases.cu").write_text(generated.generate(4, 22)[0])
    linked = ["--linked"] if "rdc" in options else []
    for source in (tmp_path / "cases.cu", HERE / "features.cu", HERE / "../programs/check_healthy.cu"):
        target, _ = rewrite(
            tool, compile_ptx(source, tmp_path / "module.ptx", options), "--registers", "32", *linked
        )
        for architecture in (75, 90, 120):
            assemble(target, architecture, *(["-c"] if linked else []))


@pytest.mark.parametrize("architecture", [80, 90, 120])
def test_the_same_products_are_fused(tool, tmp_path, architecture):
    assemble(rewrite(tool, Path(shutil.copy(HERE / "idioms.ptx", tmp_path)))[0], architecture)
    (source := tmp_path / "products.ptx").write_text(products.generate(2, 150))
    target, _ = rewrite(tool, source)
    target.write_text(products.without_careful_arithmetic(target.read_text()))
    expected = products.fused_factors(assemble(source, architecture))
    assert len(expected) > 150
    assert products.fused_factors(assemble(target, architecture)) == expected


@pytest.mark.parametrize("is_careful", [False, True])
@pytest.mark.parametrize("architecture", [80, 90, 120])
def test_what_the_assembler_expands_is_fused_as_before(tool, tmp_path, architecture, is_careful):
    (source := tmp_path / "parted.ptx").write_text(products.parted(products.PARTED, not is_careful))
    target, _ = rewrite(tool, source)
    isolate = products.always_careful if is_careful else products.without_careful_arithmetic
    target.write_text(isolate(target.read_text()))
    expected, found = (products.fusions(assemble(each, architecture)) for each in (source, target))
    assert sum(map(bool, expected.values())) > len(expected) // 2
    cases = {f"parted{number}": case for number, case in enumerate(products.PARTED)}
    assert [case for name, case in cases.items() if found[name] != expected[name]] == []


@pytest.mark.parametrize(
    "options",
    [
        "-G -ptx -arch=sm_90",
        "-G -cubin -arch=sm_90",
        "-G -fatbin -gencode=arch=compute_90,code=sm_90",
        "-fatbin -arch=sm_90 -Xptxas -fmad=false",
    ],
)
def test_nothing_is_fused_in_a_build_that_fused_nothing(cuwhy, check, build, tmp_path, options):
    code = tmp_path / "code"
    command = [toolkit() / "bin/nvcc", *options.split(), HERE / "unfused.cu", "-o", code]
    subprocess.run(command, check=True, timeout=300)
    steps = [f"load:{code}", "alloc:a:40", "poke:a:9"]
    assert cuwhy("check", "--", build / "fake/check/check-actor", *steps, env=check.environment).status == 0
    (cached,) = [path.read_bytes() for path in check.cache.iterdir()]
    (target := tmp_path / "checked.ptx").write_bytes(cached[cached.index(b".version") :].partition(b"\0")[0])
    assert products.fusions(assemble(target, 90, "-lineinfo"))["poke"] == []


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (f".entry k(.param .u64 p) {{ {STORE} .novelty 3; }}", "line 4 of the PTX is not understood"),
        (f".entry k(.param .u64 p) {{ {STORE} {'{' * 65}{'}' * 65} }}", "nested more than 64 deep"),
        (f".entry k(.param .u64 p) {{ {STORE} {'ret;' * 500_000} }}", "more than 500000 statements"),
        (f".entry k(.param .u64 p, .param .b8 q[4080]) {{ {STORE} }}", "no room"),
        (f".entry k(.param .u64 p) {{ {STORE} }} .global .u64 child = k;", "launched from the device"),
    ],
    ids=["directive", "nesting", "length", "parameters", "launched"],
)
def test_one_kernel_is_left_unchanged(rewrite_text, kernel, reason):
    target, description = rewrite_text(f"{kernel}\n.entry fine(.param .u64 p) {{ {STORE} }}")
    kernels = kernels_of(description)
    assert (kernels["k"]["coverage"], kernels["fine"]["coverage"]) == ("unchanged", "exact")
    assert reason in kernels["k"]["reason"] and kernel in target.read_text()
    assert [each["function"] for each in description["sites"]] == ["fine"]


def test_pointers_without_room_use_the_table(rewrite_text):
    target, description = rewrite_text(f".entry k(.param .u64 p, .param .b8 q[4064]) {{ {STORE} }}")
    (kernel,) = description["kernels"]
    assert (kernel["coverage"], kernel["pointers"], kernel["uses_table"]) == ("exact", [], True)
    assemble(target, 75)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("\x7fELF", "does not begin as PTX"),
        (HEADER.replace("64", "32"), "not 64 bits"),
        (HEADER + ".entry k() {", "line 4 of the PTX is not understood"),
        (HEADER + ".global .u8 __cuwhy_sites;", "names that the checks need"),
    ],
)
def test_a_module_is_refused(tool, tmp_path, text, reason):
    (tmp_path / "module.ptx").write_text(text)
    done = subprocess.run(
        [tool, tmp_path / "module.ptx", tmp_path / "out"], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1 and reason in done.stderr
