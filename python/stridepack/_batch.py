"""Batches that are run once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._core import Batch, Datatype


def pack_batch(regions: Iterable[tuple[Datatype, Any, Any]], *, stream: Any = None) -> None:
    """Packs one item for each `(datatype, buffer, out)`, as `Batch(regions).pack()` does."""
    Batch(regions).pack(stream=stream)


def unpack_batch(regions: Iterable[tuple[Datatype, Any, Any]], *, stream: Any = None) -> None:
    """Like `pack_batch`, but unpacks one item for each `(datatype, packed, buffer)`."""
    Batch((datatype, buffer, packed) for datatype, packed, buffer in regions).unpack(stream=stream)
