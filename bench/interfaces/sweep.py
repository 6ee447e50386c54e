"""Random jobs through every interface, beside a plain compiled loop or that language's usual call.

C, C++ and Fortran are compared with loops, Rust with `ndarray`, Python with NumPy, and the command with a Python
process that loads and saves the array. Each job's result is checked against its peer's.
"""

import math
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import stridepack as sp

from ..common.results import Series, gathered
from ..common.timing import race, settle
from ..common.tools import Command, output, release, scratch
from .compiled import cpp_program, fortran_program
from .compilers import cpp, fortran
from .jobs import Job, jobs

# Each job's number, our seconds and the peer's.
Times = Iterator[tuple[int, float, float]]


def printed_by(command: Command, text: str = "") -> Times:
    for number, ours, peer in map(str.split, output(command, text).splitlines()):
        yield int(number), float(ours), float(peer)


def through_cpp(chosen: list[Job], *, by_views: bool) -> Times:
    scratch("jobs.cpp").write_text(cpp_program(chosen, by_views=by_views))
    return printed_by([cpp(scratch("jobs.cpp"))])


def through_fortran(chosen: list[Job]) -> Times:
    scratch("jobs.f90").write_text(fortran_program(chosen))
    return printed_by([fortran(scratch("jobs.f90"))])


def through_rust(chosen: list[Job]) -> Times:
    lines = [
        " ".join(
            map(str, [job.operation, job.element, number, math.prod(job.shape), job.offset, *job.lengths, *job.strides])
        )
        for number, job in enumerate(chosen)
    ]
    command = "cargo bench -q --locked -p stridepack --features ndarray --bench interfaces"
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


def through_python(chosen: list[Job]) -> Times:
    for number, job in enumerate(chosen):
        sides = [(numbers(job.shape, job.element, 59), numbers(job.lengths, job.packed_element, 61)) for _ in range(2)]
        for which, arrays in enumerate(sides):
            python_calls(job, *arrays)[which]()
        if not all(map(np.array_equal, *sides)):
            sys.exit(f"wrong values: {job}")
        calls = python_calls(job, *sides[0])
        settle(calls[0])
        ours, peer = race(calls, 3, 1e-3)
        yield number, ours.best, peer.best


def through_command(chosen: list[Job]) -> Times:
    source, ours, theirs = (scratch(f"{name}.npy") for name in ("source", "ours", "theirs"))
    for number, job in enumerate(chosen):
        if job.operation == "pack":
            np.save(source, numbers(job.shape, job.element, 59))
            selected = f"numpy.ascontiguousarray(numpy.load(sys.argv[1], 'r'){job.selection})"
            commands: list[list[Any]] = [
                [release() / "stridepack", "pack", job.selection, source, ours],
                [sys.executable, "-c", f"import numpy, sys; numpy.save(sys.argv[2], {selected})", source, theirs],
            ]
            times = race([partial(output, command) for command in commands], 3)
            if not np.array_equal(np.load(ours), np.load(theirs)):
                sys.exit(f"wrong values: {job}")
            yield number, times[0].best, times[1].best


INTERFACES: list[tuple[str, str, Callable[[list[Job]], Times]]] = [
    ("C", "a loop", partial(through_cpp, by_views=False)),
    ("C++", "a loop", partial(through_cpp, by_views=True)),
    ("Fortran", "a loop", through_fortran),
    ("Rust", "`ndarray`", through_rust),
    ("Python", "NumPy", through_python),
    ("The command", "a Python process", through_command),
]


def run(options: Namespace) -> list[Series]:
    chosen, figures = [job for job in jobs(options.seed) if options.only in str(job)], []
    for name, baseline, measure in INTERFACES:
        for number, ours, peer in measure(chosen):
            job = chosen[number]
            row = str(job) if options.only else f"{job.operation} {job.kind} {job.size}"
            figures.append((f"{name}, at 1 KB" if job.size == "1KB" else name, baseline, row, peer / ours))
    return sorted(gathered(figures), key=lambda series: series.title.endswith("KB"))
