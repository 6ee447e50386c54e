"""The GPU benchmark's table, or a sweep of the kernels' shapes."""

import argparse
import importlib
import importlib.util
import json
import os
import subprocess
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

from ..common.timing import race

PEERS = ["copy", "hand", "memcpy3d", "torch"]
TILE_SHAPES = [f"words={words},aspect={aspect}" for words in (4, 8, 16, 32) for aspect in (-1, 0, 1)]
DEPTHS = [f"depth={depth}" for depth in (1, 2, 4, 8, 16)]

Row = dict[str, Any]


def measure(program: str, names: list[str], failed: list[str], shape: str | None = None) -> Iterator[Row]:
    """A row that fails ends its process, since CUDA's errors are sticky. The others go on in a new one."""
    names, environment = list(names), os.environ | ({"STRIDEPACK_GPU_SHAPE": shape} if shape else {})
    while names:
        with subprocess.Popen([program, *names], stdout=subprocess.PIPE, text=True, env=environment) as process:
            for line in process.stdout or []:
                row = json.loads(line)
                names.remove(row["name"])
                yield row
        if names:
            failed.append(names.pop(0))
            print(f"FAILED: {failed[-1]} {shape or ''}", flush=True)


def by_torch(torch: Any, view: list[Any]) -> float:
    """The median seconds for `.contiguous()`."""
    size, lengths, strides, start = view
    span = start + 1 + sum((length - 1) * stride for length, stride in zip(lengths, strides, strict=True))
    dtype = {1: torch.uint8, 2: torch.int16, 4: torch.float32, 8: torch.float64, 16: torch.complex128}[size]
    memory = torch.randint(256, (span * size,), dtype=torch.uint8, device="cuda").view(dtype)
    strided = memory.as_strided(lengths, strides, start)

    def fifty_copies() -> None:
        for _ in range(50):
            strided.contiguous()
        torch.cuda.synchronize()

    return race([fifty_copies], 7, prepare=torch.cuda.synchronize)[0].median / 50


def table(program: str, names: list[str], failed: list[str]) -> None:
    torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if not (torch and torch.cuda.is_available()):
        torch = None
        print("skipped PyTorch, which is not installed with CUDA")
    # PyTorch runs once the program has ended, so that they never share the GPU.
    rows = list(measure(program, names, failed))
    print(f"{'speed as a multiple of':32}{'GB/s':>8}", *(f"{name:>9}" for name in PEERS), "  call, µs")
    for row in rows:
        if torch and "view" in row:
            try:
                row["torch"] = by_torch(torch, row["view"])
            except RuntimeError as error:
                print(f"PyTorch failed on {row['name']}: {error}")
        ours = row["stridepack"]
        ratios = (f"{row[name] / ours:9.2f}" if name in row else " " * 9 for name in PEERS)
        print(f"{row['name']:32}{row['bytes'] / ours / 1e9:8.0f}", *ratios, f"{row['call'] * 1e6:10.2f}", flush=True)
    for title, kinds, peer, summary, target in [
        ("long runs and permutations, at worst", ("runs", "permutation"), "copy", min, 0.85),
        ("permutations, in the mean", ("permutation",), "torch", geometric_mean, 2),
        ("faces, lists and records, at worst", ("scattered",), "hand", min, 1),
    ]:
        if found := [row[peer] / row["stridepack"] for row in rows if row["kind"] in kinds and peer in row]:
            print(f"{title}: {summary(found):.2f} x {peer} (target {target})")  # type: ignore[operator]


def sweep(program: str, names: list[str], failed: list[str], shapes: list[str]) -> None:
    """Prints a line for each shape: the mean, and each row, as a multiple of the copy."""
    print(*(f"{number}: {name}" for number, name in enumerate(names, 1)), sep="\n")
    print(f"{'':20}  mean", *(f"{number:5}" for number in range(1, len(names) + 1)))
    for shape in shapes:
        found = {row["name"]: row["copy"] / row["stridepack"] for row in measure(program, names, failed, shape)}
        if found:
            cells = (f"{found[name]:5.2f}" if name in found else "    -" for name in names)
            print(f"{shape:20}{geometric_mean(found.values()):6.2f}", *cells, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="peers.cu, compiled")
    parser.add_argument("--only", default="", help="a part of the names of the rows to run")
    parser.add_argument(
        "--sweep", action="store_true", help="try each shape of tile, and each depth, on the large rows"
    )
    args = parser.parse_args()
    listed = (line.split("\t") for line in subprocess.check_output([args.program], text=True).splitlines())
    kinds = {name: kind for name, kind in listed if args.only in name}
    failed: list[str] = []
    if args.sweep:
        large = [name for name in kinds if name.endswith("large")]
        sweep(args.program, [name for name in large if kinds[name] == "permutation"], failed, TILE_SHAPES)
        sweep(args.program, [name for name in large if kinds[name] != "permutation"], failed, DEPTHS)
    else:
        table(args.program, list(kinds), failed)
    raise SystemExit(f"{len(failed)} rows failed" if failed else 0)


if __name__ == "__main__":
    main()
