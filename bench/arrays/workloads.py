"""The Python package beside NumPy, on each workload, which NumPy moves by a view, a field selection or `take`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import DTypeLike, NDArray

import stridepack as sp

from ..common.results import Series, gathered
from ..common.timing import Call, race

Array = NDArray[Any]
RANDOM = np.random.default_rng(1)


@dataclass
class Workload:
    """The rows `picked` of a view, or all of it."""

    name: str
    view: Array
    picked: Array | None = None


def noise(dtype: DTypeLike, *shape: int) -> Array:
    raw = RANDOM.integers(0, 60, int(np.prod(shape)) * np.dtype(dtype).itemsize, np.uint8)
    return raw.view(dtype).reshape(shape)


def fields(size: int, *members: tuple[int, str]) -> np.dtype[Any]:
    offsets, formats = zip(*members, strict=True)
    layout: Any = {"names": [f"f{at}" for at in offsets], "formats": formats, "offsets": offsets, "itemsize": size}
    dtype: np.dtype[Any] = np.dtype(layout)
    return dtype


def pick(count: int, limit: int) -> Array:
    return np.sort(RANDOM.choice(limit, count, replace=False))


def weather(name: str, rows: int, width: int) -> Workload:
    cells = np.arange(4 * 66 * 70 * 36)
    flat, deep = cells[: 4 * 66 * 70].reshape(4, 66, 70), cells[4 * 66 * 70 :].reshape(4, 66, 35, 70)
    halos = [each[:, 3 : 3 + rows, ..., 3 : 3 + width].ravel() for each in (flat, deep)]
    return Workload(name, noise("f4", cells.size), np.concatenate(halos))


def workloads() -> Iterator[Workload]:
    """Those of workloads.c."""
    grid = noise("f8", 130, 130, 130)
    yield Workload("mg_x", grid[:128, :128, 0])
    yield Workload("mg_y", grid[:128, 0, :128])
    yield Workload("listed_face", grid.reshape(130, -1)[:128, :256:2])
    yield Workload("lu_y", noise("f8", 64 * 64, 66, 5)[:, 0])
    yield Workload("milc_z", noise("f4", 2, 16, 256, 6)[:, :, :32])
    yield weather("wrf_x", 60, 3)
    yield weather("wrf_y", 3, 64)
    atoms = pick(3500, 32000)
    columns = [np.add.outer(3 * atoms, range(3)).ravel(), *(atoms + 32000 * field for field in range(3, 8))]
    yield Workload("lammps", noise("f8", 8 * 32000), np.concatenate(columns))
    edge = pick(3200, 90000)
    yield Workload("specfem_cm", noise("f4", 2 * 90000, 3), np.concatenate([edge, 90000 + edge[:800]]))
    yield Workload("triangle", noise("f8", 200 * 200), np.flatnonzero(np.tri(200)))
    yield Workload("specfem_oc", noise("f4", 90000), pick(3200, 90000))
    yield Workload("fft_columns", noise("c16", 512, 512).T)
    yield Workload("transpose", noise("f4", 1000, 1000).T)
    yield Workload("pencil", noise("c16", 32, 64, 128)[:, :, 16:24])
    particle = [(0, "8f8"), (64, "3f8"), (88, "2f8"), (104, "3i4"), (116, "u4"), (128, "8f8"), (192, "3f8")]
    yield Workload("particles", noise(fields(352, *particle, (216, "u4"), (224, "14f8")), 1000))
    yield Workload("migrants", noise(fields(352, (0, "3f8"), (32, "3f8"), (216, "u4")), 20000), pick(1500, 20000))
    yield Workload("records", noise(fields(24, (0, "i4"), (8, "f8"), (16, "S1")), 8000))
    yield Workload("rgb_channel", noise("u1", 320 * 240, 3)[:, 0])
    yield Workload("aos_to_soa", noise("f4", 12000, 3).T)
    yield Workload("real_part", noise("c16", 8192).real)
    yield Workload("block_cyclic", noise("f8", 32, 2, 8, 16, 3, 8)[:, 0, :, :, 0])
    yield Workload("tiny", noise("f8", 16, 18)[:, 0])
    yield Workload("dense", noise("f8", 1 << 17))
    yield Workload("interior", noise("f8", 258, 258, 258)[1:-1, 1:-1, 1:-1])


def measure(each: Workload) -> list[float]:
    """NumPy's time over ours: pack and unpack, and then `copyto` each way where the workload is a view."""
    view, picked = each.view, each.picked
    packed = np.empty(view.shape if picked is None else picked.shape + view.shape[1:], repack_fields(view.dtype))
    if picked is None:
        datatype = sp.from_array(view)
        gather: Call = lambda: packed.__setitem__(..., view)  # noqa: E731
    else:
        datatype = sp.indexed_block(1, picked, sp.from_dtype((view.dtype, view.shape[1:])))
        same = view.dtype == packed.dtype
        gather = lambda: view.take(picked, 0, packed, "clip") if same else packed.__setitem__(..., view[picked])  # noqa: E731
    gather()
    assert datatype.pack(view) == packed.tobytes(), each.name
    where = ... if picked is None else picked
    pairs: list[tuple[Call, Call]] = [
        (gather, lambda: datatype.pack(view, out=packed)),
        (lambda: view.__setitem__(where, packed), lambda: datatype.unpack(packed, view)),
    ]
    if picked is None:
        other = np.empty(view.shape, view.dtype)
        pairs += [(partial(np.copyto, *ends), partial(sp.copyto, *ends)) for ends in [(other, view), (view, other)]]
    return [theirs.best / ours.best for theirs, ours in (race(pair, 11, 2e-3) for pair in pairs)]


def run(options: Namespace) -> list[Series]:
    columns = [("The 24 layouts, by a type", way) for way in ("pack", "unpack")]
    columns += [("Those that are views, by `copyto`", way) for way in ("gather", "scatter")]
    return gathered(
        (title, "NumPy", f"{each.name} {way}", ratio)
        for each in workloads()
        if options.only in each.name
        for (title, way), ratio in zip(columns, measure(each), strict=False)
    )
