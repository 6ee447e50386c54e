"""Counts what bounds each GPU kernel, on the mock driver and with ptxas. These are counts, not speeds.

Each row packs one layout. Its columns are:
  by warp, by block   32-byte sectors touched, over the fewest possible. The target is 1.15
  instructions        of PTX, for each 16 bytes moved, before ptxas has merged any
  KiB in flight       what one multiprocessor's resident threads load before they store
  banks               cycles of shared memory, over the fewest possible
  tile is full        the share of threads' accesses that move data. The target is 0.8 in the mean
Registers and spills are for sm_90. The targets are at most 48 registers for tiles, and no spill.
"""

import ctypes
import math
import re
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

from ..common.results import Series, gathered
from ..common.tools import BENCH, mock_driver, mpis, peer, release, rows_of
from ..pack.harness import WORKLOADS

# The blocks that are run of a layout with no gaps, whose fewest sectors are known without running them all.
SAMPLE = 96
THREADS = 256
ODD_SHAPES = [
    *(f"{element}[4096, 4096].T" for element in ["uint8", "int16", "float32", "float64", "complex128"]),
    *(f"{element}[3001, 2003].T" for element in ["uint8", "int16", "float32", "float64", "complex128"]),
    "uint8[2000, 3000, 3].transpose(1, 0, 2)",
    "uint8[2160, 3840, 3].transpose(2, 0, 1)",
    "float32[1000, 1000, 3].transpose(1, 0, 2)",
    "float32[20000, 24, 24].transpose(0, 2, 1)",
    "float32[16, 512, 512, 16].T",
    "float32[24, 24, 24, 24, 24].T",
    "float32[65, 65, 65, 65].T",
    "float32[96, 96, 96, 96].T",
    "int16[7, 9, 11, 13, 15, 17].T",
]


class Traffic(ctypes.Structure):
    """The mock's `traffic::Counts`."""

    _fields_ = tuple(
        (name, c_uint64)
        for name in [
            *["blocks", "blocks_run", "instructions", "bytes", "active_lanes", "idle_lanes"],
            *["request_sectors", "block_sectors", "launch_sectors", "shared_cycles", "fewest_shared_cycles"],
        ]
    )


class Counter:
    def __init__(self, library: Path, mock: Path, ptxas: Path) -> None:
        self.driver, self.library, self.ptxas = ctypes.CDLL(str(mock)), ctypes.CDLL(str(library)), ptxas
        self.library.spk_last_error.restype = c_char_p
        context = c_void_p()
        self.ask("cuInit", 0)
        self.ask("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.ask("cuCtxSetCurrent", context)

    def ask(self, name: str, *arguments: object) -> None:
        is_ours = name.startswith("spk_")
        if status := getattr(self.library if is_ours else self.driver, name)(*arguments):
            raise SystemExit(f"{name}: {self.library.spk_last_error().decode() if is_ours else status}")

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self.ask("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def count(self, count: int, notation: str) -> dict[str, float]:
        datatype, size, lb, extent, true_lb, span = c_void_p(), *(c_int64() for _ in range(5))
        self.ask("spk_type_parse", notation.encode(), byref(datatype))
        self.ask("spk_type_size", datatype, byref(size))
        self.ask("spk_type_extent", datatype, byref(lb), byref(extent))
        self.ask("spk_type_true_extent", datatype, byref(true_lb), byref(span))
        total, reach = count * size.value, (count - 1) * extent.value + span.value
        memory, packed = self.allocate(true_lb.value + reach), self.allocate(total)
        is_dense, traffic = total == reach, Traffic()
        self.ask("mock_begin_traffic", c_uint64(SAMPLE if is_dense else 1 << 32))
        self.ask("spk_gpu_pack", datatype, c_size_t(count), c_void_p(memory), c_void_p(packed), c_size_t(total), None)
        self.ask("cuCtxSynchronize")
        self.ask("mock_end_traffic", byref(traffic))
        for address in (memory, packed):
            self.ask("cuMemFree_v2", c_uint64(address))
        self.library.spk_type_free(datatype)

        fewest = traffic.bytes / 32 if is_dense else traffic.launch_sectors
        registers, spilled, shared = self.assemble()
        # An sm_90 multiprocessor has 65,536 registers, 2,048 threads, and 228 KiB less 1 KiB for each block.
        resident = min(
            65536 // (THREADS * 8 * math.ceil(registers / 8)), 2048 // THREADS, 228 * 1024 // (shared + 1024)
        )
        counts = {
            "blocks": traffic.blocks,
            "by warp": traffic.request_sectors / fewest,
            "by block": traffic.block_sectors / fewest,
            "instructions": traffic.instructions / (traffic.bytes / 2 / 16),
            "KiB in flight": min(resident, math.ceil(traffic.blocks / 132)) * total / traffic.blocks / 1024,
            "spilled bytes": spilled,
            "tile registers" if shared else "registers": registers,
        }
        if shared:
            counts["banks"] = traffic.shared_cycles / traffic.fewest_shared_cycles
            counts["tile is full"] = traffic.active_lanes / (traffic.active_lanes + traffic.idle_lanes)
        return counts

    def assemble(self) -> tuple[int, int, int]:
        """The last kernel's registers, spilled bytes and bytes of shared memory."""
        text = c_char_p()
        self.ask("mock_last_module", byref(text))
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "kernel.ptx").write_bytes(text.value or b"")
            command = [str(self.ptxas), "-v", "-arch", "sm_90", "-o", f"{scratch}/kernel", f"{scratch}/kernel.ptx"]
            report = subprocess.run(command, capture_output=True, text=True, check=True).stderr

        def number(before: str) -> int:
            return sum(map(int, re.findall(rf"(\d+) {before}", report)))

        return number("registers"), number("bytes spill stores"), number("bytes smem")


Layout = tuple[str, int, str]


def workloads() -> Iterator[Layout]:
    for name, count, notation in rows_of([mpis()[-1].build([BENCH / "pack/harness.c", WORKLOADS], "-ldl"), "notation"]):
        yield name, int(count), notation


def permutations() -> Iterator[Layout]:
    for line in (BENCH / "hptt/cases.tsv").read_text().splitlines()[1:]:
        shape, axes = line.split("\t")
        yield f"{shape} by {axes}", 1, f"float32[{shape}].transpose({axes})"


def run(options: Namespace) -> list[Series]:
    counter = Counter(release() / "libstridepack.so", mock_driver(), peer("cuda") / "bin/ptxas")
    groups = {
        "The 24 workloads": workloads(),
        "HPTT's 57 permutations, sampled": permutations(),
        f"{len(ODD_SHAPES)} odd shapes, of 1 to 16 bytes": ((notation, 1, notation) for notation in ODD_SHAPES),
    }
    figures = (
        (title, column, name, figure)
        for title, layouts in groups.items()
        for name, count, notation in layouts
        if options.only in name
        for column, figure in counter.count(count, notation).items()
    )
    return gathered(figures, is_speedup=False)
