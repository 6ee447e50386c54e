"""Builds record types, for the converters from NumPy and ctypes."""

from ._core import Datatype, resized, struct


def record(members: list[tuple[int, Datatype]], size: int) -> Datatype:
    """A struct of `size` bytes, from each member's offset and type."""
    return resized(0, size, struct([1] * len(members), [at for at, _ in members], [each for _, each in members]))
