"""Records the captures in tests/data/captures and tests/data/checks. Needs a GPU and `make gpu-programs`.

A capture holds the host's name and the paths of the checkout, so record where both may be published.
Captures that a release has shipped stay as they are, to prove that its format still opens; so only the
missing ones are recorded.
"""

import csv
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def record(row: dict[str, str], programs: str, captures: str) -> None:
    program, arguments = row["file"].split(".")[0], row.get("arguments", "").split()
    command = row.get("command", "run").split()
    target = ROOT / "tests/data" / captures / ("-".join([program, *arguments]) + ".cuwhy")
    # A framework's capture holds its kernels, which are not ours to publish.
    if target.exists() or row["class"] == "none" or row["file"].endswith(".py") or "--watchdog" in command:
        return
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        command = [str(ROOT / "build/bin/cuwhy"), *command, "--keep", folder]
        subprocess.run([*command, str(ROOT / programs / program), *arguments], timeout=60, check=False)
        for capture in Path(folder).iterdir():
            shutil.copyfile(capture, target)


for table, *folders in [
    ("expected.tsv", "build/programs", "captures"),
    ("cases.tsv", "build/programs", "captures"),
    ("expected_check.tsv", "build/programs/check", "checks"),
]:
    with (ROOT / "tests/programs" / table).open(newline="") as file:
        for case in csv.DictReader(file, delimiter="\t"):
            record(case, *folders)
