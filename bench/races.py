"""The cost of `cuwhy check --races`, beside the native run and compute-sanitizer's racecheck.

The list is as for run.py's --programs. Give the programs little work, for racecheck is slow.
"""

import argparse
import math
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import run


def figure(prefix: list[str], row: list[str], options: argparse.Namespace) -> float:
    """By the program's own timer, or NaN if it was cut off. A finding does not spoil it."""
    command = ["timeout", "-s", "KILL", options.timeout, *prefix, *row[0].split()]
    done = subprocess.run(command, cwd=options.programs.parent, capture_output=True, text=True, check=False)
    figures = re.findall(row[1], done.stdout) if done.returncode in (0, 1) else []
    return sum(map(float, figures)) or float("nan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--timeout", default="300", help="seconds for each run")
    options = parser.parse_args()
    ratios = []
    with tempfile.TemporaryDirectory() as captures:
        ours = [str(run.ROOT / "build/bin/cuwhy"), "check", "--races", "--keep", captures, "--"]
        sides = [[], ours, ["compute-sanitizer", "--tool", "racecheck"]]
        for row in [line.split("\t") for line in options.programs.read_text().splitlines()]:
            ratios.append(run.show(row[0].split()[0], *(figure(side, row, options) for side in sides)))
    finished = [pair for pair in ratios if not math.isnan(sum(pair))]
    if not finished:
        raise SystemExit("no program ran to its end on all three sides")
    own, peer = (statistics.geometric_mean(column) for column in zip(*finished, strict=True))
    print(
        f"geometric mean of {len(finished)}: cuwhy {own:.1f}x, racecheck {peer:.1f}x, ratio {peer / own:.1f}"
    )


if __name__ == "__main__":
    main()
