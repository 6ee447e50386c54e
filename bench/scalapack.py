"""Times ScaLAPACK's routines alone and under `stridepack run --all-ranks`: scalapack.py STRIDEPACK MPI_PREFIX...

Two ranks and five alternating pairs of runs, whose outputs must be equal. Each side's time is its best run's.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PAIRS = 5
JOBS = [
    "tran 3000 2500 64 64 5",
    "tran 1000 1000 3 7 7",
    "tran 200 200 32 32 101",
    "tran 8 8 2 2 20001",
    "gemr2d 3000 2500 36 128 5",
    "gemr2d 1000 1000 1 64 7",
    "gemr2d 8 8 2 2 1001",
]
SOURCE = Path(__file__).parent / "programs/scalapack.c"
ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
ENV = os.environ | ROOT | {"OMPI_CC": "cc", "MPICH_CC": "cc", "OPENBLAS_NUM_THREADS": "1"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, env=ENV, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(stridepack: str, *prefixes: str) -> None:
    print(f"{'':44} {'alone, ms':>10} {'served':>10} {'x alone':>8}")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "scalapack"
        for mpi in map(Path, prefixes):
            output(
                mpi / "bin/mpicc", "-O2", SOURCE, f"-L{mpi}/lib", f"-Wl,-rpath,{mpi}/lib", "-lscalapack", "-o", program
            )
            for job in JOBS:
                ways = [[], [stridepack, "run", "--all-ranks"]] * PAIRS
                runs = [output(mpi / "bin/mpiexec", "-n", "2", *way, program, *job.split()).split() for way in ways]
                if len({words[-1] for words in runs}) > 1:
                    sys.exit(f"{job}: the outputs differ")
                alone, served = (min(float(words[-2]) for words in runs[side::2]) for side in (0, 1))
                print(f"{mpi.name:16} {job:27} {alone:10.4f} {served:10.4f} {alone / served:8.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
