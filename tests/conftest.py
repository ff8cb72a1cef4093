"""What the end-to-end tests share. CUWHY_BUILD picks the build under test."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

pytest.register_assert_rewrite("expectations", "ptx")

# A job in the background inherits these as ignored, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("CUWHY_BUILD", "build")


@dataclass
class Result:
    status: int
    out: str
    err: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture
def cuwhy(tmp_path):
    """Runs a command in an empty folder, with its JSON report written beside that folder."""
    folder = tmp_path / "work"
    folder.mkdir()

    def run(command, *arguments, env=None, timeout=120, **options):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        done = subprocess.run(
            [BUILD / "bin/cuwhy", command, "--json", report, *arguments],
            cwd=folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            timeout=timeout,
            **options,
        )
        out, err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert "Sanitizer" not in err and "runtime error:" not in err, err
        return Result(done.returncode, out, err, json.loads(report.read_text()) if report.exists() else {})

    run.folder = folder
    return run


def pytest_collection_modifyitems(items):
    """Everything under tests/gpu is skipped where there is no GPU."""
    if not Path("/dev/nvidiactl").exists() and not Path("/dev/dxg").exists():
        for item in items:
            if ROOT / "tests/gpu" in Path(item.fspath).parents:
                item.add_marker(pytest.mark.skip(reason="needs a GPU"))
