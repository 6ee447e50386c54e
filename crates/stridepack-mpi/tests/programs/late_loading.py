"""mpi4py loads its MPI late and locally, and asks by weak imports which functions it has."""

import zlib
from array import array
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
strided = MPI.INT.Create_vector(3000, 2, 3)
marked = strided.Create_hvector(1, 1, 7000001).Commit()
out, back = (array("i", range(world.rank + start, world.rank + start + 20_000)) for start in (0, 50_000))
digests = []

MPI.Request.Waitall([world.Irecv([back, 1, marked], left), world.Isend([out, 1, marked], right)])
digests.append(zlib.crc32(back))
world.Allgather([out, 1, marked], [back, 1, marked])
digests.append(zlib.crc32(back))
marked.Free()
strided.Free()

Path(f"transcript.{world.rank}").write_text(f"{digests} {world.allgather(world.rank)}\nfinished\n")
Path(f"expected.{world.rank}").write_text("7000001\tmpi4py\thandled send;handled receive;handled collective\n")
