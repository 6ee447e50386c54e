#!/usr/bin/env python3
"""Run accelerator.c on each MPI: bench/accelerator.py LIBRARY PREFIX..."""

import subprocess
import sys
import tempfile
from pathlib import Path

from run import ENV, HERE, build, launcher


def main() -> None:
    library, *prefixes = (Path(argument).resolve() for argument in sys.argv[1:])
    for prefix in prefixes:
        with tempfile.TemporaryDirectory() as scratch:
            program = f"{scratch}/accelerator"
            build(prefix, [HERE / "accelerator.c"], program, ["-ldl"])
            launch = [*launcher(prefix), "env", f"LD_PRELOAD={library}"]
            for all_ranks in ("STRIDEPACK_ALL_RANKS=0", "STRIDEPACK_ALL_RANKS=1"):
                print(prefix.name, all_ranks, flush=True)
                subprocess.run([*launch, all_ranks, program], env=ENV, check=True)
                subprocess.run([*launch, all_ranks, "STRIDEPACK_MPI=force", program, "cycles"], env=ENV, check=True)


if __name__ == "__main__":
    main()
