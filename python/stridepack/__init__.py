"""Describe a memory layout once, and pack or unpack it faster than a hand loop.

>>> column = Datatype("uint8[3, 2][:, 1]")
>>> column.pack(b"a1b2c3")
bytearray(b'123')

NumPy and mpi4py are imported only by the functions that need them.
"""

from pathlib import Path

from ._arrays import add_at, ascontiguousarray, copyto, scale, take
from ._batch import pack_batch, unpack_batch
from ._columns import concatenate, from_columns, stack, to_columns
from ._core import (
    Batch,
    Datatype,
    Error,
    __version__,
    contiguous,
    darray,
    dup,
    hindexed,
    hindexed_block,
    hvector,
    indexed,
    indexed_block,
    resized,
    set_threads,
    struct,
    subarray,
    vector,
)
from ._ctypes import from_ctypes
from ._exchange import Exchange, Part, shared_zeros
from ._message import message
from ._mpi4py import from_mpi4py
from ._numpy import from_array, from_dtype

__all__ = [
    "Batch",
    "Datatype",
    "Error",
    "Exchange",
    "Part",
    "__version__",
    "accelerator_path",
    "add_at",
    "ascontiguousarray",
    "concatenate",
    "contiguous",
    "copyto",
    "darray",
    "dup",
    "from_array",
    "from_columns",
    "from_ctypes",
    "from_dtype",
    "from_mpi4py",
    "hindexed",
    "hindexed_block",
    "hvector",
    "indexed",
    "indexed_block",
    "message",
    "pack_batch",
    "resized",
    "scale",
    "set_threads",
    "shared_zeros",
    "stack",
    "struct",
    "subarray",
    "take",
    "to_columns",
    "unpack_batch",
    "vector",
]


def accelerator_path() -> Path:
    """The path of the MPI accelerator library that came with the package, for `LD_PRELOAD`."""
    return Path(__file__).resolve().with_name("libstridepack_mpi.so")
