"""Reads the arrays of other libraries, by DLPack or the CUDA array interface."""

from __future__ import annotations

import functools
import math
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from ._core import Datatype, Error, ForeignMemory, contiguous, device_of, element

LEGACY_STREAM = 1
#: Tells DLPack's producer not to order any stream.
NO_STREAM = -1

#: NumPy has no code for this kind of number.
BFLOAT = "E"
# Their arrays never change, though their capsules do not say so.
_IMMUTABLE_LIBRARIES = {"jax", "jaxlib", "tensorflow"}

# The device types of dlpack.h.
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13


@dataclass
class ForeignArray:
    memory: ForeignMemory
    #: The stream on which the array may still be being written, if the CUDA array interface names one.
    producer_stream: int | None = None

    def item(self) -> Datatype:
        kind, size, is_native = self.memory.element
        one = element(kind, size, native=is_native)
        return one if self.memory.lanes == 1 else contiguous(self.memory.lanes, one)


def is_foreign(array: object) -> bool:
    numpy = sys.modules.get("numpy")
    is_numpy = numpy is not None and isinstance(array, numpy.ndarray)
    return not is_numpy and (hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__"))


def device(array: Any) -> int | None:
    """The number of the GPU that holds the array, or None for host memory."""
    if not is_foreign(array):
        return None
    if not hasattr(array, "__dlpack_device__"):
        return device_of(array.__cuda_array_interface__["data"][0]) or 0
    kind, number = array.__dlpack_device__()
    if kind not in (_CPU, _CUDA, _PINNED, _MANAGED):
        raise Error(f"a {type(array).__name__} is on a device that is not CUDA's; copy it to the host")
    return int(number) if kind in (_CUDA, _MANAGED) else None


@functools.lru_cache(maxsize=256)
def packages(kind: type) -> tuple[str, ...]:
    """Those that define a class and its bases."""
    return tuple(each.__module__.partition(".")[0] for each in kind.__mro__)


def library_of(array: Any) -> Any:
    """The module `cupy` or `torch` if the array belongs to it, and otherwise None."""
    return next((sys.modules[name] for name in packages(array.__class__) if name in ("cupy", "torch")), None)


def _capsule(array: Any, number: int | None, stream: int) -> object:
    is_torch = "torch" in packages(array.__class__)
    if is_torch and hasattr(array, "is_neg") and array.is_neg():
        raise Error("the tensor's memory holds the negatives of its values; pass its `.resolve_neg()`")
    keywords = {} if number is None else {"stream": stream}
    # PyTorch exports a tensor only while its GPU is the current one.
    switch_to = getattr(library_of(array).cuda, "device", None) if is_torch and number is not None else None
    with switch_to(number) if switch_to else nullcontext():
        try:
            return array.__dlpack__(max_version=(1, 0), copy=False, **keywords)
        except TypeError:
            return array.__dlpack__(**keywords)


def _is_read_only(array: Any) -> bool:
    """Asks by every other protocol, for DLPack's older capsule has no flags."""
    if library_of(array) is not None:
        return False
    for protocol in ("__cuda_array_interface__", "__array_interface__"):
        data = getattr(array, protocol, {}).get("data")
        if isinstance(data, tuple):
            return bool(data[1])
    try:
        with memoryview(array) as buffer:
            return buffer.readonly
    except (TypeError, ValueError, BufferError):
        return False


def read(array: Any, stream: int) -> ForeignArray:
    """Finds the array's memory. Under DLPack, its library also makes `stream` wait for pending work on the array."""
    if not hasattr(array, "__dlpack__"):
        return _read_cuda_array_interface(array)
    return ForeignArray(_read_dlpack(array, device(array), stream))


def _read_dlpack(array: Any, number: int | None, stream: int) -> ForeignMemory:
    is_mutable = _IMMUTABLE_LIBRARIES.isdisjoint(packages(array.__class__))
    return ForeignMemory.from_dlpack(_capsule(array, number, stream), is_mutable, lambda: _is_read_only(array))


def on_host(array: Any, is_written: bool) -> ForeignMemory | None:
    """The memory of a foreign array on the host, or None for one on a GPU."""
    torch: Any = sys.modules.get("torch")
    if type(array) is getattr(torch, "Tensor", None) and array.is_cpu:
        # These are the checks of PyTorch's own `__dlpack__`, which takes several times as long.
        is_plain = array.layout is torch.strided and not (array.requires_grad or array.is_conj() or array.is_neg())
        if is_plain:
            # Autograd can then tell that a tensor which it saved has changed.
            if is_written and hasattr(torch.autograd.graph, "increment_version"):
                torch.autograd.graph.increment_version(array)
            return ForeignMemory.from_dlpack(torch.to_dlpack(array), True)
    return _read_dlpack(array, None, NO_STREAM) if device(array) is None else None


def _read_cuda_array_interface(array: Any) -> ForeignArray:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise Error("the array has a mask; pass its data")
    order, kind, size = interface["typestr"][0], interface["typestr"][1], int(interface["typestr"][2:].split("[")[0])
    address, is_read_only = interface["data"]
    is_native = order != (">" if sys.byteorder == "little" else "<")
    view = size, _axes(size, interface["shape"], interface.get("strides"))
    memory = ForeignMemory(array, address, view, not is_read_only, (kind, size, is_native))
    return ForeignArray(memory, interface.get("stream"))


def _axes(size: int, shape: list[int], strides: list[int] | None) -> list[tuple[int, int]]:
    if strides is None:
        strides = [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return list(zip(shape, strides, strict=True))
