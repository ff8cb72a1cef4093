"""`cuwhy check --init` on a GPU."""

import subprocess
import sys

import pytest
from expectations import PROGRAMS, assert_facts, marked_line
from ptx.unwritten import CASES


@pytest.fixture
def scenes(build):
    return build / "programs/check/unwritten"


@pytest.mark.parametrize("options", ["--init", "--init --races"])
def test_kernels(cuwhy, scenes, options):
    result = cuwhy("check", *options.split(), scenes, *(case.name for case in CASES))
    found = {}
    for finding in result.findings:
        if finding["class"] == "uninitialized-read":
            found.setdefault(finding["kernel"], (finding["space"], finding["use"], finding["line"]))
    assert found == {case.name: case[1:] for case in CASES if case.line}
    classes = [finding["class"] for finding in result.findings if finding.get("kernel") == "as_index"]
    assert classes == ["uninitialized-read", "illegal-address"]


def test_every_kind_of_memory(cuwhy, scenes):
    kinds = {"managed": "managed", "mapped": "pinned", "pooled": "pooled"}
    kinds |= dict.fromkeys(["pitched", "reused", "in_graph"], "device")
    result = cuwhy("check", "--init", scenes, *kinds)
    assert {finding["kernel"]: finding["allocation"]["kind"] for finding in result.findings} == kinds
    assert_facts(result.findings[2], {"allocation.offset": 1020, "thread": "255,0,0", "count": 1})


@pytest.mark.parametrize("names", ["by_host by_copies every_value", "by_unchecked by_graph", "by_process"])
def test_every_kind_of_writer(cuwhy, scenes, names):
    """Most of them write the poison itself, once."""
    result = cuwhy("check", "--init", "--kernel", "^by_|_all$|fill", scenes, *names.split())
    assert (result.status, result.findings) == (0, [])


@pytest.mark.parametrize("names", ["variables virtual_calls registers kinds queries", "graphs launch_forms"])
def test_results_do_not_change(cuwhy, build, names):
    command = [build / "programs/check/healthy", *names.split()]
    native = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    result = cuwhy("check", "--init", *command)
    assert (result.status, result.findings, result.out) == (0, [], native)


def test_healthy_tensors(cuwhy):
    command = [sys.executable, PROGRAMS / "unwritten_torch.py", "healthy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as native:
        result = cuwhy("check", "--init", *command)
        assert (result.status, result.findings, result.out) == (0, [], native.communicate()[0])


def test_an_empty_tensor(cuwhy):
    script = "unwritten_torch.py"
    (finding,) = cuwhy("check", "--init", sys.executable, PROGRAMS / script, "faulty").findings
    facts = {"kernel": "row_sums", "block": "99,0,0", "allocation.kind": "tensor"}
    lines = {"line": marked_line(script, "FAULT"), "allocation.line": marked_line(script, "ORIGIN")}
    assert_facts(finding, facts | lines)
