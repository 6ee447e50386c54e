"""Faster replacements for NumPy's functions that copy, gather and scatter.

Each tries `_core` first. If that declines, it converts tensors and odd arguments and tries again, and then calls NumPy.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _gpu
from ._core import Error, add_rows, copy_array, copy_masked, is_foreign, scale_array, take_rows, to_contiguous
from ._foreign import is_on_gpu
from ._tensors import as_array, as_dtype, bfloat16, holds_bfloat16, like, refuse_mixed_bfloat16

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def copyto(dst: Any, src: Any, casting: Casting = "same_kind", where: Any = True) -> None:
    """Like `numpy.copyto`, and for tensors too, on the CPU or a GPU. It casts and swaps bytes in the same pass."""
    if copy_array(dst, src, casting) if where is True else copy_masked(dst, src, casting, where):
        return
    if where is True and is_foreign(dst) and is_on_gpu(dst) and _gpu.copyto(dst, src, casting):
        return
    target, source = as_array(dst, is_written=True), as_array(src)
    has_tensor = target is not dst or source is not src
    if has_tensor and where is True and copy_array(target, source, casting):
        return
    import numpy

    if where is not True and is_plain(target):
        where, spread = as_array(where), source
        if isinstance(source, int | float | complex | numpy.generic) and not holds_bfloat16(target):
            spread = numpy.empty((), target.dtype)
            numpy.copyto(spread, source, casting)
        if copy_masked(target, spread, casting, where):
            return

    # NumPy's own copy between overlapping views is wrong for some strides.
    if (
        isinstance(target, numpy.ndarray)
        and isinstance(source, numpy.ndarray)
        and numpy.may_share_memory(target, source)
    ):
        source = source.copy(order="K")
    if not has_tensor or holds_bfloat16(target) == holds_bfloat16(source):
        numpy.copyto(target, source, casting, as_array(where))
    elif holds_bfloat16(source):
        numpy.copyto(target, cast(source, "f4"), casting, as_array(where))
    else:
        _copy_to_bfloat16(target, source, casting, as_array(where))


def scale(dst: Any, src: Any, alpha: complex, beta: complex = 0, *, conjugate: bool = False) -> None:
    """Sets `dst` to `alpha * src + beta * dst` in one pass, first conjugating `src` if asked.

    Both are arrays or tensors with any strides, of one shape and one real or complex dtype, in single or double
    precision. As in BLAS, a side whose factor is 0 may hold NaNs.
    """
    a, b = complex(alpha), complex(beta)
    scale_array(dst, src, (a.real, a.imag, b.real, b.imag), conjugate)


def _copy_to_bfloat16(target: Any, source: Any, casting: Casting, where: Any) -> None:
    """Casts through `float32`, since NumPy cannot cast to a tensor's `bfloat16`."""
    import numpy

    if casting not in ("same_kind", "unsafe"):
        raise TypeError(f"cannot cast the source to bfloat16 according to the rule {casting!r}")
    singles = numpy.empty(numpy.shape(source), "f4")
    numpy.copyto(singles, source, casting)
    numpy.copyto(target, cast(singles, bfloat16()), where=where)


def cast(array: Any, dtype: Any) -> Any:
    """A new array in C order. Unlike `astype`, it can cast a tensor's `bfloat16`."""
    import numpy

    result = numpy.empty(array.shape, dtype)
    if result.size and not copy_array(result, array, "unsafe"):
        if holds_bfloat16(array) != holds_bfloat16(result):
            raise Error(f"cannot cast between bfloat16 and {result.dtype if holds_bfloat16(array) else array.dtype}")
        numpy.copyto(result, array, "unsafe")
    return result


def ascontiguousarray(a: Any, dtype: DTypeLike | None = None, **options: Any) -> Any:
    """Like `numpy.ascontiguousarray`. Given a tensor or a CuPy array, it returns one. `dtype` may be PyTorch's."""
    copy = None if options else to_contiguous(a, dtype)
    if copy is not None:
        return copy
    if is_foreign(a) and not options and is_on_gpu(a):
        return _gpu.ascontiguousarray(a, dtype)
    import numpy

    array = as_array(a)
    if array is a:
        return numpy.ascontiguousarray(a, dtype, **options)
    array, wanted = numpy.atleast_1d(array) if array.ndim == 0 else array, as_dtype(dtype)
    if wanted is None or array.dtype == wanted:
        return (
            a
            if array.flags.c_contiguous and array.ndim == getattr(a, "ndim", None)
            else like(a, cast(array, array.dtype))
        )
    return like(a, cast(array, wanted))


def is_plain(array: Any) -> bool:
    """Whether it is a NumPy array, and not of a subclass with rules of its own, such as a masked array."""
    import numpy

    return type(array) in (numpy.ndarray, numpy.memmap)


def _as_indices(indices: Any) -> Any:
    """An array that `_core` can read in place, or None unless these are a list or a plain array of integers."""
    import numpy

    if not (type(indices) is list or is_plain(indices)):
        return None
    array = numpy.asarray(indices)
    if array.dtype.kind not in "iu":
        return None
    is_ready = array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned
    return array if is_ready else array.astype(array.dtype.newbyteorder("="), order="C")


def required_indices(indices: Any) -> Any:
    """As `_as_indices`, for the methods of `Datatype`, which have no fallback."""
    import numpy

    array = numpy.asanyarray(as_array(indices))
    converted = _as_indices(array if array.size else numpy.zeros(0, "i8"))
    if converted is None:
        raise TypeError(
            f"`indices` is a {type(array).__name__} of {array.dtype}; use a list or a plain array of integers"
        )
    return converted


def as_int64_list(entries: Any) -> Any:
    """A constructor's list as a contiguous array of `int64`, or None if it must be read one entry at a time."""
    import numpy

    try:
        array = as_array(entries)
    except Error:
        return None
    is_integer_list = is_plain(array) and array.ndim == 1 and array.dtype.kind in "iu"
    # A broadcast view may be far longer than memory could hold.
    if not is_integer_list or array.strides == (0,) or (array.dtype.kind == "u" and array.max(initial=0) >= 2**63):
        return None
    return numpy.require(array, "i8", ["C", "A"])


def take(a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise") -> Any:
    """Like `numpy.take`. Given a CPU tensor, it returns one."""
    result = take_rows(a, indices, axis, out, mode)
    if result is not None:
        return result
    table, given, target = as_array(a), as_array(indices), as_array(out, is_written=True)
    positions = _as_indices(given)
    if positions is not None and (positions is not indices or table is not a or target is not out):
        result = take_rows(table, positions, axis, target, mode)
    if result is None:
        import numpy

        refuse_mixed_bfloat16(table, target)
        numpys_take: Any = numpy.take
        result = numpys_take(table, given if positions is None else positions, axis, target, mode)
    return like(a, result) if out is None else out


def add_at(a: Any, indices: Any, b: Any) -> None:
    """Like `numpy.add.at`, and for CPU tensors too. The rows of a repeated index are added in order."""
    if add_rows(a, indices, b):
        return
    import numpy

    table, values = as_array(a, is_written=True), as_array(b)
    given = tuple(map(as_array, indices)) if isinstance(indices, tuple) else as_array(indices)
    if is_plain(table) and table.ndim:
        rows, positions = _flattened(table, given) if isinstance(given, tuple) else (table, _as_indices(given))
        addends = None if positions is None else _addends(rows, positions, values)
        if addends is not None and add_rows(rows, positions, addends):
            return
        if holds_bfloat16(table):
            table[given]  # This raises if an index is out of range.
            raise Error("a bfloat16 tensor takes only integer indices, and values that share no memory with it")
    numpy.add.at(table, given, values)


def report_sum(overflowed: bool, was_invalid: bool) -> None:
    """Makes NumPy report the floating-point errors of `add_rows` under `numpy.errstate`, by provoking them again."""
    import numpy

    largest = sys.float_info.max * overflowed
    infinity = numpy.inf if was_invalid else 0.0
    numpy.add.at(numpy.array([largest, infinity]), [0, 1], numpy.array([largest, -infinity]))


def _flattened(table: Any, indices: tuple[Any, ...]) -> tuple[Any, Any]:
    """Collapses the leading axes that a tuple of index arrays addresses into one axis, with one flat index array."""
    import numpy

    arrays = [_as_indices(each) for each in indices]
    if len(arrays) == 1:
        return table, arrays[0]
    if any(each is None for each in arrays) or not (arrays and table.flags.c_contiguous and table.size):
        return table, None
    try:
        flat = numpy.ravel_multi_index(arrays, table.shape[: len(arrays)])
    except (ValueError, TypeError):  # A negative index, or one that NumPy will refuse.
        return table, None
    return table.reshape(-1, *table.shape[len(arrays) :]), _as_indices(flat)


def _addends(table: Any, positions: Any, values: Any) -> Any:
    """The values as `add_rows` takes them, or None where NumPy would add them in a wider type, or refuse them."""
    import numpy

    if not (type(values) in (bool, int, float, complex, list) or is_plain(values) or isinstance(values, numpy.generic)):
        return None
    array = numpy.asarray(values)
    if array.dtype != table.dtype:
        if not (holds_bfloat16(table) or _adds_exactly(array, table.dtype)):
            return None
        array = cast(array, table.dtype)
    shape = table.shape[1:] if array.ndim < table.ndim else positions.shape + table.shape[1:]
    try:
        spread = array if array.shape == shape else numpy.broadcast_to(array, shape)
    except ValueError:
        return None
    return spread if spread.flags.c_contiguous else cast(spread, table.dtype)


def _adds_exactly(values: Any, dtype: Any) -> bool:
    """Whether casting the values to `dtype` first matches NumPy, which adds in a wider type and casts each sum."""
    import numpy

    kinds = values.dtype.kind + dtype.kind
    if not set(kinds) <= set("biufc"):
        return False
    if kinds == "ii" or numpy.can_cast(values.dtype, dtype):
        return True
    # Double rounding is harmless for one sum if the wider type has at least twice the precision. So a small scalar that
    # `dtype` represents exactly gives the same result either way.
    return kinds in ("if", "ff") and values.ndim == 0 and abs(values) <= 2048 and bool(values.astype(dtype) == values)
