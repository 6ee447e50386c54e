"""Runs costs.c under each MPI, with and without `--all-ranks`."""

from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, mpis, preloaded, rows_of


def run(_: Namespace) -> list[Series]:
    speedups, others = [], []
    for mpi in mpis():
        program = mpi.build([BENCH / "mpi/costs.c"], "-ldl")
        for all_ranks, way in enumerate(["", ", `--all-ranks`"]):
            launch = [*mpi.launcher(), *preloaded(), f"STRIDEPACK_ALL_RANKS={all_ranks}"]
            for kind, name, alone, ours in rows_of([*launch, program]):
                if kind == "collective":
                    speedups.append((f"Collectives{way}", mpi.name, name, float(alone) / float(ours)))
                else:
                    others.append(("Nanoseconds added to a call", mpi.name + way, name, float(ours) - float(alone)))
            for cycles, peak in rows_of([*launch, "STRIDEPACK_MPI=force", program, "cycles"]):
                others.append(("Peak KiB", mpi.name + way, f"after {cycles} types", float(peak)))
    return [*gathered(speedups), *gathered(others, is_speedup=False)]
