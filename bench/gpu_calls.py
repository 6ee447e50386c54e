"""Times what a GPU call from Python costs before its kernel runs.

With the path of the mock driver, that drops every launch, and the arrays are stand-ins for CuPy's whose export costs
next to nothing. Without it, they are CuPy's and PyTorch's own, on a real GPU.
"""

import importlib
import importlib.util
import itertools
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import stridepack as sp

# Few enough that a real driver's queue never fills.
CALLS = 200


def time_calls(title: str, to_gpu: Callable[[Any], Any], finish: Callable[[], object], **options: Any) -> None:
    grid, line = to_gpu(np.zeros((34, 34, 34))), to_gpu(np.zeros(32 * 32))
    face, square = grid[1:-1, 1:-1, 1], to_gpu(np.zeros((32, 32), "f4"))
    views = [grid[at] for at in itertools.product([np.s_[1:2], np.s_[1:-1], np.s_[-2:-1]], repeat=3)]
    del views[13]
    regions = [(sp.from_array(view), view, to_gpu(np.zeros(tuple(view.shape)))) for view in views]
    datatype, batch = sp.from_array(face), sp.Batch(regions)
    calls: dict[str, Callable[[], object]] = {
        "pack (target 4)": lambda: datatype.pack(face, out=line, **options),
        "unpack": lambda: datatype.unpack(line, face, **options),
        "Batch.pack, 26 regions (target 30)": lambda: batch.pack(**options),
        "pack_batch, 26 regions": lambda: sp.pack_batch(regions, **options),
    }
    if not options:
        calls["copyto, with a cast"] = lambda: sp.copyto(square, face)
    print(f"{title}, µs a call:")
    for name, call in calls.items():
        call()
        seconds = min(timeit.repeat(call, finish, number=CALLS, repeat=25)) / CALLS
        print(f"  {name:36}{seconds * 1e6:7.2f}")


def on_mock(path: str) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python/tests"))
    mock = importlib.import_module("mock_gpu")
    driver = mock.Driver(path)
    driver.calls.mock_set_idle(True)
    time_calls("Stand-ins for CuPy's arrays", mock.stand_in_for_cupy(driver).asarray, lambda: None)
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        title = "PyTorch's CPU tensors over managed memory"
        time_calls(title, lambda values: torch.from_numpy(driver.managed(values)), lambda: None, stream=0)


def on_gpu() -> None:
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        time_calls("CuPy", cupy.asarray, cupy.cuda.runtime.deviceSynchronize)
    else:
        print("skipped CuPy, which is not installed")
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        time_calls("PyTorch", lambda values: torch.from_numpy(values).cuda(), torch.cuda.synchronize)
    else:
        print("skipped PyTorch, which is not installed")


if __name__ == "__main__":
    on_mock(sys.argv[1]) if sys.argv[1:] else on_gpu()
