"""Lets the functions that stand in for NumPy's take the CPU tensors of PyTorch, JAX and others, by DLPack."""

from __future__ import annotations

import functools
import sys
from typing import Any

from . import _foreign
from ._core import Error, ForeignMemory, read_foreign


@functools.cache
def bfloat16() -> Any:
    """The dtype for a tensor's `bfloat16`. `_core` knows it by its name; to NumPy it is two bytes with no meaning."""
    import numpy

    return numpy.dtype((type("bfloat16", (numpy.void,), {}), "V2"))


def holds_bfloat16(array: Any) -> bool:
    return getattr(getattr(array, "dtype", None), "type", None) is bfloat16().type


@functools.cache
def _dtype(kind: str, size: int, _is_native: bool) -> Any:
    import numpy

    if kind == _foreign.BFLOAT:
        return bfloat16()
    if kind == "V" or (kind, size) == ("c", 4):
        raise Error("NumPy has no dtype for the tensor's elements; view it as integers of the same size")
    return numpy.dtype(f"{kind}{size}")


def dtype_of(memory: ForeignMemory) -> Any:
    return _dtype(*memory.element) if memory.record is None else memory.record


@functools.lru_cache(maxsize=256)
def _is_tensor_class(kind: type) -> bool:
    # NumPy dispatches a class with `__array_function__`, such as CuPy's, to its own library, so it needs no conversion.
    is_foreign = hasattr(kind, "__dlpack__") or hasattr(kind, "__cuda_array_interface__")
    return is_foreign and not hasattr(kind, "__array_function__")


def as_array(value: Any, *, is_written: bool = False) -> Any:
    """A tensor as a NumPy array over the same memory. Anything else is returned as it is."""
    kind: type = type(value)
    if not _is_tensor_class(kind):
        return value
    if not is_written and hasattr(kind, "__array__") and "torch" not in _foreign.packages(kind):
        import numpy

        return numpy.asarray(value)
    memory = None if _foreign.is_on_gpu(value) else read_foreign(value, is_written)
    if memory is None:
        raise Error(f"the {kind.__name__} is on a GPU, where this call is not supported; use its own library")
    return memory.as_numpy(dtype_of(memory))


def as_dtype(dtype: Any) -> Any:
    """One of PyTorch's dtypes as NumPy's. Anything else is returned as it is."""
    if type(dtype).__module__ != "torch":
        return dtype
    name = str(dtype).removeprefix("torch.")
    return bfloat16() if name == "bfloat16" else name


def like(model: Any, result: Any) -> Any:
    """Converts a NumPy result to `model`'s kind of tensor, if `model` is a tensor and its library can make one."""
    kind: type = type(model)
    if not _is_tensor_class(kind):
        return result
    if "torch" not in _foreign.packages(kind):
        return model.__array_namespace__().asarray(result) if hasattr(model, "__array_namespace__") else result
    import numpy

    torch, array = sys.modules["torch"], numpy.asarray(result)
    if array.dtype.type.__name__ == "bfloat16":
        return torch.from_numpy(array.view("i2")).view(torch.bfloat16)
    return torch.from_numpy(array)


def refuse_mixed_bfloat16(*arrays: Any) -> None:
    """Raises if only some of the arrays hold `bfloat16`, since NumPy would cast its elements as raw bytes."""
    if len({holds_bfloat16(array) for array in arrays if array is not None}) > 1:
        raise Error("only some of the tensors hold bfloat16; give them one dtype, by `stridepack.ascontiguousarray`")
