#!/usr/bin/env python3
"""Time ranges, copy, external32 and accumulate beside their baselines (above 1 is faster than the baseline)."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from run import HERE, build, rows_of

# Each operation's baseline, and its target for the geometric mean.
TARGETS = {
    "pack pieces": ("one call", 0.85),
    "unpack pieces": ("one call", 0.85),
    "pack cursor": ("one call", 0.85),
    "unpack cursor": ("one call", 0.85),
    "copy": ("pack, unpack", 1.3),
    "copy across": ("pack, unpack", 1.3),
    "pack ext32": ("plain", 0.7),
    "unpack ext32": ("plain", 0.7),
    "float64 sum": ("hand loop", 0.9),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpi", type=Path, help="an MPI's install prefix, used only to build the workloads' types")
    parser.add_argument("lib", type=Path, help="the folder with libstridepack.so")
    parser.add_argument("--only", help="one workload")
    args = parser.parse_args()

    lib, include = args.lib.resolve(), HERE.parent / "crates/stridepack-capi/include"
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{scratch}/operations"
        linking = [f"-I{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lstridepack"]
        build(args.mpi, [HERE / "operations.c", HERE / "workloads.c"], program, linking)
        rows = rows_of([program, *([args.only] if args.only else [])])
    ratios = {(name, operation): float(ratio) for name, operation, ratio in rows}

    def line(title: str, cells: list[str]) -> None:
        print(f"{title:14}" + "".join(f"{cell:>14}" for cell in cells))

    line("", list(TARGETS))
    line("against", [baseline for baseline, _ in TARGETS.values()])
    for name in dict.fromkeys(name for name, _ in ratios):
        line(name, [f"{ratios[name, each]:.2f}" if (name, each) in ratios else "-" for each in TARGETS])
    columns = [[ratio for (_, operation), ratio in ratios.items() if operation == each] for each in TARGETS]
    line("geomean", [f"{geometric_mean(column):.2f}" if column else "-" for column in columns])
    line("target", [f"{target:.2f}" for _, target in TARGETS.values()])


if __name__ == "__main__":
    main()
