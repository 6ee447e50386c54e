"""Orders a transfer on other libraries' arrays with the work that is queued on their CUDA streams."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _foreign
from ._core import CudaStream, Datatype, Error, run_batch
from ._foreign import LEGACY_STREAM, library_of


def _current_stream(array: object, device: int) -> int | None:
    """The current stream of the array's library on `device`, or None if the library is not CuPy or PyTorch."""
    library = library_of(array)
    if library is None:
        return None
    if library.__name__ == "torch":
        return _stream_handle(library.cuda.current_stream(device))
    with library.cuda.Device(device):
        return _stream_handle(library.cuda.get_current_stream())


def _stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        stream = (protocol() if callable(protocol) else protocol)[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise TypeError(f"`stream` is a {type(stream).__name__}; pass a stream of CuPy or PyTorch, or its handle")
    return handle or LEGACY_STREAM


@contextmanager
def in_stream_order(arrays: list[Any], stream: Any) -> Iterator[tuple[list[Any], CudaStream | None]]:
    """Yields the arrays as buffers that `_core` can read, and the stream to run on, or None to run on the CPU.

    That stream first waits for the arrays' own streams. Unless the caller chose `stream`, they wait for it afterwards.
    """
    devices = [_foreign.device(array) for array in arrays]
    array_streams = [
        None if device is None else _current_stream(array, device)
        for array, device in zip(arrays, devices, strict=True)
    ]
    handle = _stream_handle(stream) if stream is not None else next(filter(None, array_streams), LEGACY_STREAM)
    read = [_foreign.read(array, handle) if _foreign.is_foreign(array) else None for array in arrays]
    memories = [array if each is None else each.memory for array, each in zip(arrays, read, strict=True)]
    device = next((device for device in devices if device is not None), None)
    if device is None and stream is None:
        yield memories, None
        return
    cuda_stream = CudaStream(handle, device)
    array_streams = [
        known or (each.producer_stream if each else None) for known, each in zip(array_streams, read, strict=True)
    ]
    others = [CudaStream(other, device) for other in set(array_streams) if other not in (None, handle)]
    for other in others:
        cuda_stream.wait_for(other)
    yield memories, cuda_stream
    if stream is None:
        for other in others:
            other.wait_for(cuda_stream)
        # Host code, or a library whose stream is unknown, cannot be made to wait on a stream, so block here.
        if None in array_streams:
            cuda_stream.synchronize()


def allocate_packed(source: Any, size: int, stream: Any) -> Any:
    """Allocates the result of a pack with the source's own library, or returns None if the pack runs on the CPU."""
    library, device = library_of(source), _foreign.device(source)
    if device is None and stream is None:
        return None
    if library is None:
        raise Error(f"cannot allocate the result for a {type(source).__name__}, only for CuPy and PyTorch; pass `out`")
    if library.__name__ == "cupy":
        with library.cuda.Device(device):
            return library.empty(size, library.uint8)
    return library.empty(size, dtype=library.uint8, device=source.device)


def _batch(regions: list[tuple[Datatype, Any, Any]], stream: Any, *, unpacks: bool) -> None:
    """Each region is a type, the buffer that holds its item, and its packed buffer."""
    with in_stream_order([array for _, *arrays in regions for array in arrays], stream) as (memories, cuda_stream):
        typed, packed = memories[::2], memories[1::2]
        sources, targets = (packed, typed) if unpacks else (typed, packed)
        run_batch(list(zip((region[0] for region in regions), sources, targets, strict=True)), unpacks, cuda_stream)


def pack_batch(regions: Iterable[tuple[Datatype, Any, Any]], *, stream: Any = None) -> None:
    """Packs one item for each `(datatype, buffer, out)`. On a GPU, the whole batch is one kernel launch.

    No region may write a byte that another reads or writes.
    """
    _batch(list(regions), stream, unpacks=False)


def unpack_batch(regions: Iterable[tuple[Datatype, Any, Any]], *, stream: Any = None) -> None:
    """Like `pack_batch`, but unpacks one item for each `(datatype, packed, buffer)`."""
    _batch([(datatype, buffer, packed) for datatype, packed, buffer in regions], stream, unpacks=True)
