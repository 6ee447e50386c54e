"""Types to and from mpi4py's. Each level keeps the bounds that it had."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _core
from ._core import Datatype, Error

if TYPE_CHECKING:
    from mpi4py import MPI

_ORDERS = ("c", "fortran")
_DISTRIBUTIONS = ("block", "cyclic", "none")


def _codes() -> tuple[list[int], list[int], int]:
    """MPI's own numbers for the orders, the distributions and the default block size."""
    from mpi4py import MPI

    distributions = [MPI.DISTRIBUTE_BLOCK, MPI.DISTRIBUTE_CYCLIC, MPI.DISTRIBUTE_NONE]
    return [MPI.ORDER_C, MPI.ORDER_FORTRAN], distributions, MPI.DISTRIBUTE_DFLT_DARG


def from_mpi4py(datatype: MPI.Datatype) -> Datatype:
    """The type with the same type map and bounds."""
    ours = _element(datatype) if datatype.is_predefined else _derived(datatype)
    lb, extent = datatype.Get_extent()
    return ours if (ours.lb, ours.extent) == (lb, extent) else _core.resized(lb, extent, ours)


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


def _derived(datatype: MPI.Datatype) -> Datatype:
    item, combiner, given = datatype.decode()
    parts = given.pop("datatypes", [item])
    try:
        types = [from_mpi4py(part) for part in parts]
    finally:
        for part in parts:
            if not part.is_predefined:
                part.Free()
    orders, distributions, default = _codes()
    if "order" in given:
        given["order"] = _ORDERS[orders.index(given["order"])]
    if combiner == "DARRAY":
        kinds = [_DISTRIBUTIONS[distributions.index(code)] for code in given["distribs"]]
        dargs = zip(kinds, given["dargs"], strict=True)
        given.update(distribs=kinds, dargs=[-1 if kind == "none" or darg == default else darg for kind, darg in dargs])
    constructor: Any = getattr(_core, combiner.lower())
    result: Datatype = constructor(*given.values(), types if combiner == "STRUCT" else types[0])
    return result


def to_mpi4py(datatype: Datatype) -> MPI.Datatype:
    made: list[MPI.Datatype] = []
    try:
        return _build(datatype, made, {}).Dup().Commit()
    finally:
        for each in made:
            each.Free()


def _build(datatype: Datatype, made: list[MPI.Datatype], built: dict[Datatype, MPI.Datatype]) -> MPI.Datatype:
    if datatype in built:
        return built[datatype]
    name, integers, parts = datatype._contents()
    if name.startswith("MPI"):
        theirs = _predefined(name, datatype, made)
    else:
        made.append(theirs := _construct(name, integers, [_build(part, made, built) for part in parts]))
    if theirs.Get_extent() != (datatype.lb, datatype.extent):
        made.append(theirs := theirs.Create_resized(datatype.lb, datatype.extent))
    built[datatype] = theirs
    return theirs


def _predefined(name: str, datatype: Datatype, made: list[MPI.Datatype]) -> MPI.Datatype:
    from mpi4py import MPI

    # mpi4py has no `2REAL` and the like, which are two of one element. What the MPI lacks becomes bytes.
    count = 2 if name.startswith("MPI_2") else 1
    element: MPI.Datatype = getattr(MPI, name.removeprefix("MPI_").removeprefix("2"), MPI.DATATYPE_NULL)
    if element == MPI.DATATYPE_NULL or count * element.size != datatype.size:
        if datatype.true_extent != datatype.size:
            raise Error(f"this MPI has no {name}; describe it as a struct")
        element, count = MPI.BYTE, datatype.size
    if count > 1:
        made.append(element := element.Create_contiguous(count))
    return element


def _construct(name: str, integers: list[int], types: list[MPI.Datatype]) -> MPI.Datatype:
    from mpi4py import MPI

    def lists(start: int, count: int) -> list[list[int]]:
        length = integers[start - 1]
        return [integers[start + i * length : start + (i + 1) * length] for i in range(count)]

    orders, distributions, default = _codes()
    arguments: list[Any] = integers
    if name == "Struct":
        lengths, offsets = lists(1, 2)
        return MPI.Datatype.Create_struct(lengths, offsets, types)
    if name == "Dup":
        return types[0].Dup()
    if name in ("Indexed", "Hindexed"):
        arguments = lists(1, 2)
    elif name.endswith("Block"):
        name, arguments = name.replace("Block", "_block"), [integers[1], integers[2:]]
    elif name == "Subarray":
        arguments = [*lists(1, 3), orders[integers[-1]]]
    elif name == "Darray":
        sizes, kinds, dargs, grid = lists(3, 4)
        kinds, dargs = [distributions[kind] for kind in kinds], [default if darg < 0 else darg for darg in dargs]
        arguments = [*integers[:2], sizes, kinds, dargs, grid, orders[integers[-1]]]
    result: MPI.Datatype = getattr(types[0], f"Create_{name.lower()}")(*arguments)
    return result
