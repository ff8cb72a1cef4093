"""Our tables of the driver's interface, against the toolkit's headers, or those in CUWHY_HEADERS."""

import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from ptx.suite import toolkit

SOURCE = Path(__file__).parents[2] / "src"
HEADERS = Path(os.environ.get("CUWHY_HEADERS") or f"{toolkit()}/include")
FIRST_WITH_WIDE_SIZES = 3020
ERRORS = re.findall(
    r'^ERROR\((\d+), \d+, "?(\w+)"?, "?(\w+)"?, \w+, (\w+)',
    (SOURCE / "findings/cuda_errors.def").read_text(),
    re.MULTILINE,
)


@pytest.fixture(scope="module")
def functions():
    """The parameters of each function, by its name and whether it is per thread, then by version."""
    found = defaultdict(dict)
    pattern = r"PFN_(cu\w+?)_v(\d{4,5})(_pt[a-z]+)?\)\(([^;]*)\);"
    for name, version, suffix, parameters in re.findall(pattern, (HEADERS / "cudaTypedefs.h").read_text()):
        found[name, bool(suffix)][int(version)] = parameters.split(",")
    assert len(found) > 400
    return found


def rows(path, table):
    return re.search(rf"{table}\[\] = (.*?);", (SOURCE / path).read_text(), re.DOTALL)[1]


def hooks_of(layer):
    """The versions that it asks for, by function."""
    hooks = defaultdict(set)
    for path in (SOURCE / layer).glob("*.c"):
        for name, since in re.findall(r'\{"(cu[A-Za-z0-9]+)\w*", (\d{4,5}),', path.read_text()):
            hooks[name].add(int(since))
    assert "cuLaunchKernel" in hooks
    return hooks


@pytest.mark.parametrize("layer", ["agent", "check"])
def test_hooks_fit_every_version_of_their_function(functions, layer):
    hooks = hooks_of(layer)
    missed = []
    for (name, is_per_thread), versions in functions.items():
        # What cuGetProcAddress gives for the version that each hook asks for.
        fitted = {
            max((version for version in versions if version <= since), default=0) for since in hooks[name]
        }
        wanted = {
            version
            for version in versions
            if FIRST_WITH_WIDE_SIZES not in versions or version >= FIRST_WITH_WIDE_SIZES
        }
        if hooks[name] and not wanted <= fitted:
            missed.append((name, is_per_thread, wanted - fitted))
    assert missed == []


def test_check_sees_every_copy_into_device_memory(functions):
    """Else --init would take what it wrote for unwritten. The fences know calls newer than the headers."""
    names = {name for name, _ in functions} | set(
        re.findall(r'"(\w+Async)"', rows("agent/fences.c", "calls"))
    )
    writers = {name for name in names if re.match(r"cuMem(set|cpy(?!.to[AH]))|cuStreamWriteValue", name)}
    assert len(writers) > 30 and writers - set(hooks_of("check")) == set()


def test_fences_know_where_each_call_has_its_stream(functions):
    calls = re.findall(r'\{"(cu\w+)", (\w+)\}', rows("agent/fences.c", "calls"))
    wrong = []
    for (name, _), versions in functions.items():
        reveals = next((reveals for prefix, reveals in calls if name.startswith(prefix)), "")
        expected = {"ENDS_STREAM": ["0"], "REVEALS_DEFAULT_STREAM": []}.get(reveals, [reveals])
        for parameters in versions.values():
            streams = [str(i) for i, text in enumerate(parameters) if text.split()[0] == "CUstream"]
            if (not expected or expected[0].isdigit()) and streams != expected:
                wrong.append((name, reveals, streams))
    assert len(calls) > 40 and wrong == []


def test_every_stubbed_call_passes_only_a_few_words(functions):
    untouched = re.findall(r'"(\w+)"', rows("agent/intercept.c", "untouched"))
    most = int(re.search(r"MOST_ARGUMENTS = (\d+)", (SOURCE / "agent/thread.h").read_text())[1])
    for (name, _), versions in functions.items():
        for parameters in versions.values():
            has_float = any(re.match(r"\s*(float|double) +\w", text) for text in parameters)
            assert name in untouched or (len(parameters) <= most and not has_float), name


def test_errors_have_their_numbers():
    known = {name: number for number, *names, _ in ERRORS for name in names}
    text = (HEADERS / "cuda.h").read_text() + (HEADERS / "driver_types.h").read_text()
    declared = dict(re.findall(r"^ +(CUDA_ERROR_\w+|cudaError\w+) += +(\d{1,3})\b", text, re.MULTILINE))
    # In a log, 10 and 47 are far more often the errors that had these numbers before CUDA 10.1.
    declared = {name: number for name, number in declared.items() if number not in ("10", "47")}
    assert len(declared) > 150 and {name: known.get(name) for name in declared} == declared


@pytest.mark.parametrize(
    "number", [number for number, name, _, effect in ERRORS if effect == "STICKY" and name != "NULL"]
)
def test_error_that_ends_the_context_is_no_refusal(act, number):
    result = act(f"start kernel=k launch refuse={number} copy-at=0 exit=1", "--no-dump")
    assert "noticed" in result.findings[0] and "was refused" not in result.err


def test_every_target_of_the_toolkit_is_known():
    targets = subprocess.check_output([f"{toolkit()}/bin/nvcc", "--list-gpu-code"], text=True)
    known = re.findall(r'\{(\d+), "', rows("findings/architectures.c", "architectures"))
    assert {target.removeprefix("sm_") for target in targets.split()} <= set(known)
