"""A halo exchange of views that are not contiguous, by packing them and as messages."""

from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import stridepack

SIDE = 32
world = MPI.COMM_WORLD
comm = world.Create_cart(MPI.Compute_dims(world.size, 3)[::-1], periods=[True] * 3)


def layer(grid: NDArray[Any], axis: int, index: int) -> NDArray[Any]:
    """A view of one layer across an axis, without its edges."""
    return grid[tuple(index if each == axis else slice(1, -1) for each in range(3))]


def exchange_packed(grid: NDArray[Any]) -> None:
    """stridepack packs each view, and MPI moves plain arrays."""
    buffer = np.empty((SIDE, SIDE))
    for axis in range(3):
        face = stridepack.from_array(layer(grid, axis, 0))  # keep these, in a real time loop
        for step, inner, ghost in [(-1, 1, -1), (1, -2, 0)]:
            source, destination = comm.Shift(axis, step)
            comm.Sendrecv_replace(face.pack(layer(grid, axis, inner), out=buffer), destination, source=source)
            face.unpack(buffer, layer(grid, axis, ghost))


def exchange_in_place(grid: NDArray[Any]) -> None:
    """MPI gets each view where it lies, with a datatype that describes it."""
    for axis in range(3):
        for step, inner, ghost in [(-1, 1, -1), (1, -2, 0)]:
            source, destination = comm.Shift(axis, step)
            out, back = (stridepack.message(layer(grid, axis, at)) for at in (inner, ghost))
            comm.Sendrecv(out, destination, recvbuf=back, source=source)


first = np.zeros((SIDE + 2,) * 3)
first[1:-1, 1:-1, 1:-1] = 1 + np.random.default_rng(comm.rank).random((SIDE,) * 3)
second = first.copy()
exchange_packed(first)
exchange_in_place(second)
assert np.array_equal(first, second) and np.count_nonzero(first) == SIDE**3 + 6 * SIDE**2
print(f"rank {comm.rank}: the ghosts agree")
