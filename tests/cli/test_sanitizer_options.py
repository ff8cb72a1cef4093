"""compute-sanitizer's command line, with one word changed."""

import json
import os
import subprocess

import pytest

FAULT = "alloc:a:40 poke:a:10"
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
    assert (clean.returncode, clean.stdout) == (0, "peek 42\n")


def test_program_is_found_in_path(bare):
    assert "kernel poke wrote" in bare("", program="check-actor").stderr
    for missing in ("chek", "./absent"):
        result = bare("", program=missing)
        assert result.returncode == 2 and f'no command "{missing}"' in result.stderr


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
    assert "kernel poke wrote" in bare("--log-file /dev/stdout").stdout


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
        ("--target-processes=application-only", "checks every child"),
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
