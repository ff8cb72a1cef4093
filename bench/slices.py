#!/usr/bin/env python3
"""What `cuwhy run --slice` adds to one long launch, and to many short ones.

Needs a GPU and `make gpu-programs`. Grids with as many blocks do the same work, so they share one run alone.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
LONG = ["even 4096000 1 1", "even 2560 1600 1", "even 160 160 160", "uneven 8000000 1 1"]
SHORT = ["short 1 1 1", "short 2000 1 1"]


def play(prefix: list[str], scene: str, options: argparse.Namespace) -> tuple[str, float, float]:
    """Returns the result, the seconds until the launches were queued, and those until they were done."""
    name, *grid = scene.split()
    command = [*prefix, options.build / "programs/long_launch", name, str(1000 * options.seconds), *grid]
    result, times = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()
    queued, done = times.split()
    return result, float(queued), float(done)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=LONG + SHORT)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--build", type=Path, default=BUILD)
    options = parser.parse_args()
    print("| scene | alone | sliced | ratio | same result | queued in | parts | longest | findings |")
    print("|---" * 9 + "|")
    runs_alone = {}
    for scene in options.scenes:
        name, *grid = scene.split()
        work = name, math.prod(map(int, grid))
        if work not in runs_alone:
            runs_alone[work] = play([], scene, options)
        expected, _, alone = runs_alone[work]
        timed = [] if name == "short" else ["--watchdog", "2s", "--timings"]
        with tempfile.NamedTemporaryFile() as file:
            cuwhy = [str(options.build / "bin/cuwhy"), "run", "--slice", "200ms", "--json", file.name]
            result, queued, sliced = play([*cuwhy, *timed, "--"], scene, options)
            report = json.loads(Path(file.name).read_text())
        timing = (report.get("timings") or [{}])[0]
        print(
            f"| {scene} | {alone:.3f} s | {sliced:.3f} s | {sliced / alone:.3f} | {result == expected} "
            f"| {1000 * queued:.1f} ms | {timing.get('parts', '')} "
            f"| {1000 * timing.get('longest_part_seconds', 0):.0f} ms | {len(report['findings'])} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
