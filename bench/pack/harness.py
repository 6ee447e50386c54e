"""Runs harness.c under each MPI: on the C library, or on the accelerator."""

from argparse import Namespace
from collections.abc import Iterator
from statistics import geometric_mean
from typing import NamedTuple

from ..common.results import Series, gathered
from ..common.tools import BENCH, Mpi, mpis, preloaded, release, rows_of, scratch
from . import sweeps

WORKLOADS = BENCH / "pack/workloads.c"


class Row(NamedTuple):
    """Bytes, and then nanoseconds."""

    size: float
    memcpy: float
    hand: float
    mpi: float
    ours: float
    touch: float


def measure(mpi: Mpi, mode: str, options: Namespace, before: list[str], after: list[str]) -> dict[str, Row]:
    workloads = WORKLOADS
    if options.sweep:
        workloads = scratch("sweep.c")
        workloads.write_text(sweeps.source(options.sweep))
    program = mpi.build([BENCH / "pack/harness.c", workloads], "-ldl")
    rows = rows_of([*before, program, mode, *after, "--only", options.only])
    return {f"{name} {way}" if mode == "pack" else name: Row(*map(float, times)) for name, way, *times in rows}


def pack(options: Namespace) -> list[Series]:
    library = ["--lib", str(release() / "libstridepack.so")]
    runs = {mpi.name: measure(mpi, "pack", options, [], library) for mpi in mpis()}

    def figures(name: str) -> Iterator[tuple[str, float]]:
        rows = [run[name] for run in runs.values()]
        yield "a hand loop", geometric_mean(row.hand / row.ours for row in rows)
        yield "the better MPI", min(row.mpi / row.ours for row in rows)
        yield from ((mpi, run[name].mpi / run[name].ours) for mpi, run in runs.items())
        yield "touching the lines", geometric_mean(row.touch / row.ours for row in rows)
        yield "memcpy", geometric_mean(row.memcpy / row.ours for row in rows)

    title, first = "Pack and unpack", next(iter(runs.values()))
    results = gathered((title, baseline, name, figure) for name in first for baseline, figure in figures(name))
    return [*results, Series(title, "GB/s", {name: row.size / row.ours for name, row in first.items()}, False)]


def accelerated(title: str, mode: str, options: Namespace) -> list[Series]:
    def series(mpi: Mpi) -> Series:
        launcher = mpi.launcher(loopback=options.loopback) if mode == "exchange" else []
        rows = measure(mpi, mode, options, [*launcher, *preloaded()], [])
        return Series(title, mpi.name, {name: row.mpi / row.ours for name, row in rows.items()})

    return [series(mpi) for mpi in mpis()]


def mpi_exchange(options: Namespace) -> list[Series]:
    return accelerated("Two ranks swap a layout", "exchange", options)


def mpi_pack(options: Namespace) -> list[Series]:
    return accelerated("`MPI_Pack` and `MPI_Unpack`", "pack", options)


def mpi_once(options: Namespace) -> list[Series]:
    return accelerated("A type is made for one pack", "once", options)
