"""compute-sanitizer's command line, with one word changed."""

import json
import os
import subprocess

import pytest

FAULT = "alloc:a:40 poke:a:10"
CLEAN = "========= ERROR SUMMARY: 0 errors\n"
THREE_KERNELS = "alloc:a:40 poke:a:1 through:a:1 shared:a:1"


@pytest.fixture
def bare(build, check, tmp_path):
    """Runs `cuwhy OPTION... PROGRAM STEP...`, with no command and no `--`."""
    folder = build / "fake/check"

    def run(options, steps=FAULT, program=folder / "check-actor"):
        return subprocess.run(
            [build / "bin/cuwhy", *options.split(), program, f"load:{folder}/kernels.ptx", *steps.split()],
            env={**os.environ, **check.environment, "PATH": str(folder), "JOB": "j7"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--",
        "--tool memcheck",
        "--tool=memcheck --leak-check=no --target-processes all -q -c 0 --print-limit 1 --padding 32",
        "check --report-api-errors no --show-backtrace=yes --launch-timeout 0 --force-blocking-launches",
    ],
)
def test_one_word_changes(bare, options):
    found, clean = bare(options), bare(options, "alloc:a:40 poke:a:9 peek:a:9")
    assert found.returncode == 1 and "kernel poke wrote" in found.stderr
    summary = "" if options.startswith("check") or "-q" in options.split() else CLEAN
    assert (clean.returncode, clean.stdout) == (0, "peek 42\n" + summary)


@pytest.mark.parametrize(
    "options",
    [
        "--check-device-heap yes --padding 512 --track-stream-ordered-races all --check-warpgroup-mma yes "
        "--require-cuda-init no --check-exit-code yes --error-exitcode 1 --nvtx true",
        "--tool initcheck --target-processes application-only --check-api-memory-access=ON",
        "--language fortran --check-bulk-copy 0 --racecheck-memcpy-async no --support-32bit",
    ],
)
def test_spelling_out_a_default_is_not_refused(bare, options):
    result = bare(options, "alloc:a:40 poke:a:1")
    assert (result.returncode, result.stdout) == (0, CLEAN) and "has no effect: cuwhy" in result.stderr


@pytest.mark.parametrize(
    ("options", "steps", "ending"),
    [
        ("", FAULT, "ERROR SUMMARY: 1 error"),
        ("--error-exitcode 0 -q", FAULT + " shared:a:16", "ERROR SUMMARY: 2 errors"),
        ("--prefix >>", FAULT, ">> ERROR SUMMARY: 1 error"),
        ("", "alloc:a:40", "Incomplete check\n========= ERROR SUMMARY: 1 error"),
        ("--kernel-name kns=absent", FAULT, "Incomplete check\n========= ERROR SUMMARY: 1 error"),
        ("", "alloc:a:40 poke:a:1 kill", "Incomplete check\n========= ERROR SUMMARY: 1 error"),
        ("--require-cuda-init false", "", "ERROR SUMMARY: 0 errors"),
        ("--tool synccheck", "alloc:a:80 poke:a:10", "ERROR SUMMARY: 1 error"),
        (
            "--tool racecheck",
            "alloc:a:80 poke:a:0",
            "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)",
        ),
        (
            "--tool racecheck",
            "alloc:a:80 poke:a:7",
            "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)",
        ),
        (
            "--tool racecheck",
            "alloc:a:80 poke:a:9",
            "RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)",
        ),
        (
            "--leak-check full",
            "alloc:a:40 alloc:b:8 poke:a:1",
            "LEAK SUMMARY: 48 bytes leaked in 2 allocations\n========= ERROR SUMMARY: 1 error",
        ),
    ],
)
def test_summary(bare, options, steps, ending):
    out = bare(options, steps).stdout
    assert out.endswith(ending + "\n") and "SUMMARY" not in out.removesuffix(ending + "\n")


def test_ctests_memcheck_counts_the_defects(build, check, tmp_path):
    folder = build / "fake/check"
    test = f'add_test({{}} "{folder}/check-actor" "load:{folder}/kernels.ptx" alloc:a:40 {{}})\n'.format
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(example NONE)\ninclude(CTest)\n"
        + test("clean", "poke:a:1 free:a")
        + test("stray", "poke:a:10 free:a")
        + test("leaky", "poke:a:10")
    )
    script = 'cmake -B out -DMEMORYCHECK_TYPE=CudaSanitizer -DMEMORYCHECK_COMMAND="$0"'
    script += " && cd out && ctest -T memcheck"
    done = subprocess.run(
        ["sh", "-c", script, build / "bin/cuwhy"],
        cwd=tmp_path,
        env={**os.environ, **check.environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode and "2 tests failed out of 3" in done.stdout
    assert done.stdout.split("Memory checking results:\n")[1].splitlines() == [
        "Illegal-address - 2",
        "Leak - 1",
    ]


def test_program_is_found_in_path(bare):
    assert "kernel poke wrote" in bare("", program="check-actor").stderr
    for missing in ("chek", "./absent"):
        result = bare("", program=missing)
        assert result.returncode == 2 and f'no command "{missing}"' in result.stderr


def test_program_is_found_in_the_working_folder(bare, build, tmp_path):
    (tmp_path / "app").symlink_to(build / "fake/check/check-actor")
    for options in ("", "--tool memcheck"):
        assert "kernel poke wrote" in bare(options, program="app").stderr
    assert bare("check", program="app").returncode == 127


@pytest.mark.parametrize(
    ("options", "word", "status", "advice"),
    [
        *(
            ("", slip, 2, "did you mean `cuwhy check`?")
            for slip in ("chek", "chekc", "checks", "Check", "chack")
        ),
        ("", "explian", 2, "did you mean `cuwhy explain`?"),
        ("", "./", 2, "`cuwhy explain` reads"),
        ("", "job.out", 2, "`cuwhy explain` reads"),
        ("--json r.json", "run", 125, "a command comes before its options: `cuwhy run --json ...`"),
        ("", "status", 125, '"status" is no command of cuwhy, so it was run as a program'),
    ],
)
def test_a_slip_gets_a_helpful_word(bare, tmp_path, options, word, status, advice):
    (tmp_path / "job.out").touch()
    (tmp_path / "status").symlink_to("/bin/true")
    result = bare(options, program=word)
    assert result.returncode == status and advice in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("options", "steps", "status"),
    [
        ("--error-exitcode 7", FAULT, 7),
        ("--error-exitcode=0", FAULT, 0),
        ("--error-exitcode=0", FAULT + " fail", 3),
        ("--leak-check full", "alloc:a:40 poke:a:1", 1),
        ("--leak-check no", "alloc:a:40 poke:a:1", 0),
        ("--require-cuda-init no", "", 0),
        ("--require-cuda-init yes", "", 125),
    ],
)
def test_exit_status(bare, options, steps, status):
    assert bare(options, steps).returncode == status


@pytest.mark.parametrize(
    ("tool", "own"), [("initcheck", "--init"), ("racecheck", "--races"), ("synccheck", "--races")]
)
def test_tool_is_the_same_as_the_own_option(cuwhy, tool, own):
    def wishes(*options):
        return cuwhy("check", *options, "--", "printenv", "CUWHY_CHECK").out

    assert wishes("--tool", tool) == wishes(own) != wishes("--tool", "memcheck") == wishes()


def test_log_file_takes_only_cuwhys_text(bare, tmp_path):
    log = tmp_path / "j7-%.log"
    log.write_text("from an earlier run")
    result = bare("--log-file %q{JOB}%q{UNSET}-%%.log", FAULT + " say")
    assert (result.returncode, result.stderr) == (1, "the program goes on\n")
    assert log.read_text().startswith("cuwhy: kernel poke wrote") and "checked exactly" in log.read_text()
    assert log.read_text().endswith("ERROR SUMMARY: 1 error\n") and result.stdout == ""
    assert "kernel poke wrote" in bare("--log-file /dev/stdout").stdout


@pytest.mark.parametrize(
    "script",
    [
        '{ echo earlier; "$0" --log-file /dev/stderr "$@"; echo later; } > all 2>&1',
        'mkfifo pipe; { echo earlier; cat pipe; echo later; } > all & "$0" --log-file pipe "$@"; wait',
    ],
)
def test_log_file_loses_nothing_of_a_stream(build, check, tmp_path, script):
    folder = build / "fake/check"
    program = [folder / "check-actor", f"load:{folder}/kernels.ptx", *FAULT.split()]
    environment = {**os.environ, **check.environment}
    subprocess.run(
        ["sh", "-c", script, build / "bin/cuwhy", *program], cwd=tmp_path, env=environment, timeout=60
    )
    text = (tmp_path / "all").read_text()
    assert text.startswith("earlier\ncuwhy: kernel poke wrote") and text.endswith("1 error\nlater\n")


@pytest.mark.parametrize(
    ("options", "checked"),
    [
        ("--kernel-name kne=poke", {"poke"}),
        ("--kernel-name=kernel_name=poke,kns=shar", {"poke", "poke_shared"}),
        ("--kernel-name kns=p.ke --kernel-regex kernel_substring=thro", {"poke_through"}),
        ("--kernel-name regex=^p.{1,3}$ --kernel shared", {"poke", "poke_shared"}),
        ("--kernel-name-exclude kns=_", {"poke"}),
        ("--kernel-name kns=_ --kernel-name-exclude regex=ed$", {"poke_through"}),
    ],
)
def test_kernel_filters(bare, tmp_path, options, checked):
    bare("", THREE_KERNELS)  # what this leaves in the cache must not be used
    bare(f"--json report.json {options}", THREE_KERNELS)
    kernels = json.loads((tmp_path / "report.json").read_text())["coverage"]["kernels"]
    assert len(kernels) == 3
    assert {kernel["kernel"] for kernel in kernels if kernel["check"] != "skipped"} == checked


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--tool memchek", "--tool takes memcheck|initcheck|racecheck|synccheck"),
        ("--leak-check yes", "--leak-check takes full|no"),
        ("--launch-skip 5", "--launch-skip 5 is not supported"),
        ("-c5", "--launch-count 5 is not supported"),
        ("--target-processes-filter=app", "checks every child"),
        ("--xml --save out.xml", "--json"),
        ("--track-unused-memory", "is not supported"),
        ("--kernel-name poke", "is not kne=NAME"),
        ("--kernel-name kns=", "is not kne=NAME"),
        ("--kernel-name regex=k\\d", "[0-9]"),
        ("--kernel-name regex=(", "not an extended regular expression"),
        ("--log-file absent/log", "cannot write absent/log"),
    ],
)
def test_refusal_comes_before_the_program_starts(bare, options, words):
    result = bare(options, "say")
    assert result.returncode == 125 and words in result.stderr and "goes on" not in result.stderr
