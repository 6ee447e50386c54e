"""Makes a message for mpi4py of any strided view."""

from __future__ import annotations

import functools
from typing import Any

from ._core import Error, ForeignMemory, hindexed_block, strided
from ._numpy import from_dtype
from ._tensors import as_array


def message(view: Any) -> tuple[Any, int, Any]:
    """All the elements of an array, view or CPU tensor, in C order, as a buffer argument for any of mpi4py's calls.

    Nothing is copied. The message keeps the view and its MPI datatype alive, and a request keeps its message alive.
    """
    import numpy

    array = as_array(view)
    if not isinstance(array, numpy.ndarray):
        if hasattr(array, "__cuda_array_interface__"):
            raise Error("the array is on a GPU; pack it there with `from_array(view).pack(view)`, and send the result")
        array = numpy.asarray(memoryview(array))
    if type(array) is not numpy.ndarray:
        from ._missing import masked_bytes

        if masked_bytes(array) is not None:
            raise Error("the array has masked values, whose mask cannot be sent; pass its `.filled()` or `.data`")
    low, span, count, datatype = _described(array.dtype, array.shape, array.strides)
    address = array.__array_interface__["data"][0] + low
    memory = ForeignMemory(array, address, (1, [(span, 1)]), array.flags.writeable, ("u", 1, True))
    return memory.as_numpy(numpy.dtype("u1")), count, datatype


@functools.lru_cache(maxsize=256)
def _described(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, int, int, Any]:
    """Returns the lowest byte's offset, the span in bytes, and an MPI count and datatype relative to that byte."""
    item = from_dtype(dtype)
    ours = strided((dtype.itemsize, list(zip(shape, strides, strict=True))), item)
    # MPI's reductions take only predefined types, so a contiguous array gets one where it can.
    is_number = dtype.kind in "biufc" and dtype.isnative and dtype.char != "e"
    if is_number and ours.segments(limit=2) in ([], [(0, ours.size)]):
        from mpi4py import MPI

        return 0, ours.size, ours.elements, MPI.Datatype.fromcode(dtype.char)
    from_lowest = hindexed_block(1, [-ours.true_lb], ours)
    return ours.true_lb, ours.true_extent, 1, _self_freeing()(from_lowest.to_mpi4py())


@functools.cache
def _self_freeing() -> Any:
    """The class of a datatype that is freed once neither the cache nor any message holds it."""
    from mpi4py import MPI

    def free(datatype: Any) -> None:
        if datatype and not MPI.Is_finalized():
            datatype.Free()

    return type("Datatype", (MPI.Datatype,), {"__del__": free})
