"""Runs exchange.c and poisson.c under each MPI."""

from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, Command, linking, mpis, rows_of

SIDES = ["64", "128", "192", "256"]


def exchanges(options: Namespace) -> list[Series]:
    figures = []
    for mpi in mpis():
        program = mpi.build([BENCH / "exchange/exchange.c"], *linking())
        command: Command = [
            *mpi.launcher(loopback=options.loopback),
            program,
            BENCH / "exchange/jobs.tsv",
            options.only,
        ]
        for name, title, *times in rows_of(command):
            hand, datatypes, planned, shared = map(float, times)
            for way, ours in [(title, planned), (f"{title}, shared arrays", shared)]:
                figures.append((way, mpi.name, name, min(hand, datatypes) / ours))
    return gathered(figures)


def solver(options: Namespace) -> list[Series]:
    figures = []
    for mpi in mpis("apps-"):
        program = mpi.build([BENCH / "exchange/poisson.c"], *linking(), "-lfftw3")
        sides = [side for side in SIDES if options.only in side]
        for side, hand, planned, shared in rows_of([*mpi.launcher(loopback=options.loopback), program, *sides]):
            for title, ours in [("A solver's step", planned), ("A solver's step, shared arrays", shared)]:
                figures.append((title, mpi.name, f"{side}³", float(hand) / float(ours)))
    return gathered(figures)
