"""Types from NumPy's dtypes and views."""

from __future__ import annotations

import ctypes
import math
from typing import TYPE_CHECKING, Any, cast

from ._core import Datatype, contiguous, element, read_foreign, strided, view_of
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
    if (memory := read_foreign(array)) is not None:
        kind, size, is_native = memory.element
        item = element(kind, size, native=is_native) if memory.record is None else from_dtype(memory.record)
        return strided(view_of(memory), item if memory.lanes == 1 else contiguous(memory.lanes, item))
    view, ctype = view_of(array), type(array)
    while issubclass(ctype, ctypes.Array):
        ctype = cast(Any, ctype)._type_
    # The buffer protocol gives a wrong format for a structure that is packed or inherits fields, so ask ctypes.
    if issubclass(ctype, ctypes.Structure | ctypes.Union):
        return strided(view, from_ctypes(ctype))

    import numpy

    dtype = array.dtype if isinstance(array, numpy.ndarray) else numpy.asarray(memoryview(array)).dtype
    return strided(view, from_dtype(dtype))
