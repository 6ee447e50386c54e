"""Reads the arrays of other libraries, by DLPack or the CUDA array interface."""

from __future__ import annotations

import ctypes
import math
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from ._core import Datatype, Error, ForeignMemory, contiguous, device_of
from ._elements import element

LEGACY_STREAM = 1
#: Tells DLPack's producer not to order any stream.
NO_STREAM = -1

# NumPy has no code for this kind of number.
_BFLOAT = "E"
# Their arrays never change, though their capsules do not say so.
_IMMUTABLE_LIBRARIES = {"jax", "jaxlib", "tensorflow"}

# Constants from dlpack.h: device types, type codes and flags.
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_KINDS = {0: "i", 1: "u", 2: "f", 4: _BFLOAT, 5: "c", 6: "b"}
_READ_ONLY = 1


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("owner", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _DLTensor),
    )


_capsule_is_valid = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass
class ForeignArray:
    memory: ForeignMemory
    kind: str
    item_size: int
    lanes: int = 1
    is_native: bool = True
    #: The stream on which the array may still be being written, if the CUDA array interface names one.
    producer_stream: int | None = None
    #: The DLPack capsule, which keeps the memory alive.
    capsule: object = None

    def item(self) -> Datatype:
        one = (
            Datatype("bfloat16") if self.kind == _BFLOAT else element(self.kind, self.item_size, native=self.is_native)
        )
        return one if self.lanes == 1 else contiguous(self.lanes, one)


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


def _packages(array: object) -> list[str]:
    """Those that define the array's class and its bases."""
    return [kind.__module__.partition(".")[0] for kind in type(array).__mro__]


def library_of(array: object) -> Any:
    """The module `cupy` or `torch` if the array belongs to it, and otherwise None."""
    return next((sys.modules[name] for name in _packages(array) if name in ("cupy", "torch")), None)


def _capsule(array: Any, stream: int, *, is_torch: bool) -> object:
    number = device(array)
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
        return _read_cuda_array_interface(array.__cuda_array_interface__)
    packages = _packages(array)
    capsule = _capsule(array, stream, is_torch="torch" in packages)
    is_mutable = _IMMUTABLE_LIBRARIES.isdisjoint(packages)
    if _capsule_is_valid(capsule, b"dltensor_versioned"):
        versioned = _DLManagedTensorVersioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if versioned.version[0] != 1:
            raise Error(f"a {type(array).__name__} uses version {versioned.version[0]} of DLPack; upgrade stridepack")
        tensor, is_writable = versioned.tensor, is_mutable and not versioned.flags & _READ_ONLY
    else:
        tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        is_writable = is_mutable and not _is_read_only(array)
    if tensor.bits % 8:
        raise Error(f"a {type(array).__name__} has elements of {tensor.bits} bits; view it as bytes")
    size = tensor.bits // 8 * tensor.lanes
    strides = [size * stride for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
    view = size, _axes(size, tensor.shape[: tensor.ndim], strides)
    kind, lane_size = _KINDS.get(tensor.code, "V"), tensor.bits // 8
    memory = ForeignMemory(tensor.data + tensor.byte_offset, view, is_writable, (kind, lane_size, True))
    return ForeignArray(memory, kind, lane_size, tensor.lanes, capsule=capsule)


def _read_cuda_array_interface(interface: dict[str, Any]) -> ForeignArray:
    if interface.get("mask") is not None:
        raise Error("the array has a mask; pass its data")
    order, kind, size = interface["typestr"][0], interface["typestr"][1], int(interface["typestr"][2:].split("[")[0])
    address, is_read_only = interface["data"]
    is_native = order != (">" if sys.byteorder == "little" else "<")
    view = size, _axes(size, interface["shape"], interface.get("strides"))
    memory = ForeignMemory(address, view, not is_read_only, (kind, size, is_native))
    return ForeignArray(memory, kind, size, is_native=is_native, producer_stream=interface.get("stream"))


def _axes(size: int, shape: list[int], strides: list[int] | None) -> list[tuple[int, int]]:
    if strides is None:
        strides = [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return list(zip(shape, strides, strict=True))
