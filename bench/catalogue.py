"""Every benchmark, by its name on the command line."""

import importlib
import json
from argparse import Namespace
from dataclasses import dataclass

from .common.results import Series
from .common.tools import has_package, output, python_with_package


@dataclass
class Benchmark:
    #: A function in a module of this package, from the options to the results.
    function: str
    summary: str
    is_published: bool = True
    #: It imports stridepack's Python package.
    needs_package: bool = False

    def run(self, name: str, options: Namespace) -> list[Series]:
        if self.needs_package and not has_package():
            script = "from bench.catalogue import serve; serve()"
            printed = output([python_with_package(), "-B", "-c", script], json.dumps([name, vars(options)]))
            return [Series(**fields) for fields in json.loads(printed)]
        module, _, function = self.function.rpartition(".")
        results: list[Series] = getattr(importlib.import_module(f"bench.{module}"), function)(options)
        return results


BENCHMARKS = {
    "pack": Benchmark("pack.harness.pack", "24 layouts, beside memcpy, hand loops and the MPIs"),
    "operations": Benchmark("pack.operations.run", "ranges, cursors, copies, external32 and sums, on those layouts"),
    "cliffs": Benchmark("pack.cliffs.run", "random types, hot and cold, beside the MPIs"),
    "hptt": Benchmark("hptt.run.run", "57 permutations of 200 MB, beside HPTT and oneDNN"),
    "permutations": Benchmark("arrays.permutations.run", "odd permutations, beside NumPy", needs_package=True),
    "exchange": Benchmark("exchange.run.exchanges", "planned halos and transposes, beside hand code and datatypes"),
    "solver": Benchmark("exchange.run.solver", "a spectral solver's step, with planned transposes"),
    "programs": Benchmark("programs.whole.run", "unmodified MPI programs, alone and accelerated"),
    "mpi-exchange": Benchmark("pack.harness.mpi_exchange", "the accelerator, on an exchange of the 24 layouts"),
    "mpi-pack": Benchmark("pack.harness.mpi_pack", "the accelerator, on MPI_Pack and MPI_Unpack"),
    "mpi-once": Benchmark("pack.harness.mpi_once", "the accelerator, on types that are used once"),
    "mpi-costs": Benchmark("mpi.costs.run", "what the accelerator adds to a call, its collectives, and its memory"),
    "scalapack": Benchmark("programs.scalapack.run", "ScaLAPACK's transposes and redistributions, alone and served"),
    "interfaces": Benchmark("interfaces.sweep.run", "random jobs through every interface", needs_package=True),
    "languages": Benchmark("interfaces.languages.run", "Fortran and C++, beside each language's own copies"),
    "numpy": Benchmark("arrays.workloads.run", "the 24 layouts from Python, beside NumPy", needs_package=True),
    "arrays": Benchmark("arrays.functions.run", "array functions, beside NumPy, PyTorch, OpenCV", needs_package=True),
    "gpu-counts": Benchmark("gpu.counts.run", "the sectors, banks and registers of the GPU's kernels, with no GPU"),
    "gpu-calls": Benchmark("gpu.calls.run", "GPU calls from Python, on a driver that does nothing", needs_package=True),
    "mpi-routes": Benchmark("mpi.routes.run", "each route of the accelerator's cost model", is_published=False),
    "handles": Benchmark("pack.handles.run", "converting handles, beside a chain of comparisons", is_published=False),
    "pahole": Benchmark("layout.pahole.run", "reading DWARF, beside pahole; give BINARY [TYPE...]", is_published=False),
}


def serve() -> None:
    """Runs a benchmark for an interpreter that lacks the package."""
    name, options = json.loads(input())
    print(json.dumps([vars(series) for series in BENCHMARKS[name].run(name, Namespace(**options))]))
