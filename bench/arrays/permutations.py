"""Seeded permutations of odd shapes and element widths, from 1 KB to 200 MB, beside NumPy and a plain copy.

Each is one `copyto` between a transposed view and an array, in either direction, on one thread. Some views are
sub-blocks or run backwards.
"""

import math
import random
import sys
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stridepack as sp

from ..common.results import Series, gathered
from ..common.timing import race

DTYPES = ["u1", "u2", "V3", "u4", "u8", "V12", "V16", "V24"]
SMALLEST, LARGE, LARGEST = 1e3, 32e6, 200e6
CASES = 120


def random_view(rng: random.Random, size: float, dtype: str) -> tuple[NDArray[Any], str]:
    """A view of about `size` bytes, and how it was made."""
    width, rank = np.dtype(dtype).itemsize, rng.choice([2, 2, 3, 3, 4, 5, 6])
    weights = [rng.uniform(0.3, 1) for _ in range(rank)]
    shape = [max(2, round((size / width) ** (weight / sum(weights)))) for weight in weights]
    axes = list(range(rank))
    while axes == sorted(axes):
        rng.shuffle(axes)
    kind = rng.choice(["whole", "whole", "block", "reversed"])
    padded = [length + 2 * (kind == "block" and length > 8) for length in shape]
    noise = np.random.default_rng(1).integers(0, 256, 1_000_003, np.uint8)
    array = np.resize(noise, math.prod(padded) * width).view(dtype).reshape(padded)
    view = array[tuple(slice(1, -1) if room > length else slice(None) for length, room in zip(shape, padded))]
    if kind == "reversed":
        view = np.flip(view, rng.randrange(rank))
    name = f"{dtype}[{','.join(map(str, shape))}] by {''.join(map(str, axes))}"
    return view.transpose(axes), name if kind == "whole" else f"{name} {kind}"


def measure(view: NDArray[Any], is_scatter: bool) -> list[float]:
    """The seconds of a plain copy, of ours, and of NumPy's."""
    dense, spare = np.full((2, view.nbytes), 7, np.uint8)
    array = dense.view(view.dtype).reshape(view.shape)
    if is_scatter:
        dense[...] = np.resize(np.arange(251, dtype=np.uint8), dense.size)
    target, source = (view, array) if is_scatter else (array, view)
    sp.copyto(target, source)
    if not np.array_equal(np.ascontiguousarray(view).reshape(-1).view(np.uint8), dense):
        sys.exit("wrong values")
    calls = [partial(np.copyto, spare, dense), *(partial(module.copyto, target, source) for module in (sp, np))]
    return [times.best for times in race(calls, 3, 2e-3)]


def run(options: Namespace) -> list[Series]:
    rng, figures = random.Random(options.seed), []
    for case in range(CASES):
        least, most = (LARGE, LARGEST) if case % 3 == 0 else (SMALLEST, LARGE)
        view, name = random_view(rng, least * (most / least) ** rng.random(), DTYPES[case % len(DTYPES)])
        is_scatter = rng.random() < 0.5
        if options.only in name:
            plain, ours, by_numpy = measure(view, is_scatter)
            figures.append(("Odd shapes, from Python", "NumPy", name, by_numpy / ours))
            figures += [("Those from 32 MB up", "a plain copy", name, plain / ours)] if least == LARGE else []
    return gathered(figures)
