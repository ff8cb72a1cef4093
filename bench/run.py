"""The cost of `cuwhy run`, beside the native run and compute-sanitizer. Needs a GPU, `make gpu-programs`."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CUWHY = [str(ROOT / "build/bin/cuwhy"), "run", "--"]
PEER = ["compute-sanitizer"]
EMPTY = str(ROOT / "build/programs/empty_launches")
TORCH = [sys.executable, str(ROOT / "bench/torch_step.py")]
NOT_DUMPED = ["nonrelocated_elf_images", "global_memory", "shared_memory", "local_memory", "constbank_memory"]
TIME = r"time (\S+)"


def figure(command: list[str], pattern: str, folder: Path = ROOT) -> float:
    """The sum of the numbers that the pattern finds in the command's output."""
    output = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=300, check=True
    ).stdout
    return sum(map(float, re.findall(pattern, output)))


def alternate(measure: Callable[[list[str]], float], rounds: int) -> tuple[float, float]:
    """The best native figure and the best under cuwhy. Each goes first in every other round."""
    figures: tuple[list[float], list[float]] = ([], [])
    for turn in range(2 * rounds):
        side = (turn + turn // 2) % 2
        figures[side].append(measure(CUWHY if side else []))
    return min(figures[0]), min(figures[1])


def show(name: str, native: float, ours: float, peer: float) -> tuple[float, float]:
    ours, peer = ours / native, peer / native
    print(f"{name:24} native {native:<11.5g} cuwhy {ours:.3f}x   compute-sanitizer {peer:.1f}x")
    return ours, peer


def compare(
    name: str,
    options: argparse.Namespace,
    command: list[str],
    pattern: str = TIME,
    folder: Path = ROOT,
    shorter: list[str] | None = None,
) -> tuple[float, float]:
    native, ours = alternate(lambda prefix: figure(prefix + command, pattern, folder), options.rounds)
    peer = float("nan") if options.no_peer else figure([*PEER, *(shorter or command)], pattern, folder)
    return show(name, native, ours, peer)


def launch(options: argparse.Namespace) -> None:
    compare("empty launch, us", options, [EMPTY, "20000", "8"], shorter=[EMPTY, "5000", "2"])


class Trainer:
    """A PyTorch process that trains when told to. Several take turns, since each is slow to start."""

    def __init__(self, stack: ExitStack, prefix: list[str]) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        pipe, both = subprocess.PIPE, subprocess.STDOUT
        command = subprocess.Popen(
            prefix + TORCH, cwd=folder, stdin=pipe, stdout=pipe, stderr=both, text=True
        )
        self.process = stack.enter_context(command)
        self.tell("1")

    def tell(self, request: str) -> None:
        print(request, file=self.process.stdin, flush=True)

    def wait_for(self, start: str) -> str:
        return next(line for line in self.process.stdout or [] if line.startswith(start)).removeprefix(start)

    def step(self, count: int) -> float:
        self.tell(str(count))
        return float(self.wait_for("time "))

    def fault(self) -> float:
        self.tell("fault")
        return float(self.wait_for("fault "))


def torch(options: argparse.Namespace) -> None:
    dumps = ["env", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1", "CUDA_COREDUMP_FILE=dump"]
    dumps += ["CUDA_COREDUMP_GENERATION_FLAGS=" + ",".join(f"skip_{part}" for part in NOT_DUMPED)]
    prefixes = [[], CUWHY, CUWHY, [], dumps] + ([] if options.no_peer else [["compute-sanitizer"]])
    with ExitStack() as stack:
        trainers = [Trainer(stack, prefix) for prefix in prefixes]
        for trainer in trainers:
            trainer.wait_for("time ")
        rounds = [[trainer.step(10) for trainer in trainers[:4]] for _ in range(3 * options.rounds)]
        best = [min(column) for column in zip(*rounds, strict=True)]
        peer = float("nan") if options.no_peer else min(trainers[5].step(1) for _ in range(3))
        show("PyTorch step, ms", min(best[0], best[3]), min(best[1], best[2]), peer)
        launched = trainers[1].fault()
        trainers[1].wait_for("cuwhy: kernel")
        print(f"report, {'PyTorch':16} {time.monotonic() - launched:.2f} s after the launch")
        trainers[1].process.communicate()
        launched = trainers[4].fault()
        trainers[4].process.communicate()
        print(f"{'  dump and abort alone':24} {time.monotonic() - launched:.2f} s")


def programs(options: argparse.Namespace) -> None:
    if options.programs:
        rows = [line.split("\t") for line in options.programs.read_text().splitlines()]
        ratios = [
            compare(command.split()[0], options, command.split(), pattern, options.programs.parent)
            for command, pattern in rows
        ]
        ours, peer = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        print(f"{'geometric mean':43} cuwhy {ours:.3f}x   compute-sanitizer {peer:.1f}x")


def start(options: argparse.Namespace) -> None:
    def wall(prefix: list[str]) -> float:
        began = time.monotonic()
        figure([*prefix, EMPTY, "1", "1"], TIME)
        return time.monotonic() - began

    native, ours = alternate(wall, options.rounds)
    print(f"{'start and exit, s':24} native {native:<11.3f} cuwhy {ours - native:+.3f} s")


def report(options: argparse.Namespace) -> None:
    """From the launch of the faulting kernel to the report's first line."""
    command, pipe, both = [*CUWHY, EMPTY, "1", "1", "fault"], subprocess.PIPE, subprocess.STDOUT
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=both, text=True) as run,
    ):
        lines = [(line, time.monotonic()) for line in run.stdout or []]
    launched = next(float(line.split()[1]) for line, _ in lines if line.startswith("fault "))
    reported = next(when for line, when in lines if line.startswith("cuwhy: kernel"))
    print(f"report, {'small program':16} {reported - launched:.2f} s after the launch")


def memory(options: argparse.Namespace) -> None:
    """Peak resident memory: what the program gains, and that of cuwhy's own three processes."""
    native = figure([EMPTY, "100000", "1"], r"resident (\S+)")
    for count in (10**5, 10**7):
        with subprocess.Popen([*CUWHY, EMPTY, str(count), "1"], stdout=subprocess.PIPE, text=True) as run:
            time.sleep(0.2)
            helpers = [
                str(run.pid),
                *Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()[:-1],
            ]
            own = 0.0
            while run.poll() is None:
                sizes = [re.findall(r"VmHWM:\s*(\d+)", read_status(pid)) for pid in helpers]
                own = max(own, sum(float(size[0]) for size in sizes if size))
                time.sleep(0.02)
            resident = float(re.findall(r"resident (\S+)", run.communicate()[0])[0])
        gained = (resident - native) / 1024
        print(f"memory, {count:<16,} {gained:+.1f} MiB in the program, {own / 1024:.1f} MiB beside it")


def read_status(pid: str) -> str:
    try:
        return Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return ""


def main() -> None:
    parts = {part.__name__: part for part in (launch, torch, programs, start, report, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true", help="leave compute-sanitizer out")
    parser.add_argument(
        "--programs",
        type=Path,
        help="a line per program: its command, a tab, and a pattern for its own timer",
    )
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
