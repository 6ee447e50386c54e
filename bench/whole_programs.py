#!/usr/bin/env python3
"""Time unmodified programs on two ranks, alone and under `stridepack run`, and check that their outputs agree.

`scripts/bench programs` installs what they need and calls this."""

import argparse
import subprocess
from pathlib import Path
from statistics import median

from run import ENV, HERE, launcher

PAIRS = 5
PROGRAMS = [
    "columns.py 1024 15 fresh",
    "columns.py 4096 3 kept",
    "checkpoint.py field 11",
    "checkpoint.py ghost 5",
    "fft.py 64 60",
    "resplit.py 2048 15 1 none",
    "resplit.py 2048 15 0 none",
    "resplit.py 2048 15 0 1",
    "resplit.py 2048 15 1 0",
]


def step(prefix: Path, wrapper: list[str], program: str) -> tuple[float, str]:
    """The median step in milliseconds, and a hash of the output."""
    command = [*launcher(prefix), *wrapper, f"{prefix}/bin/python", "-B", *program.split()]
    done = subprocess.run(command, cwd=HERE / "programs", env=ENV, check=True, stdout=subprocess.PIPE, text=True)
    milliseconds, digest = done.stdout.partition("RESULT")[2].split()[:2]
    return float(milliseconds), digest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stridepack", type=Path, help="the command")
    parser.add_argument("mpi", nargs="+", type=Path, help="a prefix with an MPI and the programs' packages")
    parser.add_argument("--only", default="", help="the programs whose command line holds this")
    args = parser.parse_args()

    wrapper = [str(args.stridepack.resolve()), "run"]
    print(f"{'':28}{'':12}{'alone, ms':>11}{'with, ms':>11}{'x, best':>9}{'x, median':>11}")
    for program in (program for program in PROGRAMS if args.only in program):
        for prefix in args.mpi:
            pairs = [(step(prefix, [], program), step(prefix, wrapper, program)) for _ in range(PAIRS)]
            if len({digest for pair in pairs for _, digest in pair}) != 1:
                raise SystemExit(f"{program}: the outputs differ under {prefix.name}")
            alone, accelerated = ([time for time, _ in side] for side in zip(*pairs, strict=True))
            times = f"{min(alone):11.2f}{min(accelerated):11.2f}"
            ratios = f"{min(alone) / min(accelerated):9.2f}{median(alone) / median(accelerated):11.2f}"
            print(f"{program:28}{prefix.name:12}{times}{ratios}", flush=True)


if __name__ == "__main__":
    main()
