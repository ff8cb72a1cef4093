"""Runs every benchmark that this machine can, and says what it left out and why."""

import argparse
import importlib.util
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Benchmark:
    script: str
    arguments: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # without these it is skipped
    peer: str = ""  # without this it runs alone
    with_peer: list[str] = field(default_factory=list)
    without_peer: list[str] = field(default_factory=list)
    part: str = ""

    @property
    def name(self) -> str:
        return f"{self.script} {self.part}".strip()


def benchmarks(options: argparse.Namespace) -> list[Benchmark]:
    def beside_sanitizer(script: str, part: str, arguments: list[str], *needs: str) -> Benchmark:
        return Benchmark(script, arguments, ["a GPU", *needs], "compute-sanitizer", [], ["--no-peer"], part)

    toolkit = subprocess.check_output([ROOT / "scripts/toolkit.sh"], text=True).strip()
    rows = [
        Benchmark("logs", needs=["GNU time"]),
        Benchmark("ranks"),
        Benchmark("host_memory"),
        Benchmark("doctor", [f"{toolkit}/lib64"], ["cuobjdump"]),
        Benchmark("memtest", [], ["a GPU"], "cuda_memtest", ["--peer", shutil.which("cuda_memtest") or ""]),
        Benchmark("races", [str(options.programs)], ["a GPU", "compute-sanitizer", "--programs"]),
        Benchmark("slices", needs=["a GPU"]),
        Benchmark("score", [str(options.suites)], ["a GPU", "compute-sanitizer", "--suites"]),
    ]
    for script, parts in (("run", "launch start report memory"), ("check", "launch start")):
        listed = ["programs", "--programs", str(options.programs)]
        rows += [
            beside_sanitizer(script, "", parts.split()),
            beside_sanitizer(script, "on PyTorch", ["torch"], "PyTorch"),
            beside_sanitizer(script, "on your programs", listed, "--programs"),
        ]
    rows.append(beside_sanitizer("check", "--init on your programs", [*listed, "--init"], "--programs"))
    return rows


def is_here(need: str, options: argparse.Namespace) -> bool:
    special = {
        "a GPU": Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists(),
        "PyTorch": importlib.util.find_spec("torch"),
        "GNU time": Path("/usr/bin/time").exists(),
        "--programs": options.programs,
        "--suites": options.suites,
    }
    return bool(special[need] if need in special else shutil.which(need))


def attempt(benchmark: Benchmark, options: argparse.Namespace) -> str:
    if missing := [need for need in benchmark.needs if not is_here(need, options)]:
        return f"skipped, for want of {' and '.join(missing)}"
    print(f"\n== {benchmark.name}", flush=True)
    is_alone = benchmark.peer and not is_here(benchmark.peer, options)
    peer = benchmark.without_peer if is_alone else benchmark.with_peer
    command = [sys.executable, str(ROOT / f"bench/{benchmark.script}.py"), *benchmark.arguments, *peer]
    if subprocess.run(command, cwd=ROOT).returncode:
        return "FAILED"
    return f"ran without its peer, {benchmark.peer}" if is_alone else "ran"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", help="only these, such as logs or check")
    parser.add_argument("--programs", type=Path, help="as for run.py")
    parser.add_argument("--suites", type=Path, help="the list for score.py")
    options = parser.parse_args()
    chosen = [row for row in benchmarks(options) if not options.scripts or row.script in options.scripts]
    if unknown := set(options.scripts) - {row.script for row in chosen}:
        parser.error(f"there is no benchmark {unknown.pop()}")
    outcomes = {row.name: attempt(row, options) for row in chosen}
    print("", *(f"{name:24} {outcome}" for name, outcome in outcomes.items()), sep="\n")
    return int("FAILED" in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
