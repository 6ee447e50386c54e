"""Runs a call on other libraries' arrays, in order with the work on their streams."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _arrays
from ._arrays import LEGACY_STREAM
from ._core import Datatype, Error, Queue


def _library(array: object) -> Any:
    """CuPy or PyTorch, if it is theirs."""
    names = (kind.__module__.partition(".")[0] for kind in type(array).__mro__)
    return next((sys.modules[name] for name in names if name in ("cupy", "torch")), None)


def _current_stream(array: object, device: int) -> int | None:
    """The stream on which its library would use it next, where that can be known."""
    library = _library(array)
    if library is None:
        return None
    if library.__name__ == "torch":
        return _handle(library.cuda.current_stream(device))
    with library.cuda.Device(device):
        return _handle(library.cuda.get_current_stream())


def _handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        stream = (protocol() if callable(protocol) else protocol)[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise TypeError(f"`stream` is a {type(stream).__name__}; pass a stream of CuPy or PyTorch, or its handle")
    return handle or LEGACY_STREAM


@contextmanager
def _ordered(arrays: list[Any], stream: Any) -> Iterator[tuple[list[Any], Queue | None]]:
    """Gives the arrays as the engine takes them, and the stream to use, or None for the CPU."""
    devices = [_arrays.device(array) for array in arrays]
    own = [
        None if device is None else _current_stream(array, device)
        for array, device in zip(arrays, devices, strict=True)
    ]
    handle = _handle(stream) if stream is not None else next(filter(None, own), LEGACY_STREAM)
    read = [_arrays.read(array, handle) if _arrays.is_foreign(array) else None for array in arrays]
    memories = [array if each is None else each.memory for array, each in zip(arrays, read, strict=True)]
    device = next((device for device in devices if device is not None), None)
    if device is None and stream is None:
        yield memories, None
        return
    queue = Queue(handle, device)
    own = [known or (each.busy_on if each else None) for known, each in zip(own, read, strict=True)]
    others = [Queue(other, device) for other in set(own) if other not in (None, handle)]
    for other in others:
        queue.wait_for(other)
    yield memories, queue
    if stream is None:
        for other in others:
            other.wait_for(queue)
        # The CPU, and a library whose stream we do not know, cannot be told to wait.
        if None in own:
            queue.synchronize()


def _new_bytes(like: Any, size: int) -> Any:
    library, device = _library(like), _arrays.device(like)
    if library is not None and library.__name__ == "cupy":
        with library.cuda.Device(device):
            return library.empty(size, library.uint8)
    if library is None:
        raise Error(f"there is no way to allocate beside a {type(like).__name__}; pass `out`")
    return library.empty(size, dtype=library.uint8, device=like.device)


def call(datatype: Datatype, method: str, arrays: dict[str, Any], others: dict[str, Any], stream: Any) -> Any:
    if "out" in arrays and arrays["out"] is None:
        del arrays["out"]
        if stream is not None or _arrays.device(arrays["buffer"]) is not None:
            arrays["out"] = _new_bytes(arrays["buffer"], datatype.packed_size(others["count"]))
    with _ordered(list(arrays.values()), stream) as (memories, queue):
        result = getattr(datatype, method)(**dict(zip(arrays, memories, strict=True)), **others, stream=queue)
    return arrays.get("out", result)


def _batch(regions: list[tuple[Datatype, Any, Any]], stream: Any, *, unpacks: bool) -> None:
    with _ordered([array for _, *arrays in regions for array in arrays], stream) as (memories, queue):
        batch = list(zip((region[0] for region in regions), memories[::2], memories[1::2], strict=True))
        if queue is not None:
            queue.run_batch(batch, unpacks)
            return
        for datatype, buffer, packed in batch:
            if unpacks:
                datatype.unpack(packed, buffer)
            else:
                datatype.pack(buffer, out=packed)


def pack_batch(regions: Iterable[tuple[Datatype, Any, Any]], *, stream: Any = None) -> None:
    """Packs each `(datatype, buffer, out)`; on a GPU, in one launch. No byte that one writes may be another's."""
    _batch(list(regions), stream, unpacks=False)


def unpack_batch(regions: Iterable[tuple[Datatype, Any, Any]], *, stream: Any = None) -> None:
    """As `pack_batch`, but unpacks each `(datatype, packed, buffer)`."""
    _batch([(datatype, buffer, packed) for datatype, packed, buffer in regions], stream, unpacks=True)
