"""Converts datatypes to and from mpi4py. Each level is resized where the two libraries' bounds would differ."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _core
from ._core import Datatype, Error

if TYPE_CHECKING:
    from mpi4py import MPI


@dataclass
class _Decoded:
    """One mpi4py type whose subtypes are being converted."""

    datatype: MPI.Datatype
    combiner: str
    arguments: dict[str, Any]
    subtypes: list[MPI.Datatype]
    converted: list[Datatype] = field(default_factory=list)


def from_mpi4py(datatype: MPI.Datatype) -> Datatype:
    """Converts an mpi4py datatype to a `Datatype` with the same type map and bounds."""
    # An explicit stack keeps the deepest types clear of Python's recursion limit.
    stack = [_decode(datatype)]
    try:
        while True:
            top = stack[-1]
            if len(top.converted) < len(top.subtypes):
                stack.append(_decode(top.subtypes[len(top.converted)]))
                continue
            ours = _element(top.datatype) if top.datatype.is_predefined else _derived(top)
            lb, extent = top.datatype.Get_extent()
            if (ours.lb, ours.extent) != (lb, extent):
                ours = _core.resized(lb, extent, ours)
            _free_subtypes(stack.pop())
            if not stack:
                return ours
            stack[-1].converted.append(ours)
    finally:
        for unfinished in reversed(stack):
            _free_subtypes(unfinished)


def _decode(datatype: MPI.Datatype) -> _Decoded:
    if datatype.is_predefined:
        return _Decoded(datatype, "NAMED", {}, [])
    item, combiner, arguments = datatype.decode()
    return _Decoded(datatype, combiner, arguments, arguments.pop("datatypes", [item]))


def _free_subtypes(decoded: _Decoded) -> None:
    for subtype in decoded.subtypes:
        if not subtype.is_predefined:
            subtype.Free()


def _element(datatype: MPI.Datatype) -> Datatype:
    name = datatype.Get_name()
    try:
        named = Datatype(name) if name.isidentifier() else None
    except Error:
        named = None
    if named and named.size == datatype.size:
        return named
    if datatype.size not in (0, datatype.extent):
        raise Error(f"the predefined type {name!r} is not known, and has padding; describe it as a struct")
    return _core.contiguous(datatype.size, "byte")


def _derived(decoded: _Decoded) -> Datatype:
    from mpi4py import MPI

    arguments, types = decoded.arguments, decoded.converted
    if "order" in arguments:
        arguments["order"] = "c" if arguments["order"] == MPI.ORDER_C else "fortran"
    if decoded.combiner == "DARRAY":
        names = {MPI.DISTRIBUTE_BLOCK: "block", MPI.DISTRIBUTE_CYCLIC: "cyclic", MPI.DISTRIBUTE_NONE: "none"}
        kinds = arguments["distribs"] = [names[code] for code in arguments["distribs"]]
        arguments["dargs"] = [
            -1 if kind == "none" or darg == MPI.DISTRIBUTE_DFLT_DARG else darg
            for kind, darg in zip(kinds, arguments["dargs"], strict=True)
        ]
    constructor: Any = getattr(_core, decoded.combiner.lower())
    result: Datatype = constructor(*arguments.values(), types if decoded.combiner == "STRUCT" else types[0])
    return result


class _Calls:
    """Makes the mpi4py calls that `_core.build_mpi4py` asks for, and remembers the types that must be freed."""

    def __init__(self) -> None:
        self.made: list[MPI.Datatype] = []

    def predefined(self, name: str, size: int) -> MPI.Datatype | None:
        """The predefined type with this MPI name, or None if this MPI has none of that size."""
        from mpi4py import MPI

        found: MPI.Datatype = getattr(MPI, name.removeprefix("MPI_"), MPI.DATATYPE_NULL)
        return found if found != MPI.DATATYPE_NULL and found.size == size else None

    def construct(self, method: str, arguments: list[Any], types: list[MPI.Datatype]) -> MPI.Datatype:
        from mpi4py import MPI

        if method == "Create_struct":
            lengths, displacements = arguments
            self.made.append(MPI.Datatype.Create_struct(lengths, displacements, types))
        else:
            self.made.append(getattr(types[0], method)(*arguments))
        return self.made[-1]


def to_mpi4py(datatype: Datatype) -> MPI.Datatype:
    calls = _Calls()
    try:
        return _core.build_mpi4py(datatype, calls).Dup().Commit()
    finally:
        for each in calls.made:
            each.Free()
