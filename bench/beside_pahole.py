"""Times `stridepack layout` beside pahole on a binary, and compares the sizes that the two report.

Usage: beside_pahole.py BINARY [TYPE...]
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

COMMAND = str(Path(__file__).resolve().parents[1] / "target/release/stridepack")
ROUNDS = 3


def cost(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def race(job: str, ours: list[str], theirs: list[str]) -> None:
    rounds = [(cost([COMMAND, "layout", *ours]), cost(["pahole", *theirs])) for _ in range(ROUNDS)]
    for name, costs in zip(["stridepack", "pahole"], zip(*rounds, strict=True), strict=True):
        seconds, memory = map(statistics.median, zip(*costs, strict=True))
        print(f"{job:24} {name:10} {seconds:6.2f} s {memory:7.0f} MiB")


def compare(binary: str) -> None:
    ours: dict[str, set[int]] = defaultdict(set)
    for row in json.loads(subprocess.check_output([COMMAND, "layout", "list", "--json", binary])):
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


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    binary, *names = sys.argv[1:]
    race("list", ["list", binary], [binary])
    for name in names:
        race(name, ["show", binary, name], ["-C", name, binary])
    compare(binary)


if __name__ == "__main__":
    main()
