"""Views go to and from mpi4py as they are."""

import gc
import weakref

import numpy as np
from mpi4py import MPI

import stridepack as sp

comm = MPI.COMM_SELF
grid = np.arange(6000.0).reshape(10, 20, 30)
records = np.zeros(50, np.dtype("u1,f8,i2", align=True))
records["f1"] = np.arange(50)
for view in grid, grid[:, 3], grid[::-1, ::3, 5].T, grid[:0], grid.astype(">f4")[1], records[::2], grid[1, 2, 3, ...]:
    dense, back = np.zeros(view.shape, view.dtype), np.zeros(view.shape + (2,), view.dtype)
    comm.Sendrecv(sp.message(view), 0, recvbuf=sp.message(dense), source=0)
    comm.Allgather(sp.message(dense), sp.message(back[..., 1]))
    assert np.array_equal(dense, view) and np.array_equal(back[..., 1], view)
    assert np.array_equal(back[..., 0], np.zeros_like(dense))

# The other end may be a plain array, and a contiguous message may be reduced.
plain = np.zeros((10, 20))
comm.Sendrecv(sp.message(grid[..., 0]), 0, recvbuf=plain, source=0)
comm.Allreduce(MPI.IN_PLACE, sp.message(plain))
assert np.array_equal(plain, grid[..., 0])

# Only the requests hold the source, and the two datatypes, which are pushed out of the cache.
source, target = grid.copy(), np.zeros_like(grid)
alive = weakref.ref(source)
requests = [comm.Recv_init(sp.message(target[:, :, ::-2]), 0), comm.Send_init(sp.message(source[:, :, ::2]), 0)]
del source
for length in range(2, 300):
    sp.message(np.zeros(2 * length)[::2])
gc.collect()
assert alive() is not None
MPI.Prequest.Startall(requests)
MPI.Request.Waitall(requests)
assert np.array_equal(target[:, :, ::-2], grid[:, :, ::2]) and not target[:, :, ::2].any()
for request in requests:
    request.Free()
del requests, request
assert alive() is None

request = comm.Irecv(sp.message(target[0].T), 0)
comm.Isend(sp.message(np.broadcast_to(7.0, (30, 20))), 0).Wait()
request.Wait()
assert (target[0] == 7).all()
try:
    comm.Irecv(sp.message(np.broadcast_to(7.0, 3)), 0)
except (BufferError, ValueError):
    pass
else:
    raise AssertionError("a read-only view was received into")
