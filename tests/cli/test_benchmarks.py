"""The command behind `make bench`."""

import subprocess
import sys
from pathlib import Path

import pytest

ALL = [sys.executable, Path(__file__).parents[2] / "bench/all.py"]


@pytest.mark.skipif(Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists(), reason="there is a GPU")
def test_what_is_skipped_is_said():
    lines = subprocess.check_output([*ALL, "run", "check", "memtest"], text=True).strip().splitlines()
    assert len(lines) >= 3 and all("skipped, for want of a GPU" in line for line in lines)


def test_unknown_benchmark_is_refused():
    assert "no benchmark frob" in subprocess.run([*ALL, "frob"], capture_output=True, text=True).stderr
