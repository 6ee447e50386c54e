"""Hunts for random types that either MPI moves faster than stridepack does. `--only` names one type by its number."""

from argparse import Namespace
from pathlib import Path
from statistics import median

from ..common.results import Series, gathered
from ..common.tools import BENCH, linking, mpis, rows_of

TYPES = 400
COLUMNS = [(f"Random types, {caches}", way) for caches in ("in cache", "cold") for way in ("pack", "unpack")]
CLIFF = 1 / 1.2
RETRIES = 2


def ratios(row: list[str]) -> list[float]:
    return [float(cell) for cell in row[3:7]]


def hunt(program: Path, numbers: list[str]) -> dict[str, list[float]]:
    """A type that loses is timed again, and has its medians, so that noise alone makes no cliff."""
    rows = rows_of([program, *numbers])
    if len(numbers) == 1:
        print(*(f"{row[7]} x {row[8]}" for row in rows))
    losers = [row[0] for row in rows if min(ratios(row)) < CLIFF]
    rows += rows_of([program, *losers * RETRIES])
    samples = {f"{row[1]} {row[0]}": [ratios(each) for each in rows if each[0] == row[0]] for row in rows}
    return {name: [median(column) for column in zip(*own, strict=True)] for name, own in samples.items()}


def run(options: Namespace) -> list[Series]:
    numbers = [options.only] if options.only else [str(options.seed * TYPES + number) for number in range(TYPES)]
    runs = [hunt(mpi.build([BENCH / "pack/cliffs.c"], *linking()), numbers) for mpi in mpis()]
    return gathered(
        (title, "the better MPI", f"{name} {way}", min(run[name][column] for run in runs))
        for name in runs[0]
        for column, (title, way) in enumerate(COLUMNS)
    )
