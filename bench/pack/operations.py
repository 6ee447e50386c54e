"""Runs operations.c."""

from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, linking, mpis, rows_of
from .harness import WORKLOADS

BASELINES = {
    "Ranges of 8 KiB": "one call",
    "A cursor, in steps of 8 KiB": "one call",
    "Copy": "a pack and an unpack",
    "external32": "a plain call",
    "Sum of doubles": "a hand loop",
}


def run(options: Namespace) -> list[Series]:
    # The MPI only builds the workloads' types.
    program = mpis()[-1].build([BENCH / "pack/operations.c", WORKLOADS], *linking())
    rows = rows_of([program, options.only])
    return gathered(
        (title, BASELINES[title], f"{name} {way}".strip(), float(ratio)) for name, title, way, ratio in rows
    )
