"""The functions that stand in for NumPy's, beside NumPy, PyTorch and OpenCV, on one thread."""

import importlib
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import stridepack as sp

from ..common.results import Series, gathered
from ..common.timing import race

rng = np.random.default_rng(1)
torch: Any = importlib.import_module("torch")
cv2: Any = importlib.import_module("cv2")


@dataclass
class Job:
    name: str
    #: Each call gets an array like this to write, and may return its result instead.
    blank: Any
    ours: Callable[[Any], Any]
    numpys: Callable[[Any], Any]
    #: Gets that array as a tensor.
    torchs: Callable[[Any], Any] | None = None
    opencvs: Callable[[Any], Any] | None = None


def tensor(array: Any) -> Any:
    can_share = array.dtype.isnative and not any(stride < 0 or stride % array.itemsize for stride in array.strides)
    return torch.from_numpy(array) if can_share else None


def numbers(shape: Any, dtype: str) -> Any:
    return (rng.random(shape) * 100).astype(dtype)


def cast(name: str, source: Any, dtype: str, step: int = 1) -> Job:
    shared, blank = tensor(source), np.zeros((*source.shape[:-1], source.shape[-1] * step), dtype)
    return Job(
        f"cast {name}, {source.dtype.str.lstrip('<|')} to {dtype}",
        blank,
        lambda out: sp.copyto(out[..., ::step], source, "unsafe"),
        lambda out: np.copyto(out[..., ::step], source, "unsafe"),
        None if shared is None or not blank.dtype.isnative else lambda out: out[..., ::step].copy_(shared),
    )


def casts() -> Iterator[Job]:
    pairs = ["f8 f4", "f4 f8", "f4 f2", "f2 f4", "f8 f2", "u1 f4", "f4 u1", "f8 i4", "i8 f8", "i8 i4", "f4 ?", "c16 c8"]
    for source, target in map(str.split, [*pairs, "f4 c8", ">f4 f4", "f8 >i2"]):
        yield cast("dense", numbers(300_000, source), target)
    yield cast("dense, 96 MB", numbers(8_000_000, "f8"), "f4")
    yield cast("dense, 100 MB", numbers(20_000_000, "u1"), "f4")
    grid = numbers((200, 210, 220), "f8")
    yield cast("interior", grid[1:-1, 1:-1, 1:-1], "f4")
    yield cast("face of rows", grid[:, 1:4], "f4")
    yield cast("thin face", grid[:, :, 1:4], "f4")
    yield cast("short rows", numbers((20_000, 24), "f4")[:, 2:22], "f8")
    yield cast("every other", numbers(1_000_000, "i2")[::2], "f4")
    yield cast("reversed", numbers(500_000, "f4")[::-1], "f8")
    yield cast("into every third", numbers(300_000, "f8"), "f4", step=3)
    yield cast("small transpose", numbers((150, 170), "f8").T, "f4")
    yield cast("transpose", numbers((700, 900), "u2").T, "f4")
    yield cast("transpose", numbers((1024, 1024), "f4").T, "f8")
    yield cast("transpose, 100 MB", numbers((4100, 3100), "f4").T, "i4")
    yield cast("pencils", grid.transpose(2, 0, 1), "f4")
    yield cast("pixels to planes", numbers((1080, 1920, 3), "u1").transpose(2, 0, 1), "f2")
    yield cast("planes to pixels", numbers((3, 1080, 1920), "f4").transpose(1, 2, 0), "u1")


def indexed(rows: int, row: tuple[int, ...], picks: int, dtype: str, index: str = "i8") -> Iterator[Job]:
    table, values = numbers((rows, *row), dtype), numbers((picks, *row), dtype)
    at = rng.integers(0, rows, picks).astype(index)
    name, (shared_table, shared_values, shared_at) = (
        f"{picks} of {table.shape} {dtype}",
        map(tensor, (table, values, at)),
    )
    yield Job(
        f"take {name}",
        np.zeros_like(values),
        lambda out: sp.take(table, at, 0, out, "clip"),
        lambda out: np.take(table, at, 0, out, "clip"),
        lambda out: torch.index_select(shared_table, 0, shared_at, out=out),
    )
    yield Job(
        f"add_at {name}",
        np.zeros_like(table),
        lambda out: sp.add_at(out, at, values),
        lambda out: np.add.at(out, at, values),
        lambda out: out.index_add_(0, shared_at, shared_values),
    )


def other_indexed() -> Iterator[Job]:
    (x, y), weights, table = rng.integers(0, 300, (2, 200_000)), rng.random(200_000), numbers((500, 2000), "f4")
    columns = rng.integers(0, 2000, 700)
    yield Job("add_at counting", np.zeros(300, int), lambda out: sp.add_at(out, x, 1), lambda out: np.add.at(out, x, 1))
    yield Job(
        "add_at on two axes",
        np.zeros((300, 300)),
        lambda out: sp.add_at(out, (x, y), weights),
        lambda out: np.add.at(out, (x, y), weights),
    )
    yield Job("take columns", None, lambda _: sp.take(table, columns, 1), lambda _: np.take(table, columns, 1))


def joined(function: str, name: str, parts: list[Any], axis: int) -> Job:
    shared = [tensor(part) for part in parts]
    return Job(
        f"{function} {name}",
        getattr(np, function)(parts, axis) * 0,
        lambda out: getattr(sp, function)(parts, axis, out),
        lambda out: getattr(np, function)(parts, axis, out),
        lambda out: getattr(torch, function)(shared, axis, out=out),
    )


def columns(count: int) -> Iterator[Job]:
    dtype = np.dtype(
        [("position", "f8", 3), ("mass", "f4"), ("id", "i8"), ("charge", "f4"), ("kind", "u1")], align=True
    )
    fields = {name: numbers((count, *dtype[name].shape), dtype[name].base.str) for name in dtype.names or ()}
    records = sp.from_columns(fields, dtype)

    def assign(out: Any) -> None:
        for name, column in fields.items():
            out[name] = column

    yield Job(
        f"to_columns {count}",
        None,
        lambda _: sp.to_columns(records)["mass"],
        lambda _: {name: records[name].copy() for name in fields}["mass"],
    )
    yield Job(f"from_columns {count}", np.zeros(count, dtype), lambda out: sp.from_columns(fields, out=out), assign)


def image(name: str, view: Any, opencvs: Callable[[Any], Any]) -> Job:
    job = cast(name, view, view.dtype.str)
    job.name, job.opencvs = f"{name}, {view.dtype.str[1:]}", opencvs
    return job


def images(dtype: str) -> Iterator[Job]:
    grey, pixels, planes = (numbers(shape, dtype) for shape in [(1080, 1920), (1080, 1920, 3), (3, 1080, 1920)])
    with_alpha = numbers((1080, 1920, 4), dtype)
    yield image("transpose grey", grey.T, lambda out: cv2.transpose(grey, out))
    yield image("rotate pixels", np.rot90(pixels, -1), lambda out: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE, out))
    yield image("mirror pixels", pixels[:, ::-1], lambda out: cv2.flip(pixels, 1, out))
    yield image("BGR to RGB", pixels[..., ::-1], lambda out: cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, out))
    yield image("drop alpha", with_alpha[..., :3], lambda out: cv2.cvtColor(with_alpha, cv2.COLOR_RGBA2RGB, out))
    yield image("split pixels", pixels.transpose(2, 0, 1), lambda out: cv2.split(pixels, list(out)))
    yield image("merge planes", planes.transpose(1, 2, 0), lambda out: cv2.merge(list(planes), out))
    mask = rng.random(grey.shape) < 0.5
    yield Job(
        f"copy under a mask, {dtype}",
        np.zeros_like(grey),
        lambda out: sp.copyto(out, grey, where=mask),
        lambda out: np.copyto(out, grey, where=mask),
        opencvs=lambda out: cv2.copyTo(grey, mask.view("u1"), out),
    )


def jobs() -> Iterator[Job]:
    yield from images("u1")
    yield from images("f4")
    yield from casts()
    yield from indexed(1000, (), 200_000, "f8")
    yield from indexed(8_000_000, (), 500_000, "f4", "i4")
    yield from indexed(500_000, (3,), 500_000, "f4")
    yield from indexed(200_000, (6,), 50_000, "f8")
    yield from indexed(100_000, (768,), 4000, "f4")
    yield from other_indexed()
    yield from columns(20_000)
    yield from columns(1_000_000)
    yield joined("stack", "three coordinates", [numbers(500_000, "f8") for _ in range(3)], 1)
    yield joined("stack", "three planes to pixels", [numbers((1080, 1920), "u1") for _ in range(3)], -1)
    yield joined("stack", "twenty columns", [numbers(100_000, "f4") for _ in range(20)], 1)
    yield joined("concatenate", "narrow columns", [numbers((300_000, width), "f4") for width in (3, 1, 4)], 1)
    yield joined("concatenate", "whole arrays", [numbers((500, 400), "f4") for _ in range(4)], 0)


def measure(job: Job) -> dict[str, float]:
    """Our speed as a multiple of each peer's."""
    ways = {"ours": job.ours, "NumPy": job.numpys, "PyTorch": job.torchs, "OpenCV": job.opencvs}
    outs = {name: None if job.blank is None else job.blank.copy() for name, way in ways.items() if way}
    calls = {
        name: partial(way, tensor(outs[name]) if name == "PyTorch" else outs[name]) for name, way in ways.items() if way
    }
    results: dict[str, Any] = {
        name: call() if outs[name] is None else (call(), outs[name])[1] for name, call in calls.items()
    }
    # PyTorch rounds some casts twice, and sums in another order.
    if not all(np.array_equal(result, results["ours"]) for name, result in results.items() if name != "PyTorch"):
        sys.exit(f"wrong values: {job.name}")
    ours, *others = race(list(calls.values()), 7, 2e-3)
    return {name: times.best / ours.best for name, times in zip(list(calls)[1:], others, strict=True)}


def run(options: Namespace) -> list[Series]:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    figures = []
    for job in (job for job in jobs() if options.only in job.name):
        ratios = measure(job)
        for baseline, ratio in ({"the best peer": min(ratios.values())} | ratios).items():
            figures.append(("Array functions", baseline, job.name, ratio))
    return gathered(figures)
