#!/usr/bin/env python3
"""Hunt for random types that either MPI moves faster than stridepack does (above 1, stridepack is faster)."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from run import HERE, build, rows_of

COLUMNS = ["pack", "unpack", "cold pack", "cold unpack"]
CLIFF = 1 / 1.2
RETRIES = 2


def ratios(row: list[str]) -> list[float]:
    return [float(cell) for cell in row[3:7]]


def hunt(program: str, seeds: list[str]) -> dict[str, list[str]]:
    """Each seed's row. One that loses is timed again, and has its medians, so that noise alone makes no cliff."""
    rows = {row[0]: row for row in rows_of([program, *seeds])}
    losers = [seed for seed, row in rows.items() if min(ratios(row)) < CLIFF]
    again = rows_of([program, *losers * RETRIES]) if losers else []
    for seed in losers:
        samples = [ratios(row) for row in [rows[seed], *again] if row[0] == seed]
        rows[seed][3:7] = [str(median(column)) for column in zip(*samples, strict=True)]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lib", type=Path, help="the folder with libstridepack.so")
    parser.add_argument("mpi", nargs="+", type=Path, help="an MPI's install prefix")
    parser.add_argument("--seeds", nargs="+", default=[str(seed) for seed in range(2000)])
    args = parser.parse_args()

    lib, include, runs = args.lib.resolve(), HERE.parent / "crates/stridepack-capi/include", []
    with tempfile.TemporaryDirectory() as scratch:
        for mpi in args.mpi:
            linking = [f"-I{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lstridepack", "-lm"]
            build(mpi, [HERE / "cliffs.c"], f"{scratch}/cliffs", linking)
            runs.append(hunt(f"{scratch}/cliffs", args.seeds))
    worst = {seed: [min(each) for each in zip(*(ratios(run[seed]) for run in runs), strict=True)] for seed in runs[0]}
    for seed in sorted((seed for seed in worst if min(worst[seed]) < CLIFF), key=lambda seed: min(worst[seed])):
        _, family, size, *_, count, notation = runs[0][seed]
        cells = " ".join(f"{ratio:5.2f}" for ratio in worst[seed])
        print(f"seed {seed:>5} {family:12} {size:>10} bytes {cells}  {count} x {notation}")
    print(f"{'x the better MPI':16}{'types':>7}{'cliffs':>7}" + "".join(f"{name:>13}" for name in COLUMNS))
    for family in [*dict.fromkeys(row[1] for row in runs[0].values()), "all"]:
        own = [worst[seed] for seed, row in runs[0].items() if family in (row[1], "all")]
        means = "".join(f"{geometric_mean(column):13.2f}" for column in zip(*own, strict=True))
        print(f"{family:16}{len(own):7}{sum(min(each) < CLIFF for each in own):7}{means}")
    medians = "".join(f"{median(column):13.2f}" for column in zip(*worst.values(), strict=True))
    print(f"{'median of all':30}{medians}")


if __name__ == "__main__":
    main()
