"""Splits a structured array into its fields, and joins arrays side by side.

NumPy makes a pass over the whole of the interleaved array for each part. These functions make one for all of them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._arrays import Casting, copyto, is_plain
from ._core import Error, copy_side_by_side, fill_fields, stack_last
from ._tensors import as_array, as_dtype, holds_bfloat16, like, refuse_mixed_bfloat16

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

# Below this size our set-up costs more than NumPy's copy.
_MIN_BYTES = 128 << 10
_MIN_BYTES_PER_PART = 16 << 10
# Parts that are interleaved in wider pieces than this share few cache lines, so each is copied separately.
_MAX_INTERLEAVED_BYTES = 256
# Below this size the result stays in the last-level cache, and NumPy is faster for two or three parts of 8-byte or
# wider numbers.
_CACHED_BYTES = 16 << 20


def _copy_parts(pairs: list[tuple[Any, Any]], casting: Casting, total_bytes: int) -> None:
    """Copies each source to its target. No target shares memory with a source."""
    if total_bytes < _MIN_BYTES or not copy_side_by_side(pairs, casting):
        for target, source in pairs:
            copyto(target, source, casting)


def to_columns(records: NDArray[Any], names: Sequence[str] | None = None) -> dict[str, NDArray[Any]]:
    """Each field of a structured array, or each that `names` lists, as a new contiguous array."""
    import numpy

    if records.dtype.names is None:
        raise TypeError(f"`records` has the dtype {records.dtype}, which has no fields; pass a structured array")
    records = numpy.asarray(records) if isinstance(records, numpy.recarray) else records
    chosen = records.dtype.names or () if names is None else names
    if records.nbytes < _MIN_BYTES or not is_plain(records):
        return {name: records[name].copy() for name in chosen}
    fields = {name: records[name] for name in chosen}
    columns = {name: numpy.empty(field.shape, field.dtype) for name, field in fields.items()}
    _copy_parts([(columns[name], field) for name, field in fields.items()], "no", records.nbytes)
    return columns


def from_columns(
    columns: Mapping[str, Any], dtype: DTypeLike | None = None, *, out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """A structured array with a field for each column. The columns are cast as `copyto` would cast them.

    Without `dtype` or `out`, the fields are packed, and a column's axes after the first make its field an array. Fields
    that have no column are zero in a new array, and are left unchanged in `out`.
    """
    if out is not None and dtype is None and fill_fields(out, columns):
        return out
    import numpy

    if out is None and set(map(type, columns.values())) == {numpy.ndarray}:
        records = _new_records(columns, dtype)
        if fill_fields(records, columns):
            return records

    arrays = {name: numpy.asanyarray(as_array(column)) for name, column in columns.items()}
    if any(hasattr(type(array), "mask") or holds_bfloat16(array) for array in arrays.values()):
        raise Error("a column is masked or is a bfloat16 tensor, which a field cannot hold; pass plain arrays")
    if out is None:
        out = _new_records(arrays, dtype)
    elif dtype is not None:
        raise TypeError("`dtype` and `out` were both given; pass only one")
    pairs = []
    for name, array in arrays.items():
        if name not in (out.dtype.names or ()):
            raise Error(f"the column {name!r} has no field in {out.dtype}; rename it or leave it out")
        field = out[name]
        if field.shape != array.shape:
            raise Error(f"the column {name!r} has shape {array.shape}, but its field has {field.shape}")
        if not numpy.can_cast(array.dtype, field.dtype, "same_kind"):
            raise TypeError(f"the column {name!r} holds {array.dtype}, but its field {field.dtype}; cast it first")
        pairs.append((field, array.copy() if numpy.may_share_memory(array, out) else array))
    _copy_parts(pairs, "same_kind", out.nbytes)
    return out


def _new_records(arrays: Mapping[str, Any], dtype: DTypeLike | None) -> NDArray[Any]:
    import numpy

    if not arrays:
        raise Error("there are no columns, so the array's length is not known; pass at least one")
    name, first = next(iter(arrays.items()))
    if dtype is None:
        return numpy.empty(first.shape[:1], [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])
    record: Any = numpy.dtype(dtype)
    field_axes = record[name].ndim if name in (record.names or ()) else 0
    return numpy.zeros(first.shape[: first.ndim - field_axes], record)


def concatenate(
    arrays: Any,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Any:
    """Like `numpy.concatenate`. Given CPU tensors, it returns one."""
    return _join("concatenate", arrays, axis, out, dtype, casting)


def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Any:
    """Like `numpy.stack`. Given CPU tensors, it returns one."""
    if dtype is None and casting == "same_kind" and (result := stack_last(arrays, axis, out)) is not None:
        return result
    return _join("stack", arrays, axis, out, dtype, casting)


def _join(name: str, arrays: Any, axis: int | None, out: Any, dtype: Any, casting: Casting) -> Any:
    import numpy

    is_list = isinstance(arrays, (list, tuple)) and arrays
    is_small = is_list and set(map(type, arrays)) == {numpy.ndarray} and arrays[0].nbytes < _MIN_BYTES_PER_PART
    if not is_list or (is_small and (out is None or type(out) is numpy.ndarray) and dtype is None):
        return getattr(numpy, name)(arrays, axis, out, dtype=dtype, casting=casting)
    parts, target, dtype = [as_array(each) for each in arrays], as_array(out, is_written=True), as_dtype(dtype)
    has_tensor, result = parts[0] is not arrays[0] or target is not out, None
    if has_tensor:
        refuse_mixed_bfloat16(*parts, target, None if dtype is None else numpy.empty(0, dtype))
    size = getattr(parts[0], "nbytes", 0)
    is_large = size >= _MIN_BYTES_PER_PART and size * len(parts) >= _MIN_BYTES
    # Contiguous arrays joined along axis 0 are one `memcpy` each in NumPy too, so leave them to it.
    if is_large and type(axis) is int and all(map(is_plain, parts)) and (axis or not _are_alike(parts, target, dtype)):
        result = _join_in_one_pass(parts, axis, target, dtype, casting, adds_axis=name == "stack")
    if result is None:
        result = getattr(numpy, name)(parts, axis, target, dtype=dtype, casting=casting)
    return like(arrays[0], result) if out is None else out


def _are_alike(parts: list[Any], out: Any, dtype: Any) -> bool:
    """Whether all are contiguous, and none is to be cast."""
    arrays = parts if out is None else [*parts, out]
    return dtype is None and all(is_plain(it) and it.flags.c_contiguous and it.dtype == parts[0].dtype for it in arrays)


def _is_in_c_order(array: Any) -> bool:
    """Whether its strides decrease, with or without gaps. NumPy's result is in C order for such inputs."""
    strides = [abs(stride) for length, stride in zip(array.shape, array.strides, strict=True) if length > 1]
    return strides == sorted(strides, reverse=True)


def _join_in_one_pass(parts: list[Any], axis: int, out: Any, dtype: Any, casting: Casting, *, adds_axis: bool) -> Any:
    """Returns None to leave the call to NumPy. That includes all invalid arguments, so NumPy raises the error."""
    import numpy

    rank = parts[0].ndim + adds_axis
    if not -rank <= axis < rank or any(part.ndim != parts[0].ndim for part in parts):
        return None
    axis %= rank
    leading = (slice(None),) * axis
    parts = [part[(*leading, None)] for part in parts] if adds_axis else parts
    before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
    if any((part.shape[:axis], part.shape[axis + 1 :]) != (before, after) for part in parts):
        return None
    shape = (*before, sum(part.shape[axis] for part in parts), *after)
    if out is None:
        is_numeric = all(part.dtype.kind in "biufc" or holds_bfloat16(part) for part in parts)
        if not (is_numeric and all(map(_is_in_c_order, parts))):
            return None
        out = numpy.empty(shape, numpy.result_type(*{part.dtype for part in parts}) if dtype is None else dtype)
    elif dtype is not None or not is_plain(out) or any(numpy.may_share_memory(out, part) for part in parts):
        return None
    if (
        out.shape != shape
        or out.dtype.kind in "SU"
        or not all(numpy.can_cast(it.dtype, out.dtype, casting) for it in parts)
    ):
        return None

    rows = math.prod(before)
    takes_turns = rows > 1 and out.nbytes <= rows * len(parts) * _MAX_INTERLEAVED_BYTES
    is_interleaved = takes_turns and out.size == rows * len(parts) and out.flags.c_contiguous
    if is_interleaved and all(part.flags.c_contiguous for part in parts):
        planes = [part.reshape(-1) for part in parts]
        if stack_last(planes, -1, out.reshape(rows, -1)) is not None:
            return out
    if len(parts) < 4 and out.itemsize >= 8 and out.size == rows * len(parts) and out.nbytes < _CACHED_BYTES:
        return None
    pairs, start = [], 0
    for part in parts:
        pairs.append((out[(*leading, slice(start, start + part.shape[axis]))], part))
        start += part.shape[axis]
    if takes_turns:
        if axis > 1 and all(array.flags.c_contiguous for array in (out, *parts)):
            pairs = [(target.reshape(rows, -1), source.reshape(rows, -1)) for target, source in pairs if source.size]
        return out if copy_side_by_side(pairs, casting) else None
    for target, source in pairs:
        copyto(target, source, casting)
    return out
