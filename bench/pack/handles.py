"""Runs handles.c, and finds the bytes of code in each conversion."""

import re
from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, CAPI, SCRATCH, linking, output, release, rows_of, scratch

WAYS = ["table, to an integer", "chain, to an integer", "table, from one", "chain, from one"]


def run(_: Namespace) -> list[Series]:
    names = re.findall(r"^#define (SPK_\w+) \(\(struct spk_type", (CAPI / "include/stridepack.h").read_text(), re.M)
    scratch("predefined.inc").write_text("".join(f"HANDLE({name})\n" for name in names))
    program, folders = scratch("handles"), [f"-I{SCRATCH}", f"-I{BENCH / 'common'}"]
    output(["cc", "-O2", *folders, BENCH / "pack/handles.c", *linking(), "-o", program])
    figures = [
        ("Nanoseconds a call", way, handle, float(time))
        for handle, *times in rows_of([program])
        for way, time in zip(WAYS, times, strict=True)
    ]
    symbols = output(["nm", "-S", "-t", "d", "-C", release() / "libstridepack.so", program])
    found = re.findall(r"^\d+ (\d+) . (\S*(?:(?:spk_type|chain)_(?:c2f|f2c)|BY_HANDLE))$", symbols, re.M)
    return gathered([*figures, *(("Symbol", "bytes", name, float(size)) for size, name in found)], is_speedup=False)
