"""Runs one benchmark, and prints its rows. Above 1 is faster.

With no name it runs all that are published, and rewrites the tables and the chart of the README and the manual.
It needs micromamba, CMake, and compilers for C, C++ and Fortran.
"""

import argparse

from .catalogue import BENCHMARKS
from .common.results import show
from .pack.sweeps import FAMILIES
from .report.publish import publish

EPILOGUE = """
MPIS names other MPIs of scripts/install-peers, as in MPIS="impi mvapich". RANKS is 2 unless it is set.
`cargo bench` has those for Rust alone: making a type, derived structs, threads, and planning for many ranks."""


def main() -> None:
    names = "\n".join(f"  {name:14}{benchmark.summary}" for name, benchmark in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog=f"benchmarks:\n{names}\n{EPILOGUE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, metavar="NAME")
    parser.add_argument("arguments", nargs="*", help="for pahole")
    parser.add_argument("--only", default="", help="a part of the names of the rows to run")
    parser.add_argument("--seed", type=int, default=1, help="for cliffs, permutations and interfaces")
    parser.add_argument("--sweep", choices=FAMILIES, help="a family of layouts, in place of the 24")
    parser.add_argument("--loopback", action="store_true", help="ranks talk by TCP, with no shared memory")
    parser.add_argument("--force", action="store_true", help="for mpi-routes: the accelerator converts every call")
    parser.add_argument("--resume", action="store_true", help="with no name: keep the results for this code and CPU")
    options = parser.parse_args()
    if options.name:
        show(BENCHMARKS[options.name].run(options.name, options))
    elif options.only or options.sweep or options.loopback:
        parser.error("the published figures cover every row as it is; name a benchmark to use that option")
    else:
        publish(options)


main()
