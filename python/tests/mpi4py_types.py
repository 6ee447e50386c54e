"""Each constructor goes to mpi4py and back, and packs the same there."""

import sys

import numpy as np
from mpi4py import MPI

import stridepack as sp

ITEM = "resized(-2, 14, struct([1, 2], [0, 4], [int16, float32]))"
memory = np.arange(4000, dtype="u2").view("u1") % 61

for notation in [
    "double_int",
    "float16",
    f"dup({ITEM})",
    f"contiguous(3, {ITEM})",
    f"vector(3, 2, 4, {ITEM})",
    f"hvector(3, 2, 50, {ITEM})",
    f"indexed([2, 1], [5, 0], {ITEM})",
    f"hindexed([2, 1], [40, 0], {ITEM})",
    f"indexed_block(2, [5, 0], {ITEM})",
    f"hindexed_block(2, [48, 0], {ITEM})",
    "subarray([4, 5], [2, 3], [1, 1], fortran, complex128)",
    "darray(4, 1, [9, 2, 6], [cyclic, none, block], [2, -1, -1], [2, 1, 2], c, int32)",
]:
    ours = sp.Datatype(notation)
    theirs = ours.to_mpi4py()
    packed = bytearray(2 * ours.size)
    MPI.COMM_SELF.Sendrecv([memory, 2, theirs], 0, recvbuf=[packed, MPI.BYTE], source=0)
    back = sp.from_mpi4py(theirs)
    assert packed == ours.pack(memory, 2) == back.pack(memory, 2), notation
    assert (ours.lb, ours.extent) == theirs.Get_extent() == (back.lb, back.extent), notation
    theirs.Free()

# A pair keeps its elements, so the MPI converts them as we do.
pair = sp.Datatype("two_int")
theirs, packed = pair.to_mpi4py(), bytearray(pair.size)
theirs.Pack_external("external32", memory[: pair.size], packed, 0)
assert packed == pair.pack(memory, 1, external32=True) == sp.from_mpi4py(theirs).pack(memory, 1, external32=True)
theirs.Free()

# A stride in items that overflows MPI's `int` is given in bytes.
wide = sp.vector(2, 1, 3_000_000_000, "int16")
theirs = wide.to_mpi4py()
assert sp.from_mpi4py(theirs).segments() == wide.segments()
theirs.Free()

# The deepest type goes both ways with few Python frames.
deepest = sp.Datatype("int32")
for _ in range(255):
    deepest = sp.contiguous(1, deepest)
sys.setrecursionlimit(100)
theirs = deepest.to_mpi4py()
assert sp.from_mpi4py(theirs).segments() == [(0, 4)]
theirs.Free()
