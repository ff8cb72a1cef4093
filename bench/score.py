#!/usr/bin/env python3
"""Scores `cuwhy check` and compute-sanitizer on programs whose bugs are known.

The list is a table with tabs and these headings:

  suite, name  what the program is called
  tool         compute-sanitizer's tool for its kind of bug: memcheck, initcheck, racecheck or synccheck
  label        `bug` or `clean`, as its suite says
  command      run in the list's folder; it may end with `< FILE`

A program counts as flagged if the tool reports an error or a warning of that kind. Findings of other kinds
are listed, and not scored. A run that reports nothing, and was cut off or ran no kernel, is `unfinished`.
"""

import argparse
import csv
import json
import os
import re
import shlex
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# cuwhy's options for each tool, and the classes of finding that answer to it.
TOOLS = {
    "memcheck": ([], {"illegal-address", "misaligned-address"}),
    "initcheck": (["--init"], {"uninitialized-read"}),
    "racecheck": (["--races"], {"race"}),
    "synccheck": (["--races"], {"barrier"}),
}
SANITIZERS_WORDS = {
    "memcheck": r"Invalid __\w+__",
    "initcheck": r"Uninitialized __\w+__",
    "racecheck": r"Race reported|hazard detected",
    "synccheck": r"Barrier error",
}
VERDICTS = ["found", "missed", "false alarm", "quiet", "unfinished"]
Case = dict[str, str]


def execute(prefix: list[str | Path], case: Case, log: str, options: argparse.Namespace) -> int | None:
    """Returns the exit status, or None if it was cut off."""
    command, _, source = case["command"].partition("<")
    folder = options.list.resolve().parent
    with open(folder / (source.strip() or os.devnull)) as given, open(log, "w") as out:
        process = subprocess.Popen(
            [*prefix, *shlex.split(command)],
            cwd=folder,
            stdin=given,
            stdout=out,
            stderr=out,
            start_new_session=True,
        )
    try:
        return process.wait(options.timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return None


def run_cuwhy(case: Case, stem: Path, options: argparse.Namespace) -> tuple[bool, bool, set[str]]:
    """Whether it was flagged, whether it was checked to its end, and what else was found."""
    flags, classes = TOOLS[case["tool"]]
    report = Path(f"{stem}.json")
    report.unlink(missing_ok=True)
    prefix = [options.cuwhy.resolve(), "check", *flags, "--json", report, "--keep", f"{stem}.captures", "--"]
    status = execute(prefix, case, f"{stem}.txt", options)
    content = json.loads(report.read_text()) if report.exists() else {}
    found = {each["class"] for each in content.get("findings", [])}
    has_ended = status not in (None, 125) and content.get("coverage", {}).get("launches")
    return bool(found & classes), bool(has_ended), found - classes


def run_sanitizer(case: Case, stem: Path, options: argparse.Namespace) -> tuple[bool, bool, set[str]]:
    execute([options.sanitizer, "--tool", case["tool"]], case, f"{stem}.txt", options)
    text = Path(f"{stem}.txt").read_text(errors="replace")
    has_ended = re.search(r"^=+ (ERROR|RACECHECK) SUMMARY", text, re.M)
    has_failed = re.search(r"^=+ Error: (?!Race|Potential)", text, re.M)
    return bool(re.search(SANITIZERS_WORDS[case["tool"]], text)), bool(has_ended) and not has_failed, set()


def judge(case: Case, side: str, options: argparse.Namespace) -> tuple[str, str, str]:
    stem = options.reports.resolve() / f"{side}-{case['suite']}-{case['name']}"
    began = time.monotonic()
    is_flagged, has_ended, others = (run_cuwhy if side == "cuwhy" else run_sanitizer)(case, stem, options)
    if case["label"] == "bug":
        verdict = "found" if is_flagged else "missed" if has_ended else "unfinished"
    else:
        verdict = "false alarm" if is_flagged else "quiet" if has_ended else "unfinished"
    seconds = time.monotonic() - began
    words = [side, case["suite"], case["name"], verdict, f"{seconds:.1f} s", *sorted(others)]
    print("\t".join(words) + "\n", end="", flush=True)  # in one piece, as other threads print too
    return case["suite"], side, verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("--side", choices=["cuwhy", "sanitizer"], help="default: both")
    parser.add_argument("--only", default="", help="a regular expression, looked for in SUITE/NAME")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--timeout", type=float, default=20, help="seconds for each program")
    parser.add_argument("--reports", type=Path, default=Path("score-reports"))
    parser.add_argument("--cuwhy", type=Path, default=ROOT / "build/bin/cuwhy")
    parser.add_argument("--sanitizer", default="compute-sanitizer")
    options = parser.parse_args()
    with open(options.list) as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    cases = [case for case in cases if re.search(options.only, f"{case['suite']}/{case['name']}")]
    sides = [options.side] if options.side else ["cuwhy", "sanitizer"]
    options.reports.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(judge, case, side, options) for side in sides for case in cases]
        counts = Counter(run.result() for run in runs)
    print(f"\n| suite | tool | {' | '.join(VERDICTS)} |\n{'|---' * (2 + len(VERDICTS))}|")
    for suite in dict.fromkeys(case["suite"] for case in cases):
        for side in sides:
            print(f"| {suite} | {side} |", *(f"{counts[suite, side, each]} |" for each in VERDICTS))


if __name__ == "__main__":
    main()
