"""What an array says beyond its bytes: a mask, a unit, a missing time. `_core` calls these before it moves any."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy

from ._core import Error


def _unit(array: Any) -> Any:
    """That of a date or duration, or of an array of Astropy's or unyt's. None for any other."""
    if not isinstance(array, numpy.ndarray):
        return None
    if array.dtype.kind in "mM":
        return array.dtype.name
    # A record array would give its field of that name.
    return None if array.dtype.names else getattr(array, "unit", getattr(array, "units", None))


def _hides_values(array: Any) -> bool:
    """Whether it is a masked array, of NumPy's or Astropy's, with some value masked."""
    if not (isinstance(array, numpy.ndarray) and hasattr(type(array), "mask")):
        return False
    masked: Any = array
    # A structured array's mask has a flag for each field.
    return bool(numpy.ascontiguousarray(masked.mask).view(bool).any())


def warn_of_masks_and_units(source: Any, target: Any) -> None:
    if _hides_values(source):
        _warn("the source has masked values, which are moved without their mask; pass its `.filled()` or `.data`")
    if _hides_values(target):
        _warn("the target has masked values, which are overwritten but stay masked; pass its `.data`")
    read, written = _unit(source), _unit(target)
    if read is not None and written is not None and read != written:
        _warn(f"the source is in {read} and the target in {written}, but values are not converted; convert one first")


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=3)


def _times(array: Any) -> Iterator[Any]:
    """The array, or each of its fields, if it holds dates or durations."""
    pending = [array] if isinstance(array, numpy.ndarray) else []
    while pending:
        part = numpy.asarray(pending.pop())
        if part.dtype.kind in "mM":
            yield part
        elif part.dtype.kind == "V":
            pending += [part[name] for name in part.dtype.names or ()]


def refuse_missing_times(source: Any, target: Any, is_source_whole: bool, is_target_whole: bool) -> None:
    """For a call that combines values. A NaT is an error in an array that takes part whole, and else a warning."""
    has_nat = [any(numpy.isnat(times).any() for times in _times(array)) for array in (source, target)]
    message = "NaT would be combined as if it were a number; use NumPy's functions on arrays that hold it"
    if (has_nat[0] and is_source_whole) or (has_nat[1] and is_target_whole):
        raise Error(message)
    if any(has_nat):
        _warn(message)
