"""Reads the arrays of other libraries, by DLPack or the CUDA array interface."""

from __future__ import annotations

import ctypes
import math
import sys
from dataclasses import dataclass
from typing import Any

from ._core import Datatype, Error, ForeignMemory, contiguous, device_of
from ._elements import element

LEGACY_STREAM = 1

# Constants from dlpack.h: device types, type codes and flags.
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_KINDS = {0: "i", 1: "u", 2: "f", 4: "bfloat", 5: "c", 6: "b"}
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
            Datatype("bfloat16") if self.kind == "bfloat" else element(self.kind, self.item_size, native=self.is_native)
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


def read(array: Any, stream: int = LEGACY_STREAM) -> ForeignArray:
    """Finds the array's memory. Under DLPack, its library also makes `stream` wait for pending work on the array."""
    if not hasattr(array, "__dlpack__"):
        return _read_cuda_array_interface(array.__cuda_array_interface__)
    keywords = {} if device(array) is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), copy=False, **keywords)
    except TypeError:
        capsule = array.__dlpack__(**keywords)
    if _capsule_is_valid(capsule, b"dltensor_versioned"):
        versioned = _DLManagedTensorVersioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if versioned.version[0] != 1:
            raise Error(f"a {type(array).__name__} uses version {versioned.version[0]} of DLPack; upgrade stridepack")
        tensor, is_writable = versioned.tensor, not versioned.flags & _READ_ONLY
    else:
        tensor, is_writable = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor")), True
    if tensor.bits % 8:
        raise Error(f"a {type(array).__name__} has elements of {tensor.bits} bits; view it as bytes")
    size = tensor.bits // 8 * tensor.lanes
    strides = [size * stride for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
    memory = _memory(tensor.data + tensor.byte_offset, size, tensor.shape[: tensor.ndim], strides, is_writable)
    return ForeignArray(memory, _KINDS.get(tensor.code, "V"), tensor.bits // 8, tensor.lanes, capsule=capsule)


def _read_cuda_array_interface(interface: dict[str, Any]) -> ForeignArray:
    if interface.get("mask") is not None:
        raise Error("the array has a mask; pass its data")
    order, kind, size = interface["typestr"][0], interface["typestr"][1], int(interface["typestr"][2:].split("[")[0])
    address, is_read_only = interface["data"]
    memory = _memory(address, size, interface["shape"], interface.get("strides"), not is_read_only)
    is_native = order != (">" if sys.byteorder == "little" else "<")
    return ForeignArray(memory, kind, size, is_native=is_native, producer_stream=interface.get("stream"))


def _memory(address: int, size: int, shape: list[int], strides: list[int] | None, is_writable: bool) -> ForeignMemory:
    if strides is None:
        strides = [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return ForeignMemory(address, (size, list(zip(shape, strides, strict=True))), is_writable)
