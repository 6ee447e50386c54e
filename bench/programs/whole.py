"""Times unmodified programs: alone, under `stridepack run`, and with `--all-ranks`. Their outputs must agree.

With `--only` it also has the programs that are not published, and sets a profile's saving beside the timed one.
"""

import json
import tempfile
import time
from argparse import Namespace
from statistics import median
from typing import NamedTuple

from ..common.results import Series, gathered
from ..common.tools import BENCH, ROOT, Command, Mpi, mpis, output, release

ROUNDS = 3
PUBLISHED = {
    "columns.py 1024 15 fresh": "mpi4py gathers columns",
    "resplit.py 2048 15 1 none": "Heat gathers columns",
    "checkpoint.py field 11": "HDF5 writes one field",
    "checkpoint.py ghost 5": "HDF5 writes long runs",
    "fft.py 64 60": "mpi4py-fft",
    "calls.c nonblocking 128 50": "An `MPI_Ialltoallw`",
    "stencil.c 32 20000": "A stencil",
}
OTHERS = [
    "stencil.c 128 300",
    "calls.c pingpong 32 2000",
    "calls.c pingpong 128 300",
    "calls.c persistent 128 50",
    "calls.c small 16 500",
    "calls.c small 512 200",
    "calls.c put 64 5000",
    "calls.c get 64 5000",
    "columns.py 4096 3 kept",
    "resplit.py 2048 15 0 none",
    "resplit.py 2048 15 0 1",
    "resplit.py 2048 15 1 0",
]


class Run(NamedTuple):
    step_milliseconds: float
    whole_seconds: float
    digest: str


def run_once(command: Command) -> Run:
    start = time.perf_counter()
    printed = output(command)
    whole_seconds = time.perf_counter() - start
    if printed.startswith("checksum"):
        # The stencil prints the time of all its steps, whose number is its last argument.
        _, digest, seconds = printed.split()[:3]
        return Run(1e3 * float(seconds) / int(str(command[-1])), whole_seconds, digest)
    milliseconds, digest = printed.partition("RESULT")[2].split()[:2]
    return Run(float(milliseconds), whole_seconds, digest)


def in_turns(mpi: Mpi, ways: list[Command], command: Command) -> list[Run]:
    """The medians of each way to start it."""
    rounds = [[run_once([*mpi.launcher(), *way, *command]) for way in ways] for _ in range(ROUNDS)]
    if len({each.digest for runs in rounds for each in runs}) != 1:
        raise SystemExit(f"{' '.join(map(str, command))}: the outputs differ under {mpi.name}")
    return [
        Run(median(it.step_milliseconds for it in runs), median(it.whole_seconds for it in runs), runs[0].digest)
        for runs in zip(*rounds, strict=True)
    ]


def command_of(program: str, mpi: Mpi) -> Command:
    source, *arguments = program.split()
    if source.endswith(".py"):
        return [mpi.prefix / "bin/python", "-B", "-m", f"bench.programs.{source.removesuffix('.py')}", *arguments]
    return [mpi.build([(ROOT / "examples/mpi" if source == "stencil.c" else BENCH / "programs") / source]), *arguments]


def steps_of(program: str) -> int:
    source, *arguments = program.split()
    return int(arguments[-1 if source.endswith(".c") else 1])


def saved_by_profile(mpi: Mpi, way: Command, command: Command) -> float:
    """In milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        run_once([*mpi.launcher(), *way, "--profile", folder, *command])
        return 1e3 * float(json.loads(output([way[0], "report", folder, "--json"]))["seconds_saved"])


def run(options: Namespace) -> list[Series]:
    accelerated: Command = [release() / "stridepack", "run"]
    ways: dict[str, Command] = {"`run`": accelerated, "`--all-ranks`": [*accelerated, "--all-ranks"]}
    speedups, savings = [], []
    for program in [it for it in [*PUBLISHED, *OTHERS] if options.only in it] if options.only else PUBLISHED:
        for mpi in mpis("apps-"):
            name, command = PUBLISHED.get(program, program), command_of(program, mpi)
            alone, *runs = in_turns(mpi, [[], *ways.values()], command)
            for way, ours in zip(ways, runs, strict=True):
                speedups.append((f"A step, {way}", mpi.name, name, alone.step_milliseconds / ours.step_milliseconds))
                speedups.append((f"The whole run, {way}", mpi.name, name, alone.whole_seconds / ours.whole_seconds))
                if options.only:
                    title, saved = f"Milliseconds saved, {way}", alone.step_milliseconds - ours.step_milliseconds
                    savings.append((title, f"{mpi.name}, timed", name, saved * steps_of(program)))
                    savings.append((title, f"{mpi.name}, profile", name, saved_by_profile(mpi, ways[way], command)))
    return [*gathered(speedups), *gathered(savings, is_speedup=False)]
