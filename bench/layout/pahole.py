"""Times `stridepack layout` beside pahole on a binary, and compares the sizes that the two report."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ..common.results import Series, gathered
from ..common.timing import race
from ..common.tools import Command, release

ROUNDS = 3


def note_peak(command: Command, peaks: list[float]) -> None:
    """Runs it, and adds its peak MiB."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    peaks.append(usage.ru_maxrss / 1024)


def costs(job: str, ours: list[str], theirs: list[str]) -> Iterator[tuple[str, str, str, float]]:
    commands: dict[str, Command] = {
        "stridepack": [release() / "stridepack", "layout", *ours],
        "pahole": ["pahole", *theirs],
    }
    peaks: dict[str, list[float]] = {name: [] for name in commands}
    times = race([partial(note_peak, command, peaks[name]) for name, command in commands.items()], ROUNDS)
    for name, own in zip(commands, times, strict=True):
        yield "Seconds", name, job, own.median
        yield "MiB", name, job, max(peaks[name])


def compare(binary: str) -> None:
    ours: dict[str, set[int]] = defaultdict(set)
    for row in json.loads(subprocess.check_output([release() / "stridepack", "layout", "list", "--json", binary])):
        ours[row["name"]].add(row["size"])
    # pahole gives names without their scopes.
    for name, sizes in list(ours.items()):
        for start in [index + 2 for index in range(len(name)) if name.startswith("::", index)]:
            ours[name[start:]] |= sizes
    lines = subprocess.run(["pahole", "--sizes", binary], capture_output=True, text=True, check=True).stdout
    rows = {(name, int(size)) for name, size, _ in (line.split("\t") for line in lines.splitlines())}
    different = sorted((name, size) for name, size in rows if size not in ours[name])
    print(f"{len(rows) - len(different)} of pahole's {len(rows)} types have the same size here")
    for name, size in different:
        print(f"  {name}: {size} against {sorted(ours[name])}")


def run(options: Namespace) -> list[Series]:
    if not options.arguments:
        sys.exit("usage: scripts/bench pahole BINARY [TYPE...]")
    binary, *names = options.arguments
    compare(binary)
    figures = list(costs("every type", ["list", binary], [binary]))
    for name in names:
        figures += costs(name, ["show", binary, name], ["-C", name, binary])
    return gathered(figures, is_speedup=False)
