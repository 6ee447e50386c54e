#!/usr/bin/env python3
"""Run routes.c on each MPI, and print the accelerator's speed-up for each route, layout and size.

With --force every call is converted, which shows where the estimate should draw its line. Without it, a figure well
under 1 is a call that it wrongly converts."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

from run import HERE, build, launcher, rows_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libstridepack_mpi.so")
    parser.add_argument("mpi", nargs="+", type=Path, help="an MPI's install prefix")
    parser.add_argument("--force", action="store_true", help="convert every call")
    parser.add_argument("--only", help="one route, such as exchange")
    parser.add_argument("--loopback", action="store_true", help="by TCP, with no shared memory")
    args = parser.parse_args()

    variables = [f"LD_PRELOAD={args.library.resolve()}", f"STRIDEPACK_MPI={'force' if args.force else 'auto'}"]
    for prefix in args.mpi:
        with tempfile.TemporaryDirectory() as scratch:
            program = f"{scratch}/routes"
            build(prefix, [HERE / "routes.c"], program, [])
            command = [*launcher(prefix, args.loopback), "env", *variables, program]
            rows = rows_of([*command, *filter(None, [args.only])])
        table: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for route, layout, size, runs, theirs, ours in rows:
            table[route][f"{layout}, {int(size) // int(runs)}-byte runs"][int(size)] = float(theirs) / float(ours)
        for route, layouts in table.items():
            print_route(f"{prefix.name}: {route}", layouts)


def print_route(title: str, layouts: dict[str, dict[int, float]]) -> None:
    sizes = sorted({size for ratios in layouts.values() for size in ratios})
    print(f"{title:32}" + "".join(f"{size:10}" for size in sizes))
    for layout, ratios in layouts.items():
        print(f"  {layout:30}" + "".join(f"{ratios[size]:10.2f}" if size in ratios else " " * 10 for size in sizes))
    every = [ratio for ratios in layouts.values() for ratio in ratios.values()]
    print(f"  geomean {geometric_mean(every):.2f}, median {median(every):.2f}, worst {min(every):.2f}", flush=True)


if __name__ == "__main__":
    main()
