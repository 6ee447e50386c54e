"""Counts what bounds each GPU kernel, on the mock driver and with ptxas. These are counts, not speeds.

Each row packs one layout. Its columns are:
  request, block   32-byte sectors touched, over the fewest possible: by each warp's request, and by each block
  banks            cycles of shared memory, over the fewest possible
  full             the share of threads' accesses that move data
  instr            PTX instructions for each 16 bytes moved, before ptxas has merged any
  regs, spill      for sm_90
  flight           KiB that one multiprocessor's resident threads load before they store
"""

import argparse
import ctypes
import math
import re
import subprocess
import tempfile
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from run import build, rows_of

HERE = Path(__file__).resolve().parent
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


@dataclass
class Row:
    name: str
    blocks: int
    request: float
    block: float
    banks: float | None
    full: float
    instructions: float
    registers: int
    spilled: int
    in_flight: float

    def __str__(self) -> str:
        banks = "-" if self.banks is None else f"{self.banks:.2f}"
        return (
            f"{self.name:46}{self.blocks:8}{self.request:8.2f}{self.block:7.2f}{banks:>7}{self.full:6.0%}"
            f"{self.instructions:7.0f}{self.registers:6}{self.spilled:6}{self.in_flight:7.0f}"
        )


class Counter:
    def __init__(self, library: Path, mock: Path, ptxas: str) -> None:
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

    def count(self, name: str, count: int, notation: str) -> Row:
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
        return Row(
            name,
            traffic.blocks,
            traffic.request_sectors / fewest,
            traffic.block_sectors / fewest,
            traffic.shared_cycles / traffic.fewest_shared_cycles if traffic.shared_cycles else None,
            traffic.active_lanes / (traffic.active_lanes + traffic.idle_lanes),
            traffic.instructions / (traffic.bytes / 2 / 16),
            registers,
            spilled,
            min(resident, math.ceil(traffic.blocks / 132)) * total / traffic.blocks / 1024,
        )

    def assemble(self) -> tuple[int, int, int]:
        """The last kernel's registers, spilled bytes and bytes of shared memory."""
        text = c_char_p()
        self.ask("mock_last_module", byref(text))
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "kernel.ptx").write_bytes(text.value or b"")
            command = [self.ptxas, "-v", "-arch", "sm_90", "-o", f"{scratch}/kernel", f"{scratch}/kernel.ptx"]
            report = subprocess.run(command, capture_output=True, text=True, check=True).stderr

        def number(before: str) -> int:
            return sum(map(int, re.findall(rf"(\d+) {before}", report)))

        return number("registers"), number("bytes spill stores"), number("bytes smem")


Layout = tuple[str, int, str]


def workloads(mpi: Path) -> Iterator[Layout]:
    with tempfile.TemporaryDirectory() as scratch:
        harness = f"{scratch}/harness"
        build(mpi, [HERE / "harness.c", HERE / "workloads.c"], harness, ["-ldl"])
        rows = rows_of([harness, "notation"])
    for name, count, notation in rows:
        yield name, int(count), notation


def permutations() -> Iterator[Layout]:
    for line in (HERE / "hptt/cases.tsv").read_text().splitlines()[1:]:
        shape, axes = line.split("\t")
        yield f"{shape} by {axes}", 1, f"float32[{shape}].transpose({axes})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", type=Path, help="libstridepack.so")
    parser.add_argument("mock", type=Path, help="libstridepack_mock_cuda.so")
    parser.add_argument("mpi", type=Path, help="an MPI's prefix, for the program that prints the 24 workloads' types")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--only", default="", help="a part of the names of the rows to count")
    args = parser.parse_args()
    counter = Counter(args.library.resolve(), args.mock.resolve(), args.ptxas)
    groups = {
        "workloads": workloads(args.mpi.resolve()),
        "HPTT's permutations": permutations(),
        "odd shapes": ((notation, 1, notation) for notation in ODD_SHAPES),
    }
    for title, layouts in groups.items():
        print(f"{title:46}  blocks request  block  banks  full  instr  regs spill flight")
        rows = [counter.count(*layout) for layout in layouts if args.only in layout[0]]
        print(*rows, sep="\n")
        if rows:
            by_request, by_block = [row.request for row in rows], [row.block for row in rows]
            tiled = [row for row in rows if row.banks is not None]
            print(
                f"sectors by request: mean {mean(by_request):.2f}, worst {max(by_request):.2f}; "
                f"by block: mean {mean(by_block):.2f}, worst {max(by_block):.2f} (target 1.15)"
            )
            if tiled:
                print(
                    f"{len(tiled)} tiled: {mean(row.full for row in tiled):.0%} full (target 80%), "
                    f"at most {max(row.registers for row in tiled)} registers (48)"
                )
            print(f"{sum(row.spilled > 0 for row in rows)} spill (target 0)\n")


if __name__ == "__main__":
    main()
