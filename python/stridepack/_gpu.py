"""What calls on a GPU need of CuPy and PyTorch: their streams, and new arrays."""

from __future__ import annotations

from typing import Any

from ._core import Error, copy_on_gpu
from ._foreign import is_on_gpu, library_of
from ._tensors import dtype_of


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        stream = (protocol() if callable(protocol) else protocol)[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise TypeError(f"`stream` is a {type(stream).__name__}; pass a stream of CuPy or PyTorch, or its handle")
    return handle


def _library_for_result(model: Any, fix: str) -> Any:
    library = library_of(type(model))
    if library is None:
        raise Error(f"cannot allocate the result for a {type(model).__name__}, only for CuPy and PyTorch; {fix}")
    return library


def _empty(library: Any, model: Any, device: int | None, shape: Any, dtype: Any) -> Any:
    if library.__name__ == "torch":
        return library.empty(shape, dtype=dtype, device=model.device)
    with library.cuda.Device(device):
        return library.empty(shape, dtype)


def allocate_packed(source: Any, size: int, device: int | None) -> Any:
    """The result of a pack, from the source's own library."""
    library = _library_for_result(source, "pass `out`")
    return _empty(library, source, device, size, library.uint8)


def copyto(target: Any, source: Any, casting: str) -> bool:
    """Copies on the GPU. Returns false if the caller should use `numpy.copyto`, which dispatches to CuPy's own."""
    if is_on_gpu(source) and copy_on_gpu(target, source, casting, dtype_of):
        return True
    if hasattr(target, "__array_function__"):
        return False
    # The copy may have been declined because the two overlap, so retry from a clone of the source.
    if hasattr(source, "clone") and copy_on_gpu(target, source.clone(), casting, dtype_of):
        return True
    raise Error(
        f"cannot copy this {type(source).__name__} to a GPU; both must be there, the source must broadcast to a "
        f"writable target, and its dtype must be castable by the rule {casting!r}, with no imaginary part dropped"
    )


def ascontiguousarray(array: Any, dtype: Any) -> Any:
    import numpy

    library = _library_for_result(array, "use `stridepack.copyto`")
    is_torch = library.__name__ == "torch"
    if dtype is None:
        dtype = array.dtype
    elif type(dtype).__module__ != "torch":
        dtype = getattr(library, numpy.dtype(dtype).name) if is_torch else numpy.dtype(dtype)
    if dtype == array.dtype and array.ndim and (array.is_contiguous() if is_torch else array.flags.c_contiguous):
        return array
    result = _empty(library, array, None if is_torch else array.device.id, tuple(array.shape) or (1,), dtype)
    if not copyto(result, array, "unsafe"):
        numpy.copyto(result, array, "unsafe")
    return result
