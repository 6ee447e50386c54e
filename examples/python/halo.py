"""A halo exchange and a pencil transpose, each checked against the global array: mpiexec -n 2 python halo.py"""

import numpy as np
from mpi4py import MPI

import stridepack

N = 24
comm = MPI.COMM_WORLD
first, side = N * comm.rank, N * comm.size
whole = np.arange(N * side * side, dtype=float).reshape(N, side, side)

# The ranks divide the last axis, whose faces are the most scattered. Every axis is periodic.
grid = np.zeros((N + 2, side + 2, N + 2))
grid[1:-1, 1:-1, 1:-1] = whole[:, :, first : first + N]
halo = stridepack.Exchange.halo(comm, grid, starts=(0, 0, first), ghosts=(1, 1, 1), periods=whole.shape)
halo.run()
assert np.array_equal(grid, np.pad(whole, 1, mode="wrap")[:, :, first : first + N + 2])

# From those pencils along y to pencils along x, which divide y and are stored with z fastest.
pencils = stridepack.shared_zeros(comm, (side, N, N)).transpose()
has, wants = stridepack.Part(grid[1:-1, 1:-1, 1:-1], (0, 0, first)), stridepack.Part(pencils, (0, first, 0))
stridepack.Exchange(comm, has, wants).run()
assert np.array_equal(pencils, whole[:, first : first + N])

print(f"rank {comm.rank}: the results agree")
