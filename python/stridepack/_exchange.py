"""Halo exchanges and distributed transposes of NumPy's arrays, on mpi4py's communicators."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

from ._core import Error, ForeignMemory, Plan, SharedMemory
from ._tensors import as_array

_Lists = tuple[Sequence[int], Sequence[int], Sequence[int]]


@dataclasses.dataclass(frozen=True, eq=False)
class Part:
    """An array whose first element has the global indices `starts`.

    For an array that is stored with its axes permuted, pass its `.transpose(...)`. For a block-cyclic part,
    `blocks` is the block size and `grid` the number of ranks, along each axis.
    """

    array: Any
    starts: Sequence[int]
    blocks: Sequence[int] = ()
    grid: Sequence[int] = ()


def _handle(comm: Any) -> int:
    from mpi4py import MPI

    if not isinstance(comm, MPI.Comm):
        raise TypeError(f"`comm` is a {type(comm).__name__}; pass a communicator of mpi4py's")
    return MPI._handleof(comm)


def _in_place(array: Any) -> Any:
    """An array, a CPU tensor or a buffer as a NumPy array over the same memory."""
    import numpy

    array = as_array(array, is_written=True)
    if isinstance(array, numpy.ndarray):
        return array
    if hasattr(array, "__cuda_array_interface__"):
        raise Error("the array is in a GPU's memory, which an exchange cannot move; copy it to the host")
    return numpy.asarray(memoryview(array))


def _listed(one_or_several: Any) -> list[Any]:
    return list(one_or_several) if isinstance(one_or_several, list | tuple) else [one_or_several]


class Exchange:
    """Redistributes a global array: each rank holds the part `has` and receives the part `wants`.

    Creating and running it are collective. It keeps its arrays alive, and `str` lists its peers and transports.
    `periods` has each axis's global length if it is periodic, and 0 if not.
    """

    def __init__(
        self, comm: Any, has: Part | Sequence[Part], wants: Part | Sequence[Part], periods: Sequence[int] = ()
    ) -> None:
        def describe() -> list[tuple[Any, _Lists]]:
            if len(_listed(has)) != len(_listed(wants)):
                raise Error("`has` and `wants` must list equally many parts")
            parts = [part for pair in zip(_listed(has), _listed(wants), strict=True) for part in pair]
            if not all(isinstance(part, Part) for part in parts):
                raise TypeError("`has` and `wants` must be `stridepack.Part(array, starts)`, or lists of those")
            return [(part.array, (part.starts, part.blocks, part.grid)) for part in parts]

        self._make(comm, describe, periods, is_halo=False)

    @classmethod
    def halo(
        cls, comm: Any, arrays: Any, starts: Sequence[int], ghosts: Sequence[int], periods: Sequence[int] = ()
    ) -> Self:
        """Fills the ghost cells of an array, or of a list of arrays.

        `ghosts` is the number of ghost cells at each end of each axis, and `starts` the global indices of the first
        interior element.
        """
        plan = cls.__new__(cls)
        plan._make(comm, lambda: [(array, (starts, ghosts, ())) for array in _listed(arrays)], periods, is_halo=True)
        return plan

    def _make(
        self, comm: Any, describe: Callable[[], list[tuple[Any, _Lists]]], periods: Sequence[int], *, is_halo: bool
    ) -> None:
        def for_core() -> tuple[list[int], list[Any], list[list[list[int]]]]:
            described = describe()
            self._arrays = [_in_place(array) for array, _ in described]
            return list(periods), self._arrays, [[list(each) for each in lists] for _, lists in described]

        self._plan = Plan(_handle(comm), is_halo, for_core)

    def run(self, *arrays: Any, backwards: str | None = None) -> None:
        """Fills the ghost cells or `wants`. With `backwards="sum"`, adds them into the ranks that own them instead.

        `arrays` replace the plan's arrays for this run, and must have the same layouts. For a halo plan, pass each
        array; otherwise pass pairs, `has` then `wants`.
        """
        self._plan.start([*map(_in_place, arrays)] if arrays else self._arrays, backwards, True)

    def start(self, *arrays: Any, backwards: str | None = None) -> None:
        """A nonblocking `run`. Until `wait`, do not write the elements being sent or use those being received."""
        self._plan.start([*map(_in_place, arrays)] if arrays else self._arrays, backwards, False)

    def wait(self) -> None:
        """Completes the run that `start` began."""
        self._plan.wait()

    def __str__(self) -> str:
        return str(self._plan)


def shared_zeros(comm: Any, shape: int | Sequence[int], dtype: Any = float) -> Any:
    """`numpy.zeros` in memory that the node's other ranks can read, so that an exchange takes one copy.

    Every rank of the communicator calls it, each with its own shape.
    """
    import numpy

    @functools.cache
    def measure() -> int:
        if numpy.dtype(dtype).hasobject:
            raise Error("Python objects mean nothing to another rank; use a dtype of plain numbers")
        return int(math.prod(numpy.broadcast_shapes(shape)) * numpy.dtype(dtype).itemsize)

    memory = SharedMemory(_handle(comm), measure)
    raw = ForeignMemory(memory, memory.address, (1, [(measure(), 1)]), True, ("u", 1, True))
    return numpy.ndarray(shape, dtype, raw.as_numpy(numpy.dtype("u1")))
