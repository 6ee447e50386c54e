"""The planned exchange, on two ranks."""

import gc
import weakref

import numpy as np
from mpi4py import MPI

import stridepack as sp

comm = MPI.COMM_WORLD
rank, ranks = comm.rank, comm.size


def refused(call, words):
    try:
        call()
    except sp.Error as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"it was not refused for: {words}")


# Several arrays, one of records, and the plan keeps them alive.
ring = (np.arange(-1, 5) + 4 * rank) % (4 * ranks)
numbers = ring * [0.0, 1, 1, 1, 1, 0]
records = np.rec.fromarrays([numbers, -numbers], np.dtype("i1, f8", align=True)).view(np.ndarray)
plan = sp.Exchange.halo(comm, [numbers, records], [4 * rank], [1], [4 * ranks])
held = weakref.ref(numbers)
del numbers
gc.collect()
plan.start()
refused(plan.run, "wait for it")
plan.wait()
assert held().tolist() == records["f0"].tolist() == (-records["f1"]).tolist() == ring.tolist()
assert "bytes by" in str(plan)

# Backwards, on another array.
plan, ones = sp.Exchange.halo(comm, np.zeros(6), [4 * rank], [1], [4 * ranks]), np.ones(6)
plan.run(ones, backwards="sum")
assert ones.tolist() == [1, 2, 1, 1, 2, 1]
refused(lambda: plan.run(np.ones(7)), "shape")
refused(lambda: plan.run(np.ones(6, "i8")), "int64")
refused(lambda: plan.run(np.ma.ones(6)), "mask")

# From shared memory to block-cyclic columns, in another number and byte order.
whole = np.arange(12.0 * ranks * 12 * ranks).reshape(12 * ranks, -1)
rows = sp.shared_zeros(comm, (12, 12 * ranks))
rows[:] = whole[12 * rank : 12 * rank + 12]
dealt = np.zeros((12 * ranks, 12), ">f4", order="F")
plan = sp.Exchange(comm, sp.Part(rows, (12 * rank, 0)), sp.Part(dealt, (0, 3 * rank), blocks=(1, 3), grid=(1, ranks)))
plan.run()
assert np.array_equal(dealt, whole[:, np.arange(12 * ranks) // 3 % ranks == rank])
rows[:] = 0
plan.run(backwards="replace")
assert np.array_equal(rows, whole[12 * rank : 12 * rank + 12])

# One rank's mistake is every rank's error.
for wrong, words in [
    (np.zeros(6, "f4"), "float32"),
    (np.zeros(6, object), "rank 1"),
    (np.broadcast_to(0.0, 6), "rank 1"),
    (np.zeros((6, 1)), "2 axes"),
    ("text", "rank 1"),
]:
    refused(lambda wrong=wrong: sp.Exchange.halo(comm, wrong if rank == 1 else np.zeros(6), [4 * rank], [1]), words)
refused(lambda: sp.shared_zeros(comm, -1 if rank == 1 else 8), "rank 1")
seconds, years = sp.Part(np.zeros(4, "M8[s]"), [4 * rank]), sp.Part(np.zeros(4, "M8[Y]"), [0])
refused(lambda: sp.Exchange(comm, seconds, years), "not a cast")
