"""Types from `ctypes`."""

import ctypes
import sys
from collections.abc import Iterable
from typing import Any

from ._core import Datatype, Error, contiguous, element
from ._records import record

_KINDS = {code: kind for kind, codes in dict(i="bhilq", u="BHILQ", f="fdg", b="?", c="FDG").items() for code in codes}
_TEXT = {"c": "char", "u": "wchar"}


def from_ctypes(ctype: type[Any], *, skip: Iterable[str] = ()) -> Datatype:
    """The type of a ctypes number, array or structure.

    Pointers, unions and bit-fields are refused. `skip` names fields to leave out, as "name" or "inner.name".
    """
    if not isinstance(ctype, type):
        raise TypeError(f"`ctype` is an instance of {type(ctype).__name__}; pass the class")
    skipped = dict.fromkeys([skip] if isinstance(skip, str) else skip, False)
    datatype = _convert(ctype, "", skipped)
    if unknown := [name for name, found in skipped.items() if not found]:
        raise Error(f"{ctype.__name__} has no field {unknown[0]!r} to skip; check its spelling")
    return datatype


def _refusal(path: str, ctype: type[Any], what: str) -> TypeError:
    fix = f"; leave it out with skip=[{path!r}]" if path else ""
    return TypeError(f"{path or ctype.__name__} is {what}, which cannot be packed{fix}")


def _convert(ctype: type[Any], path: str, skipped: dict[str, bool]) -> Datatype:
    if issubclass(ctype, ctypes.Array):
        array: Any = ctype
        return contiguous(array._length_, _convert(array._type_, path, skipped))
    if issubclass(ctype, ctypes.Structure):
        return record(_members(ctype, path, skipped), ctypes.sizeof(ctype))
    if issubclass(ctype, ctypes.Union):
        raise _refusal(path, ctype, "a union")
    code = getattr(ctype, "_type_", None)
    if code in _TEXT:
        return Datatype(_TEXT[code])
    if code not in _KINDS:
        raise _refusal(path, ctype, "a pointer or not a ctypes type")
    return element(_KINDS[code], ctypes.sizeof(ctype), native=_is_native(ctype))


def _is_native(ctype: type[Any]) -> bool:
    swapped = getattr(ctype, "__ctype_be__" if sys.byteorder == "little" else "__ctype_le__", None)
    return swapped is None or not issubclass(ctype, swapped)


def _members(structure: type[Any], path: str, skipped: dict[str, bool]) -> list[tuple[int, Datatype]]:
    # Not a generator: resuming one takes C stack at each level of nesting, and a plain call does not.
    members = []
    for owner in reversed(structure.__mro__):
        for name, ctype, *bits in vars(owner).get("_fields_", ()):
            inner = f"{path}.{name}" if path else name
            if inner in skipped:
                skipped[inner] = True
            elif bits:
                raise _refusal(inner, ctype, "a bit-field")
            else:
                members.append((vars(owner)[name].offset, _convert(ctype, inner, skipped)))
    return members
