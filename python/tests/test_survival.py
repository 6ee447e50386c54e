"""The package with little memory, in a forked child, and on a small stack. Each case runs in its own process."""

import subprocess
import sys

import pytest

SHORT_OF_MEMORY = """
import itertools, os, resource, stridepack as sp
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + (64 << 20),) * 2)
class Lazy:
    def __init__(self, value): self.value = value
    def __len__(self): return 1 << 40
    def __getitem__(self, index): return self.value
column, byte = sp.vector(1 << 40, 1, 2, "int8"), sp.Datatype("byte")
try:
    {}
except MemoryError:
    assert column.segments(limit=2) == [(0, 1), (2, 1)]
else:
    raise SystemExit("it did not fail")
"""

FORK = """
import os, random, signal, sys, threading, numpy as np, stridepack as sp
sys.setswitchinterval(1e-6)
at, memory = [3 * i + random.randrange(2) for i in range(100_000)], np.zeros(300_000, "i4")
def use(datatype):
    datatype.pack(memory, external32=True), hash(datatype), sp.copyto(np.empty(100_000, "i4"), memory[::3])
for _ in range(20):
    datatype = sp.indexed_block(1, at, "int32")
    thread = threading.Thread(target=use, args=[datatype])
    thread.start()
    if (child := os.fork()) == 0:
        signal.alarm(20), use(datatype), os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    thread.join()
"""

SMALL_STACK = """
import ctypes, pickle, threading, numpy as np, stridepack as sp, stridepack._drawing
from concurrent.futures import ThreadPoolExecutor
# A record takes two of the 256 levels.
dtype, ctype = np.dtype("i4"), ctypes.c_int32
for _ in range(128):
    dtype = np.dtype([("a", "i4"), ("b", dtype)])
    ctype = type("S", (ctypes.Structure,), {"_fields_": [("a", ctypes.c_int32), ("b", ctype)]})
def use():
    deepest = sp.Datatype("int32")
    for level in range(256):
        deepest = sp.struct([1, 1], [0, 8 + 4 * (level % 3)], ["int32", deepest])
    for datatype in [deepest, sp.from_dtype(dtype), sp.from_ctypes(ctype)]:
        memory, other = bytearray(datatype.extent), bytearray(datatype.extent)
        datatype.unpack(datatype.pack(memory, external32=True), memory, external32=True)
        datatype.accumulate(datatype.pack_range(memory, 8, out=bytearray(8)), memory, offset=8)
        twin = pickle.loads(pickle.dumps(datatype))
        datatype.copy(memory, out=other, out_type=twin)
        assert datatype.segments() == sp.Datatype(str(datatype)).segments() and twin == datatype
        repr(datatype), datatype._repr_svg_()
threading.stack_size(64 << 10)
ThreadPoolExecutor().submit(use).result()
"""


def run(program: str) -> None:
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


@pytest.mark.parametrize(
    "call",
    [
        "column.segments(limit=1 << 39)",
        "column.segments(limit=3_000_000)",
        "sp.resized(0, 0, byte).pack(b'a', 1 << 40)",
        "sp.indexed_block(1, itertools.count(), byte)",
        "sp.hindexed(range(1 << 40), [], byte)",
        "sp.struct([], [], Lazy(byte))",
        "sp.darray(1, 0, [1], Lazy('none'), [1], [1], 'c', byte)",
    ],
)
def test_an_allocation_that_follows_an_argument_raises_memory_error(call: str) -> None:
    run(SHORT_OF_MEMORY.format(call))


def test_a_child_of_fork_uses_a_type_that_another_thread_was_using() -> None:
    run(FORK)


def test_the_deepest_types_work_on_a_small_stack() -> None:
    run(SMALL_STACK)
