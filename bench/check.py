"""The cost of `cuwhy check`, beside the native run and compute-sanitizer. Needs what run.py needs."""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import run

run.CUWHY[1] = "check"


def torch(options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        prefixes = [[], run.CUWHY] + ([] if options.no_peer else [run.PEER])
        trainers = [run.Trainer(stack, prefix) for prefix in prefixes]
        for trainer in trainers:
            trainer.wait_for("time ")
        rounds = [[trainer.step(10) for trainer in trainers[:2]] for _ in range(3 * options.rounds)]
        native, ours = (min(column) for column in zip(*rounds, strict=True))
        peer = float("nan") if options.no_peer else min(trainers[2].step(1) for _ in range(3))
        run.show("PyTorch step, ms", native, ours, peer)


def start(options: argparse.Namespace) -> None:
    """The first run compiles, and the second finds the result in the caches."""
    with tempfile.TemporaryDirectory() as folder:
        caches = ["env", f"XDG_CACHE_HOME={folder}", f"CUDA_CACHE_PATH={os.path.join(folder, 'driver')}"]
        for name, prefix in [("native", []), ("cold", caches + run.CUWHY), ("warm", caches + run.CUWHY)]:
            began = time.monotonic()
            run.figure([*prefix, run.EMPTY, "1", "1"], run.TIME)
            print(f"{'start and exit, s':24} {name:6} {time.monotonic() - began:.3f}")


def main() -> None:
    parts = {part.__name__: part for part in (run.launch, torch, run.programs, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave compute-sanitizer out")
    parser.add_argument("--programs", type=Path, help="as for run.py")
    parser.add_argument("--init", action="store_true", help="measure `check --init` beside initcheck")
    options = parser.parse_args()
    if options.init:
        run.CUWHY.insert(2, "--init")
        run.PEER += ["--tool", "initcheck"]
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
