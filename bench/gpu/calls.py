"""Times what a GPU call from Python costs before its kernel runs.

`run` uses the mock driver, which drops every launch. As a program, it uses CuPy's and PyTorch's arrays on a real GPU.
"""

import importlib
import importlib.util
import itertools
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

import stridepack as sp

from ..common.results import Series, show
from ..common.timing import Call, race
from ..common.tools import ROOT, mock_driver

# Short enough that a real driver's queue never fills.
SAMPLE_SECONDS = 5e-4


def time_calls(arrays: str, to_gpu: Callable[[Any], Any], finish: Call, **options: Any) -> Series:
    grid, line = to_gpu(np.zeros((34, 34, 34))), to_gpu(np.zeros(32 * 32))
    face = grid[1:-1, 1:-1, 1]
    views = [grid[at] for at in itertools.product([np.s_[1:2], np.s_[1:-1], np.s_[-2:-1]], repeat=3)]
    del views[13]
    regions = [(sp.from_array(view), view, to_gpu(np.zeros(tuple(view.shape)))) for view in views]
    datatype, batch = sp.from_array(face), sp.Batch(regions)
    calls: dict[str, Call] = {
        "`pack` (the target is 4)": lambda: datatype.pack(face, out=line, **options),
        "`Batch.pack` of 26 regions (30)": lambda: batch.pack(**options),
        "`pack_batch` of them": lambda: sp.pack_batch(regions, **options),
    }
    times = race(list(calls.values()), 25, SAMPLE_SECONDS, finish)
    return Series("µs a call", arrays, {name: 1e6 * it.best for name, it in zip(calls, times, strict=True)}, False)


def run(_: Namespace) -> list[Series]:
    sys.path.insert(0, str(ROOT / "python/tests"))
    mock, torch = importlib.import_module("mock_gpu"), importlib.import_module("torch")
    driver = mock.Driver(mock_driver())
    driver.calls.mock_set_idle(True)
    return [
        time_calls("a stand-in for CuPy", mock.stand_in_for_cupy(driver).asarray, lambda: None),
        time_calls("PyTorch's tensors", lambda it: torch.from_numpy(driver.managed(it)), lambda: None, stream=0),
    ]


def on_gpu(name: str) -> list[Series]:
    if not importlib.util.find_spec(name):
        print(f"skipped {name}, which is not installed")
        return []
    library = importlib.import_module(name)
    if name == "cupy":
        return [time_calls("CuPy", library.asarray, library.cuda.runtime.deviceSynchronize)]
    return [time_calls("PyTorch", lambda it: library.from_numpy(it).cuda(), library.cuda.synchronize)]


if __name__ == "__main__":
    show([*on_gpu("cupy"), *on_gpu("torch")])
