"""Random jobs through every interface, beside a plain compiled loop or that language's usual call. Above 1 is faster.

C, C++ and Fortran are compared with loops, Rust with `ndarray`, Python with NumPy, and the command with a Python
process that loads and saves the array. Each job's result is checked against its peer's.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from compiled import HERE, cpp_program, fortran_program
from jobs import SIZES, Job, jobs

import stridepack as sp

ROOT = HERE.parent.parent
CAPI = ROOT / "crates/stridepack-capi"

# Each job's number, our seconds and the peer's.
Times = Iterator[tuple[int, float, float]]


def least_times(ours: Callable[[], Any], peer: Callable[[], Any]) -> tuple[float, float]:
    """Of three turns of about a millisecond each, after the tuner has had 20 calls and 20 ms."""
    spent = 0.0
    while spent < 0.02:
        spent += timeit.timeit(ours, number=20)
    calls = math.ceil(0.002 / timeit.timeit(ours, number=2))
    turns = [[timeit.timeit(call, number=calls) / calls for call in (ours, peer)] for _ in range(3)]
    return min(turn[0] for turn in turns), min(turn[1] for turn in turns)


def printed_by(command: list[Any], text: str = "") -> Times:
    output = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True, cwd=ROOT).stdout
    for number, ours, peer in map(str.split, output.splitlines()):
        yield int(number), float(ours), float(peer)


def compiled(compiler: list[Any], source: Path, text: str, build: Path) -> Times:
    source.write_text(text)
    linking: list[Any] = [f"-L{build}", "-lstridepack", f"-Wl,-rpath,{build}", "-o", source.with_suffix("")]
    subprocess.run([*compiler, "-O3", "-march=native", source, *linking], check=True, cwd=source.parent)
    return printed_by([source.with_suffix("")])


def through_cpp(chosen: list[Job], folder: Path, build: Path, *, by_views: bool) -> Times:
    compiler = ["c++", "-std=c++17", f"-I{CAPI / 'include'}"]
    return compiled(compiler, folder / "jobs.cpp", cpp_program(chosen, by_views=by_views), build)


def through_fortran(chosen: list[Job], folder: Path, build: Path) -> Times:
    compiler = ["gfortran", "-ffree-line-length-none", CAPI / "fortran/stridepack.f90", HERE / "timing.f90"]
    return compiled(compiler, folder / "jobs.f90", fortran_program(chosen), build)


def through_rust(chosen: list[Job], _folder: Path, _build: Path) -> Times:
    lines = [
        " ".join(
            map(str, [job.operation, job.element, number, math.prod(job.shape), job.offset, *job.lengths, *job.strides])
        )
        for number, job in enumerate(chosen)
    ]
    command = "cargo bench -q --locked -p stridepack --features ndarray --bench everything"
    return printed_by(command.split(), "\n".join(lines))


def numbers(shape: Any, dtype: str, period: int) -> Any:
    return np.resize(np.arange(period, dtype=dtype), shape)


def python_calls(job: Job, array: Any, packed: Any) -> list[Callable[[], Any]]:
    view = array[job.cuts].transpose(job.order)
    if job.operation == "take":
        indices = np.random.default_rng(0).integers(len(array), size=len(array), dtype="i4")
        return [partial(module.take, array, indices, 0, packed, "clip") for module in (sp, np)]
    if job.operation == "sum":
        return [
            partial(sp.from_array(view).accumulate, packed, view, op="sum"),
            partial(np.add, view, packed, out=view),
        ]
    sides = (view, packed) if job.writes_view else (packed, view)
    return [partial(module.copyto, *sides) for module in (sp, np)]


def through_python(chosen: list[Job], _folder: Path, _build: Path) -> Times:
    for number, job in enumerate(chosen):
        sides = [(numbers(job.shape, job.element, 59), numbers(job.lengths, job.packed_element, 61)) for _ in range(2)]
        for which, arrays in enumerate(sides):
            python_calls(job, *arrays)[which]()
        if not all(map(np.array_equal, *sides)):
            sys.exit(f"wrong values: {job}")
        yield number, *least_times(*python_calls(job, *sides[0]))


def through_command(chosen: list[Job], folder: Path, build: Path) -> Times:
    source, ours, theirs = (folder / f"{name}.npy" for name in ("source", "ours", "theirs"))
    for number, job in enumerate(chosen):
        if job.operation == "pack":
            np.save(source, numbers(job.shape, job.element, 59))
            selected = f"numpy.ascontiguousarray(numpy.load(sys.argv[1], 'r'){job.selection})"
            commands: list[list[Any]] = [
                [build / "stridepack", "pack", job.selection, source, ours],
                [sys.executable, "-c", f"import numpy, sys; numpy.save(sys.argv[2], {selected})", source, theirs],
            ]
            times = [min(timeit.repeat(partial(subprocess.run, it, check=True), number=1, repeat=3)) for it in commands]
            if not np.array_equal(np.load(ours), np.load(theirs)):
                sys.exit(f"wrong values: {job}")
            yield number, times[0], times[1]


INTERFACES: dict[str, Callable[[list[Job], Path, Path], Times]] = {
    "C": partial(through_cpp, by_views=False),
    "C++": partial(through_cpp, by_views=True),
    "Fortran": through_fortran,
    "Rust": through_rust,
    "Python": through_python,
    "command": through_command,
}


def summary(ratios: list[float]) -> str:
    return (
        f"mean {geometric_mean(ratios):.2f}, median {median(ratios):.2f}, worst {min(ratios):.2f}" if ratios else "none"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--only", default="", help="a word of the jobs to run")
    parser.add_argument(
        "--build", type=Path, default=ROOT / "target/release", help="the library's and the command's folder"
    )
    options = parser.parse_args()
    chosen = [job for job in jobs(options.seed) if job.size in options.sizes and options.only in str(job)]
    rows = []
    for name in options.interfaces:
        with tempfile.TemporaryDirectory() as folder:
            times = INTERFACES[name](chosen, Path(folder), options.build.resolve())
            rows += [(peer / ours, name, ours, chosen[number]) for number, ours, peer in times]
    for ratio, name, seconds, job in sorted(rows, key=lambda row: row[0]):
        print(f"{ratio:6.2f}  {name:8}{job.size:>6}{seconds * 1e6:11.2f} us  {job}")
    for name in options.interfaces:
        small, large = (
            [it[0] for it in rows if it[1] == name and (it[3].size == "1KB") == is_small] for is_small in (1, 0)
        )
        print(f"{name}: from 100 KB up {summary(large)}; at 1 KB {summary(small)}")


if __name__ == "__main__":
    main()
