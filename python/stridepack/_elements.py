"""Builds element and record types, for the converters from NumPy, ctypes and DLPack."""

from ._core import Datatype, contiguous, resized, struct

_NUMBERS = {
    **{("i", size): f"int{8 * size}" for size in (1, 2, 4, 8)},
    **{("u", size): f"uint{8 * size}" for size in (1, 2, 4, 8)},
    **{("f", size): f"float{8 * size}" for size in (2, 4, 8)},
    ("f", 16): "long_double",
    ("c", 8): "complex64",
    ("c", 16): "complex128",
    ("c", 32): "long_double_complex",
    ("b", 1): "bool",
}


def element(kind: str, size: int, *, native: bool) -> Datatype:
    """The type of a number with NumPy's `kind` code and `size` bytes.

    An unknown kind, or a number in non-native byte order, becomes plain bytes, so that no arithmetic is done on it.
    """
    name = _NUMBERS.get((kind, size)) if native or size == 1 else None
    return Datatype(name) if name else contiguous(size, "byte")


def record(members: list[tuple[int, Datatype]], size: int) -> Datatype:
    """A struct of `size` bytes, from each member's offset and type."""
    return resized(0, size, struct([1] * len(members), [at for at, _ in members], [each for _, each in members]))
