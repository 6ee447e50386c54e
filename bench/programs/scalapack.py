"""Times ScaLAPACK's routines alone and under `stridepack run --all-ranks`. Their outputs must agree."""

from argparse import Namespace

from ..common.results import Series
from ..common.tools import BENCH, Mpi, mpis, release
from .whole import in_turns

JOBS = [
    "tran 3000 2500 64 64 5",
    "tran 1000 1000 3 7 7",
    "tran 200 200 32 32 101",
    "tran 8 8 2 2 20001",
    "gemr2d 3000 2500 36 128 5",
    "gemr2d 1000 1000 1 64 7",
    "gemr2d 8 8 2 2 1001",
]


def measure(mpi: Mpi, jobs: list[str]) -> Series:
    program, rows = mpi.build([BENCH / "programs/scalapack.c"], "-lscalapack"), {}
    for job in map(str.split, jobs):
        alone, served = in_turns(mpi, [[], [release() / "stridepack", "run", "--all-ranks"]], [program, *job])
        rows["`pd{}`, {} × {}, blocks {} to {}".format(*job)] = alone.step_milliseconds / served.step_milliseconds
    return Series("ScaLAPACK", mpi.name, rows)


def run(options: Namespace) -> list[Series]:
    return [measure(mpi, [job for job in JOBS if options.only in job]) for mpi in mpis("scalapack-")]
