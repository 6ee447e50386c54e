"""Types from NumPy's dtypes and views."""

from __future__ import annotations

import ctypes
import math
from typing import TYPE_CHECKING, Any, cast

from . import _foreign
from ._core import Datatype, contiguous, element, strided, view_of
from ._ctypes import from_ctypes
from ._records import record

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def from_dtype(dtype: DTypeLike) -> Datatype:
    """The type of one element. A structured dtype packs its fields in their order, without padding."""
    import numpy

    dtype = numpy.dtype(dtype)
    if dtype.hasobject:
        raise TypeError(f"the dtype {dtype} holds Python objects, which are pointers; select the other fields")
    if dtype.subdtype:
        item, shape = dtype.subdtype
        return contiguous(math.prod(shape), from_dtype(item))
    # A numeric dtype may have fields too, but they are only views of its bytes.
    if dtype.kind == "V" and dtype.names is not None and dtype.fields is not None:
        fields = [dtype.fields[name] for name in dtype.names]
        # Not a generator: resuming one takes C stack at each level of nesting.
        return record([(field[1], from_dtype(field[0])) for field in fields], dtype.itemsize)
    if dtype.type.__name__ == "bfloat16" and dtype.isnative:
        return Datatype("bfloat16")
    if dtype.kind == "S":
        return contiguous(dtype.itemsize, "char")
    if dtype.kind == "U":
        return contiguous(dtype.itemsize // 4, element("u", 4, native=dtype.isnative))
    return element("i" if dtype.kind in "mM" else dtype.kind, dtype.itemsize, native=dtype.isnative)


def from_array(array: Any) -> Datatype:
    """The type of all the elements of an array or view, in C order.

    The type's methods accept this array, or any other with the same shape and strides.
    """
    if _foreign.is_foreign(array):
        # Only its layout is read, and ordering a stream would ruin the capture of a graph.
        foreign = _foreign.read(array, _foreign.NO_STREAM)
        return strided(view_of(foreign.memory), foreign.item())
    view, ctype = view_of(array), type(array)
    while issubclass(ctype, ctypes.Array):
        ctype = cast(Any, ctype)._type_
    # The buffer protocol misstates a structure that is packed or derived.
    if issubclass(ctype, ctypes.Structure | ctypes.Union):
        return strided(view, from_ctypes(ctype))

    import numpy

    dtype = array.dtype if isinstance(array, numpy.ndarray) else numpy.asarray(memoryview(array)).dtype
    return strided(view, from_dtype(dtype))
