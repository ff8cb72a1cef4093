"""The examples for a project's tests in docs/clusters.md, run as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
# The second ignores its fault, and exits with 0.
OUTCOMES = pytest.mark.parametrize(("steps", "fails"), [("launch wait", False), ("fault wait", True)])


def example(language, word):
    return next(text for text in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL) if word in text)


@pytest.fixture
def project(build, fake, tmp_path, steps):
    """Runs a shell command in a folder that has a program `solver`, with cuwhy and pytest installed."""
    solver = f'exec "{build}/fake/actor-linked" start kernel=_Z7consumePKfPf {steps}'
    for name, command in (("solver", solver), ("pytest", f'exec "{sys.executable}" -m pytest "$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{command}\n")
        (tmp_path / name).chmod(0o755)
    env = {**os.environ, **fake, "PATH": f"{build}/bin:{tmp_path}:{os.environ['PATH']}"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return lambda command: subprocess.run(
        command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
    )


def has_results(path):
    return bool(json.loads(path.read_text())["runs"][0]["results"])


@OUTCOMES
def test_ctest(project, tmp_path, fails):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(example NONE)\nenable_testing()\n"
        "add_executable(solver IMPORTED)\n"
        "set_property(TARGET solver PROPERTY IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/solver)\n"
        + example("cmake", "add_test")
    )
    assert bool(project("cmake -S . -B out && cd out && ctest").returncode) == fails
    assert has_results(tmp_path / "out/solver.sarif") == fails


@OUTCOMES
def test_around_pytest(project, tmp_path, fails):
    (tmp_path / "test_it.py").write_text("import os\ndef test_it(): assert os.system('./solver') == 0")
    done = project(example("sh", "-- pytest"))
    assert "1 passed" in done.stdout and done.returncode == fails == has_results(tmp_path / "cuwhy.sarif")


@OUTCOMES
def test_inside_pytest(project, tmp_path, fails):
    (tmp_path / "test_it.py").write_text(example("python", "def test_solver"))
    done = project("pytest")
    assert done.returncode == fails == ("kernel consume wrote" in done.stdout)
