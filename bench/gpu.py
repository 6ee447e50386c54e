"""The GPU benchmark's table. Usage: gpu.py PROGRAM, which is gpu.cu compiled."""

import importlib.util
import json
import statistics
import subprocess
import sys
import time
from typing import Any

PEERS = ["hand", "memcpy3d", "torch"]


def by_torch(torch: Any, view: list[Any]) -> float:
    """The median seconds for `.contiguous()`."""
    size, lengths, strides, start = view
    span = start + 1 + sum((length - 1) * stride for length, stride in zip(lengths, strides, strict=True))
    dtype = {1: torch.uint8, 4: torch.float32, 8: torch.float64, 16: torch.complex128}[size]
    memory = torch.randint(256, (span * size,), dtype=torch.uint8, device="cuda").view(dtype)
    strided, times = memory.as_strided(lengths, strides, start), []
    for _ in range(7):
        torch.cuda.synchronize()
        begun = time.perf_counter()
        for _ in range(50):
            strided.contiguous()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - begun) / 50)
    return statistics.median(times)


def main() -> None:
    rows = [json.loads(line) for line in subprocess.check_output(sys.argv[1:], text=True).splitlines()]
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if torch and torch.cuda.is_available():
        rows = [row | {"torch": by_torch(torch, row["view"])} if "view" in row else row for row in rows]
    else:
        print("skipped PyTorch, which is not installed with CUDA")
    print(f"{'speed as a multiple of':24}{'GB/s':>8}", *(f"{name:>9}" for name in ["copy", *PEERS]), "  call, µs")
    for row in rows:
        ours = row["stridepack"]
        ratios = (f"{row[name] / ours:9.2f}" if name in row else " " * 9 for name in ["copy", *PEERS])
        print(f"{row['name']:24}{row['bytes'] / ours / 1e9:8.0f}", *ratios, f"{row['call'] * 1e6:10.2f}")
    like_copies = [row["copy"] / row["stridepack"] for row in rows if row["is_copy_like"]]
    against_best = [min(row[name] for name in PEERS if name in row) / row["stridepack"] for row in rows]
    mean = statistics.geometric_mean(row["hand"] / row["stridepack"] for row in rows)
    print(f"long runs and transposes, at worst: {min(like_copies):.2f} x the copy (target 0.85)")
    print(f"worst row: {min(against_best):.2f} x the fastest peer (0.95); mean: {mean:.2f} x the hand kernel (1.3)")
    print(f"a call, at worst: {max(row['call'] for row in rows) * 1e6:.2f} µs over an empty launch (2)")


if __name__ == "__main__":
    main()
