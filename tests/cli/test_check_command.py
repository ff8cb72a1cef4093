"""`cuwhy check` on a stand-in driver: where code comes from, coverage, the cache, and the options."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from expectations import CAPTURES, assert_facts, marked_line

FAULT = "alloc:a:40 poke:a:10"
DIRECT, ORIGIN = marked_line("../check/kernels.cu", "direct"), marked_line("../check/actor.c", "ORIGIN")


def levels(result):
    return {kernel["kernel"]: kernel["check"] for kernel in result.report["coverage"]["kernels"]}


@pytest.mark.parametrize(
    "code",
    [
        "load:kernels.ptx",
        "load:older.fatbin",
        "load:kernels.cubin",
        "file:kernels.fatbin",
        "link:kernels.ptx",
        "library:kernels.fatbin",
    ],
)
def test_every_form_of_code(check, code):
    result = check(FAULT, code=code)
    assert_facts(result.findings[0], {"file": "kernels.cu", "line": DIRECT, "thread": "7,0,0"})
    assert levels(result) == {"poke": "exact"}


def test_code_without_lines(check):
    result = check(FAULT, code="load:no_lines.fatbin")
    assert "line" not in result.findings[0] and result.findings[0]["thread"] == [7, 0, 0]
    assert "`-lineinfo`" in result.err


def test_ptx_that_is_too_new_is_lowered(check):
    assert levels(check(FAULT, env={"FAKE_PTX_VERSION": "8.5"})) == {"poke": "exact"}


@pytest.mark.parametrize(
    ("code", "variable", "reason"),
    [
        ("load:closed.cubin", "NONE", "without PTX"),
        ("load:mixed.fatbin", "NONE", "without PTX"),
        ("load:kernels.fatbin", "FAKE_REFUSE", "could not compile"),
        ("load:kernels.fatbin", "FAKE_HUNGRY", "too many registers"),
    ],
)
def test_code_that_cannot_be_checked_runs_as_it_is(check, code, variable, reason):
    result = check("alloc:a:40 poke:a:9 peek:a:9", code=code, env={variable: "1"})
    assert (result.status, result.out, levels(result)) == (0, "peek 42\n", {"poke": "coarse"})
    assert reason in result.report["coverage"]["kernels"][0]["reason"]
    assert "checked only coarsely (poke)" in result.err
    assert check("alloc:a:40 poke:a:9", "--require-exact", code=code, env={variable: "1"}).status == 1


@pytest.mark.parametrize(("threads", "level"), [(512, "exact"), (544, "coarse")])
def test_a_kernel_need_only_fit_the_block_that_it_requires(check, build, tmp_path, threads, level):
    text = (build / "fake/check/kernels.ptx").read_text()
    (tmp_path / "sized.ptx").write_text(text.replace(")\n{", f")\n.reqntid {threads}\n{{"))
    code = "load:" + os.path.relpath(tmp_path / "sized.ptx", (build / "fake/check").resolve())
    result = check("alloc:a:40 poke:a:9", code=code, env={"FAKE_HUNGRY": "1"})
    assert levels(result) == {"poke": level}
    assert ("registers" in result.err) == (level == "coarse")


def test_kernel_chooses(check):
    result = check("alloc:a:40 poke:a:10 through:a:10", "--kernel", "thr.ugh$", "--require-exact")
    assert [finding["kernel"] for finding in result.findings] == ["poke_through"]
    assert levels(result) == {"poke": "skipped", "poke_through": "exact"}


def test_kernel_may_be_given_again(check):
    result = check(FAULT + " through:a:1 shared:a:1", "--kernel", "^poke$", "--kernel", "through")
    assert levels(result) == {"poke": "exact", "poke_through": "exact", "poke_shared": "skipped"}


@pytest.mark.parametrize(
    ("steps", "ran"),
    [
        ("graph:a:10", []),
        ("graph:a:1 replay", ["poke"]),
        ("graph:a:1 poke:a:1", ["poke"]),
        ("graph:a:10 through:a:1", ["poke_through"]),
        ("refused:a:10 refused:a:10", []),
        ("refused:a:10 poke:a:1", ["poke"]),
        ("poke:a:1 refused:a:10", ["poke"]),
    ],
)
def test_only_kernels_that_ran_count_as_checked(check, steps, ran):
    result = check("alloc:a:40 " + steps)
    assert levels(result) == dict.fromkeys(ran, "exact")
    assert ran or (result.status != 0 and "nothing was checked" in result.err)


@pytest.mark.parametrize(
    ("steps", "variable", "gap"),
    [
        ("poke:a:1 CLOSED legacy-through:a:1", "NONE", "deprecated call"),
        ("poke:a:1 CLOSED through:a:1", "FAKE_ENDLESS_NAME", "are not listed"),
        ("CLOSED graph:a:1 OPEN update-through:a:10 replay", "NONE", "kernels in graphs"),
    ],
)
def test_no_unchecked_launch_goes_unmentioned(check, build, steps, variable, gap):
    for word, name in (("CLOSED", "closed.cubin"), ("OPEN", "kernels.fatbin")):
        steps = steps.replace(word, f"load:{build}/fake/check/{name}")
    result = check("alloc:a:40 " + steps, "--require-exact", env={variable: "1"})
    assert result.status == 1 and gap in "".join(result.report["coverage"]["gaps"])


def test_a_folder_does_not_make_a_program_nvidias(check, cuwhy, build, tmp_path):
    (tmp_path / "libnvme").mkdir()
    for name, level in (("libnvme/actor", "exact"), ("libcublas.so", "coarse")):
        actor = shutil.copy(build / "fake/check/check-actor", tmp_path / name)
        code = f"load:{build}/fake/check/kernels.ptx"
        result = cuwhy("check", actor, code, "alloc:a:8", "poke:a:1", env=check.environment)
        assert levels(result) == {"poke": level}


def test_a_run_that_checked_nothing_does_not_pass(check, cuwhy):
    result = cuwhy("check", "true")
    assert result.status == 125 and "put `cuwhy check --`" in result.err
    assert cuwhy("check", "--allow-no-cuda", "true").status == 0
    assert check("alloc:a:40").status == 125
    assert check(FAULT, "--kernel", "other", "--allow-no-cuda").status == 125


def test_exit_statuses(check, cuwhy):
    assert check(FAULT + " fail").status == 3
    assert check(FAULT, "--error-exitcode", "9").status == 9
    assert cuwhy("check", "false").status == 1
    assert cuwhy("check", "./absent").status == 127
    assert [
        cuwhy("check", *wrong, "true").status for wrong in (["--kernel", "("], ["--suppressions", "absent"])
    ] == [125] * 2


def test_the_processes_of_a_run_add_up(cuwhy, build, check):
    actor = f"{build}/fake/check/check-actor load:{build}/fake/check/kernels.ptx alloc:a:40"
    result = cuwhy(
        "check", "sh", "-c", f"{actor} poke:a:1; {actor} poke:a:10 through:a:1", env=check.environment
    )
    assert (result.status, len(result.findings)) == (1, 1)
    assert [kernel["launches"] for kernel in result.report["coverage"]["kernels"]] == [2, 1]


def test_leaks(check):
    steps = "alloc:a:40 alloc:b:80 alloc:c:8 poke:c:0 free:c"
    assert check(steps).findings == []
    for ending in ("", " reset"):
        (finding,) = check(steps + ending, "--leaks").findings
        assert_facts(finding, {"class": "leak", "line": ORIGIN, "count": 2, "size": 120})
    assert check(steps + " free:a free:b", "--leaks").status == 0


def test_suppressions(check, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text(
        f"# known\n\nkernel=po?e file=*.cu line={DIRECT} # remark\nkernel=poke_through cause=freed\n"
    )
    result = check(FAULT, "--suppressions", rules)
    assert (result.status, result.findings, result.report["coverage"]["suppressed"]) == (0, [], 1)
    assert check(FAULT + " through:a:10", "--suppressions", rules).findings[0]["kernel"] == "poke_through"
    assert "no other bad access was found" in result.err
    for text in ("kernal=poke", "poke", "kernel=" + "x" * 5000, "kernel=a kernel=b", "kernel=", 'kernel="a"'):
        rules.write_text("\n" + text)
        result = check(FAULT, "--suppressions", rules)
        assert result.status == 125 and "rules:2: " in result.err


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff", "\ufeff# known\n"])
def test_suppressions_as_editors_save_them(check, tmp_path, start, ending):
    rules = tmp_path / "rules"
    text = start + "kernel=poke # one\n\n\tcause=past-end  kernel=*through"
    rules.write_bytes(text.replace("\n", ending).encode())
    result = check(FAULT + " through:a:10", "--suppressions", rules)
    assert (result.status, result.report["coverage"]["suppressed"]) == (0, 2)


def test_suppressed_accesses_cannot_crowd_out_another(check, build, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("kernel=poke")
    again = f" poke:a:10 unload load:{build}/fake/check/kernels.ptx"
    result = check("alloc:a:40" + again * 1024 + " through:a:10", "--suppressions", rules)
    assert result.status == 1 and "than could be kept" in result.err and "was found" not in result.err


def compiled(result):
    assert result.findings[0]["line"] == DIRECT
    return result.report["coverage"]["modules_compiled"]


def test_the_cache(check):
    assert [compiled(check(FAULT)), compiled(check(FAULT)), compiled(check(FAULT, "--kernel", "poke"))] == [
        1,
        0,
        1,
    ]
    assert {path.stat().st_mode & 0o77 for path in [check.cache, *check.cache.iterdir()]} == {0}
    for path in check.cache.iterdir():
        path.write_bytes(path.read_bytes().replace(b"poke", b"pokf"))
    assert [compiled(check(FAULT)), compiled(check(FAULT))] == [1, 0]
    check.cache.chmod(0o777)
    assert compiled(check(FAULT)) == 1


@pytest.mark.parametrize("code", ["unfused.fatbin", "unfused.cubin", "kernels.fatbin"])
def test_products_are_not_fused_if_the_assembler_was_told_so(check, code):
    assert check(FAULT, code=f"load:{code}").findings
    (compiled_code,) = [path.read_bytes() for path in check.cache.iterdir()]
    assert (b"mul.rn.f32" in compiled_code, b"mul.f32" in compiled_code) == (
        "unfused" in code,
        "unfused" not in code,
    )


def test_the_cache_is_capped(check):
    check.cache.mkdir(0o700, parents=True)
    old, other = check.cache / ("0" * 32), check.cache / "notes"
    for path in (old, other):
        subprocess.run(["truncate", "-s", "2G", path], check=True)
        subprocess.run(["touch", "-d", "2020-01-01", path], check=True)
    assert [compiled(check(FAULT)), compiled(check(FAULT))] == [1, 0]
    assert (old.exists(), other.exists()) == (False, True)


def test_many_processes_fill_the_cache_at_once(check, build, tmp_path):
    folder = build / "fake/check"
    command = [
        build / "bin/cuwhy",
        "check",
        folder / "check-actor",
        f"load:{folder}/kernels.ptx",
        *FAULT.split(),
    ]
    with ThreadPoolExecutor(8) as pool:
        runs = pool.map(
            lambda _: subprocess.run(command, env=check.environment, cwd=tmp_path, capture_output=True),
            range(8),
        )
    assert [run.returncode for run in runs] == [1] * 8
    assert len(list(check.cache.iterdir())) == 1


def test_compilers_are_asked_for_line_tables_only_under_check(cuwhy, build):
    actor = build / "fake/check/compiling-actor"
    assert cuwhy("check", actor, "-O3").out == "linked -O3 -lineinfo\nfound -O3 -lineinfo\n"
    assert cuwhy("check", actor, "-G").out == "linked -G\nfound -G\n"
    assert cuwhy("run", actor, "-O3").out == "linked -O3\nfound -O3\n"


def test_a_dump_without_the_thread_leads_here(cuwhy):
    (finding,) = cuwhy("explain", CAPTURES / "late_escape.cuwhy").findings
    assert "thread" not in finding
    assert "`cuwhy check --kernel count_cells -- PROGRAM`" in finding["next"][-1]
