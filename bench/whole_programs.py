#!/usr/bin/env python3
"""Time unmodified programs on two ranks: alone, under `stridepack run`, and with `--all-ranks`. Outputs must agree.

It also sets the "Time saved" of a profile beside the saving that those timings show.

`scripts/bench programs` installs what they need and calls this."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from run import ENV, HERE, build, launcher

ROUNDS = 3
PROGRAMS = [
    "stencil.c 32 20000",
    "stencil.c 128 300",
    "calls.c pingpong 32 2000",
    "calls.c pingpong 128 300",
    "calls.c nonblocking 128 50",
    "calls.c persistent 128 50",
    "calls.c small 16 500",
    "calls.c small 512 200",
    "calls.c put 64 5000",
    "calls.c get 64 5000",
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


class Run(NamedTuple):
    step_milliseconds: float
    whole_seconds: float
    digest: str


def run(command: list[str]) -> Run:
    start = time.perf_counter()
    output = subprocess.check_output(command, cwd=HERE / "programs", env=ENV, text=True)
    whole_seconds = time.perf_counter() - start
    if output.startswith("checksum"):
        # The stencil prints the time of all its steps, whose number is its last argument.
        _, digest, seconds = output.split()[:3]
        return Run(1e3 * float(seconds) / int(command[-1]), whole_seconds, digest)
    milliseconds, digest = output.partition("RESULT")[2].split()[:2]
    return Run(float(milliseconds), whole_seconds, digest)


def command_of(program: str, prefix: Path, scratch: str) -> list[str]:
    source, *arguments = program.split()
    if source.endswith(".py"):
        return [f"{prefix}/bin/python", "-B", source, *arguments]
    folder = HERE.parent / "examples/mpi" if source == "stencil.c" else HERE / "programs"
    build(prefix, [folder / source], f"{scratch}/program", [])
    return [f"{scratch}/program", *arguments]


def steps_of(program: str) -> int:
    source, *arguments = program.split()
    return int(arguments[-1 if source.endswith(".c") else 1])


def saved_by_profile(prefix: Path, way: list[str], command: list[str]) -> float:
    """The milliseconds that a profile says were saved."""
    with tempfile.TemporaryDirectory() as folder:
        run([*launcher(prefix), *way, "--profile", folder, *command])
        return 1e3 * float(json.loads(subprocess.check_output([way[0], "report", folder, "--json"]))["seconds_saved"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stridepack", type=Path, help="the command")
    parser.add_argument("mpi", nargs="+", type=Path, help="a prefix with an MPI and the programs' packages")
    parser.add_argument("--only", default="", help="the programs whose command line holds this")
    args = parser.parse_args()

    accelerated = [str(args.stridepack.resolve()), "run"]
    wrappers = [[], accelerated, [*accelerated, "--all-ranks"]]
    ways = f"{'alone':>10}{'run':>10}{'all ranks':>10}"
    print(f"{'':40}{'one step, ms':>30}{'x alone':>20}{'the whole run, s':>30}{'saved, ms: timed, profile':>40}")
    print(f"{'medians':40}{ways}{ways[10:]}{ways}{'run':>20}{'all ranks':>20}")
    for program in (program for program in PROGRAMS if args.only in program):
        for prefix in args.mpi:
            with tempfile.TemporaryDirectory() as scratch:
                command = command_of(program, prefix, scratch)
                rounds = [[run([*launcher(prefix), *way, *command]) for way in wrappers] for _ in range(ROUNDS)]
                claims = [saved_by_profile(prefix, way, command) for way in wrappers[1:]]
            if len({each.digest for runs in rounds for each in runs}) != 1:
                raise SystemExit(f"{program}: the outputs differ under {prefix.name}")
            steps = [median(each.step_milliseconds for each in runs) for runs in zip(*rounds, strict=True)]
            wholes = [median(each.whole_seconds for each in runs) for runs in zip(*rounds, strict=True)]
            figures = [*steps, steps[0] / steps[1], steps[0] / steps[2], *wholes]
            for step, claim in zip(steps[1:], claims, strict=True):
                figures += [(steps[0] - step) * steps_of(program), claim]
            print(f"{program:28}{prefix.name:12}" + "".join(f"{figure:10.3g}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
