"""Runs routes.c: the accelerator's speed-up for each route, layout and size.

With --force every call is converted, which shows where the cost model should draw its line. Without it, a figure well
under 1 is a call that it wrongly converts. --only names one route, such as exchange.
"""

from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, Command, mpis, preloaded, rows_of


def run(options: Namespace) -> list[Series]:
    figures = []
    for mpi in mpis():
        launch = [*mpi.launcher(loopback=options.loopback), *preloaded()]
        command: Command = [
            *launch,
            f"STRIDEPACK_MPI={'force' if options.force else 'auto'}",
            mpi.build([BENCH / "mpi/routes.c"]),
        ]
        for route, layout, size, runs, theirs, ours in rows_of([*command, *filter(None, [options.only])]):
            row = f"{layout}, {int(size) // int(runs)}-byte runs"
            figures.append((f"{mpi.name}: {route}", f"alone, {size} B", row, float(theirs) / float(ours)))
    return gathered(figures)
