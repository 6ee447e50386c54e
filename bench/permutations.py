#!/usr/bin/env python3
"""Seeded permutations of odd shapes and element widths, from 1 KB to 200 MB, beside NumPy and a plain copy.

Each is one `copyto` between a transposed view and an array, in either direction, on one thread. Some views are
sub-blocks or run backwards. Above 1 is faster. Install the package and NumPy first.
"""

import argparse
import math
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean, median
from timeit import Timer
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stridepack as sp

DTYPES = ["u1", "u2", "V3", "u4", "u8", "V12", "V16", "V24"]
SMALLEST, LARGE, LARGEST = 1e3, 32e6, 200e6
TURNS = 3


@dataclass
class Row:
    size: int
    over_copy: float
    over_numpy: float
    first_call: float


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
    return view.transpose(axes), f"{','.join(map(str, shape)):24}{''.join(map(str, axes)):8}{kind:10}{dtype:5}"


def warm_seconds(call: Callable[[], object], number: int) -> float:
    """An untimed call comes first, so that none pays to fetch the arrays that the next then finds in the caches."""
    call()
    return Timer(call).timeit(number) / number


def measure(view: NDArray[Any], is_scatter: bool) -> Row:
    dense, spare = np.full((2, view.nbytes), 7, np.uint8)
    array = dense.view(view.dtype).reshape(view.shape)
    if is_scatter:
        dense[...] = np.resize(np.arange(251, dtype=np.uint8), dense.size)
    target, source = (view, array) if is_scatter else (array, view)
    first_call = Timer(partial(sp.copyto, target, source)).timeit(1)
    if not np.array_equal(np.ascontiguousarray(view).reshape(-1).view(np.uint8), dense):
        sys.exit("wrong values")
    calls: list[Callable[[], object]] = [
        partial(np.copyto, spare, dense),
        partial(sp.copyto, target, source),
        partial(np.copyto, target, source),
    ]
    number = max(1, int(20e6 / (view.nbytes + 10_000)))
    turns = [[warm_seconds(call, number) for call in calls] for _ in range(TURNS)]
    plain, ours, by_numpy = map(min, zip(*turns))
    return Row(view.nbytes, plain / ours, by_numpy / ours, ours / first_call)


def summarise(title: str, ratios: list[float]) -> None:
    print(
        f"{title:28}geometric mean {geometric_mean(ratios):.2f}, median {median(ratios):.2f}, worst {min(ratios):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=120, help="a third of them are large, from 32 MB up")
    args = parser.parse_args()

    rng, rows = random.Random(args.seed), []
    print(f"{'shape':24}{'axes':32}{'bytes':>11}{'x copy':>8}{'x NumPy':>9}")
    for case in range(args.cases):
        least, most = (LARGE, LARGEST) if case % 3 == 0 else (SMALLEST, LARGE)
        view, name = random_view(rng, least * (most / least) ** rng.random(), DTYPES[case % len(DTYPES)])
        is_scatter = rng.random() < 0.5
        rows.append(row := measure(view, is_scatter))
        direction = "scatter" if is_scatter else "gather"
        print(f"{name}{direction:9}{row.size:11}{row.over_copy:8.2f}{row.over_numpy:9.2f}", flush=True)
    large = [row for row in rows if row.size >= LARGE]
    summarise("large, x a plain copy", [row.over_copy for row in large])
    summarise("large, first call x warm", [row.first_call for row in large])
    summarise("all, x NumPy", [row.over_numpy for row in rows])


if __name__ == "__main__":
    main()
