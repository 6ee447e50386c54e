"""Finds the values that an array marks as missing, by a mask or as NaT. `_core` refuses to move them as numbers."""

from collections.abc import Iterator
from typing import Any

import numpy


def _fields(array: Any) -> Iterator[Any]:
    """The array, or each of its innermost fields."""
    pending = [array]
    while pending:
        part = pending.pop()
        if part.dtype.kind == "V" and part.dtype.names is not None:
            pending += [part[name] for name in part.dtype.names]
        else:
            yield part


def _marked(array: Any, flagged: list[tuple[Any, Any]]) -> Any:
    """A byte array that mirrors the array's memory, with 1 in each byte of a flagged value. None if there are none."""
    flagged = [(part, flags) for part, flags in flagged if flags.any()]
    if not flagged:
        return None
    ends = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    lowest = array.ctypes.data + sum(min(end, 0) for end in ends)
    marks = numpy.zeros(sum(map(abs, ends)) + array.itemsize, "u1")
    for part, flags in flagged:
        shape, strides = (*part.shape, part.itemsize), (*part.strides, 1)
        numpy.ndarray(shape, "u1", marks.data, part.ctypes.data - lowest, strides)[flags] = 1
    return marks


def masked_bytes(array: Any) -> Any:
    """Marks the masked bytes of a NumPy or Astropy array. A structured array's mask has a flag for each field."""
    if not hasattr(type(array), "mask"):
        return None
    values, mask = numpy.asarray(array), numpy.asarray(array.mask)
    if mask.shape != values.shape or (values.dtype.names and not mask.dtype.names):
        return _marked(values, [(values, numpy.broadcast_to(mask, values.shape))])
    return _marked(values, list(zip(_fields(values), _fields(mask), strict=True)))


def nat_bytes(array: Any) -> Any:
    values = numpy.asarray(array)
    return _marked(values, [(part, numpy.isnat(part)) for part in _fields(values) if part.dtype.kind in "mM"])
