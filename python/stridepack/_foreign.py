"""Reads the arrays of other libraries, by DLPack or the CUDA array interface."""

from __future__ import annotations

import functools
import math
import sys
from contextlib import nullcontext
from typing import Any

from ._core import Error, ForeignMemory, Reader, device_of, gpu_number, is_foreign

#: Our `kind` code for bfloat16, which has none in NumPy. It must equal `BFLOAT` in the extension's `element.rs`.
BFLOAT = "E"
# These libraries' arrays are immutable, but their DLPack capsules do not mark them read-only.
_IMMUTABLE_LIBRARIES = {"jax", "jaxlib", "tensorflow"}


@functools.lru_cache(maxsize=256)
def packages(kind: type) -> tuple[str, ...]:
    """The top-level packages that define a class and its bases."""
    return tuple(each.__module__.partition(".")[0] for each in kind.__mro__)


def library_of(kind: type) -> Any:
    """The module `cupy` or `torch` if the class belongs to it, and otherwise None."""
    return next((sys.modules[name] for name in packages(kind) if name in ("cupy", "torch")), None)


def is_on_gpu(array: Any) -> bool:
    if not is_foreign(array):
        return False
    # Try PyTorch's `is_cpu` first, which is several times faster than `__dlpack_device__`.
    return not getattr(array, "is_cpu", False) and _device(array) is not None


def reader_for(kind: type) -> Reader:
    """Returns the `Reader` for an array class. `_core` caches it for each class."""
    library = library_of(kind)
    if library is None:
        return Reader(_read)
    return _torch_reader(library, kind) if "torch" in packages(kind) else _cupy_reader(library)


def _torch_reader(torch: Any, kind: type) -> Reader:
    def read_plain(tensor: Any, stream: int) -> ForeignMemory:
        # Skip PyTorch's `__dlpack__`, which is several times slower than `to_dlpack`, unless one of its checks applies.
        if tensor.layout is not torch.strided or tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
            return _read(tensor, stream)
        return ForeignMemory.from_dlpack(torch.to_dlpack(tensor), True)

    def current_stream(device: int) -> int:
        return int(torch.cuda.current_stream(device).cuda_stream)

    def optional(*names: str) -> Any:
        return functools.reduce(lambda owner, name: getattr(owner, name, None), names, torch)

    return Reader(
        read_plain if kind is optional("Tensor") and optional("to_dlpack") else _read,
        # This private function, which PyTorch's compiler also uses, is faster because it builds no `Stream` object.
        optional("_C", "_cuda_getCurrentRawStream") or current_stream,
        getattr(kind, "data_ptr", None),
        # Bumping the version lets autograd detect that we modified a tensor which it saved for the backward pass.
        optional("autograd", "graph", "increment_version"),
    )


def _cupy_reader(cupy: Any) -> Reader:
    def read(array: Any, stream: int) -> ForeignMemory:
        try:
            memory = ForeignMemory.from_dlpack(array.__dlpack__(stream=stream), True)
        except (TypeError, ValueError, BufferError):
            return _read(array, stream)
        return memory if memory.device is not None else _read(array, stream)

    def current_stream(device: int) -> int:
        try:
            stream = cupy.cuda.get_current_stream(device)
        except TypeError:  # Older versions take no device.
            with cupy.cuda.Device(device):
                stream = cupy.cuda.get_current_stream()
        return int(stream.ptr)

    return Reader(read, current_stream)


def _device(array: Any) -> int | None:
    """The number of the GPU that holds the array, or None for host memory."""
    if hasattr(array, "__dlpack_device__"):
        return gpu_number(*array.__dlpack_device__())
    return device_of(array.__cuda_array_interface__["data"][0]) or 0


def _read(array: Any, stream: int) -> ForeignMemory:
    """Reads any foreign array. With DLPack, its library also makes `stream` wait for pending work on the array."""
    if not hasattr(array, "__dlpack__"):
        return _read_cuda_array_interface(array)
    device = _device(array)
    try:
        capsule = _capsule(array, device, stream)
    except (TypeError, ValueError, BufferError):
        # DLPack cannot describe structured dtypes, so those use the CUDA array interface. Re-raise any other error,
        # since that interface might accept an array that was refused for a good reason.
        if getattr(array, "__cuda_array_interface__", {}).get("typestr", "")[1:2] != "V":
            raise
        return _read_cuda_array_interface(array)
    is_mutable = _IMMUTABLE_LIBRARIES.isdisjoint(packages(array.__class__))
    return ForeignMemory.from_dlpack(capsule, is_mutable, lambda: _is_read_only(array), device)


def _capsule(array: Any, device: int | None, stream: int) -> object:
    is_torch = "torch" in packages(array.__class__)
    if is_torch and hasattr(array, "is_neg") and array.is_neg():
        raise Error("the tensor's memory holds the negatives of its values; pass its `.resolve_neg()`")
    keywords = {} if device is None else {"stream": stream}
    # PyTorch exports a tensor only while its GPU is the current one.
    switch_to = getattr(sys.modules["torch"].cuda, "device", None) if is_torch and device is not None else None
    with switch_to(device) if switch_to else nullcontext():
        try:
            return array.__dlpack__(max_version=(1, 0), copy=False, **keywords)
        except TypeError:
            return array.__dlpack__(**keywords)


def _is_read_only(array: Any) -> bool:
    """Asks the array's other protocols whether it is read-only, since an unversioned DLPack capsule cannot say."""
    if library_of(type(array)) is not None:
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


def _read_cuda_array_interface(array: Any) -> ForeignMemory:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise Error("the array has a mask; pass its data")
    order, kind, size = interface["typestr"][0], interface["typestr"][1], int(interface["typestr"][2:].split("[")[0])
    (address, is_read_only), shape = interface["data"], interface["shape"]
    strides = interface.get("strides") or [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return ForeignMemory(
        array,
        address,
        (size, list(zip(shape, strides, strict=True))),
        is_writable=not is_read_only,
        element=(kind, size, order != (">" if sys.byteorder == "little" else "<")),
        record=_record_dtype(array, interface.get("descr", ())) if kind == "V" else None,
        device=device_of(address) or 0,
        stream=interface.get("stream"),
    )


def _record_dtype(array: Any, fields: Any) -> Any:
    """The structured dtype, or None. Prefers `array.dtype`, since `descr` cannot list fields out of offset order."""
    if getattr(getattr(array, "dtype", None), "names", None):
        return array.dtype
    if not any(name for name, *_ in fields):
        return None
    from numpy.lib.format import descr_to_dtype

    return descr_to_dtype(fields)
