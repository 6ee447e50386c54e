"""Seeded jobs. Each moves data between a view of an array and a contiguous array of the view's shape."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

ALL, BACKWARDS = slice(None), slice(None, None, -1)
SIZES = {"1KB": 1e3, "100KB": 1e5, "5MB": 5e6, "100MB": 1e8}
ELEMENTS = {"u1": 1, "i2": 2, "f4": 4, "f8": 8}
CASTS = {"u1": "f4", "i2": "f4", "f4": "f8", "f8": "f4"}


@dataclass(frozen=True)
class Job:
    """The view is `array[cuts].transpose(order)`, of three axes.

    `pack` and `cast` read it, and `unpack` and `sum` write it. `take` gathers the array's first axis by random indices.
    """

    operation: str
    kind: str
    size: str
    element: str
    shape: tuple[int, ...]
    cuts: tuple[slice, ...]
    order: tuple[int, ...]

    @property
    def ranges(self) -> list[range]:
        return [range(length)[cut] for length, cut in zip(self.shape, self.cuts, strict=True)]

    @property
    def pitches(self) -> list[int]:
        return [math.prod(self.shape[axis + 1 :]) for axis in range(3)]

    @property
    def lengths(self) -> list[int]:
        return [len(self.ranges[axis]) for axis in self.order]

    @property
    def strides(self) -> list[int]:
        return [self.ranges[axis].step * self.pitches[axis] for axis in self.order]

    @property
    def offset(self) -> int:
        return sum(chosen.start * pitch for chosen, pitch in zip(self.ranges, self.pitches, strict=True))

    @property
    def packed_element(self) -> str:
        return CASTS[self.element] if self.operation == "cast" else self.element

    @property
    def writes_view(self) -> bool:
        return self.operation in ("unpack", "sum")

    @property
    def selection(self) -> str:
        """In NumPy's words."""
        parts = ((cut.start, cut.stop, cut.step) for cut in self.cuts)
        cuts = (":".join("" if part is None else str(part) for part in each).removesuffix(":") for each in parts)
        return f"[{', '.join(cuts)}]" + (f".transpose{self.order}" if self.order != (0, 1, 2) else "")

    def __str__(self) -> str:
        view = "" if self.operation == "take" else self.selection
        return f"{self.operation} {self.kind}: {self.element}{list(self.shape)}{view}"


def sides(elements: float, rank: int, rng: random.Random) -> list[int]:
    lengths = []
    for left in range(rank, 0, -1):
        lengths.append(max(2, round(elements ** (1 / left) * (rng.uniform(0.6, 1.6) if left > 1 else 1))))
        elements /= lengths[-1]
    return lengths


Layout = tuple[tuple[int, ...], tuple[slice, ...], tuple[int, ...]]


def layouts(elements: float, rng: random.Random) -> dict[str, Layout]:
    channels, step, same = rng.choice([2, 3, 3, 4]), rng.choice([2, 3]), (0, 1, 2)
    (h, w), (x, y, z) = sides(elements, 2, rng), sides(elements, 3, rng)
    rows, columns = sides(elements / channels, 2, rng)
    narrow, inner = rng.randint(5, 15), slice(1, -1)
    return {
        "interior": ((x + 2, y + 2, z + 2), (inner, inner, inner), same),
        "step": ((1, h, w * step), (ALL, ALL, slice(None, None, step)), same),
        "channels": ((rows, columns, channels + 1), (ALL, ALL, slice(channels)), same),
        "mirror": ((rows, columns, channels), (ALL, BACKWARDS, ALL), same),
        "planes": ((rows, columns, channels), (ALL, ALL, rng.choice([ALL, BACKWARDS])), (2, 0, 1)),
        "pixels": ((channels, rows, columns), (ALL, ALL, ALL), (1, 2, 0)),
        "narrow": ((1, max(2, round(elements / narrow)), narrow), (ALL, ALL, ALL), (0, 2, 1)),
        "transpose": ((1, h, w), (ALL, ALL, ALL), (0, 2, 1)),
        "rotation": ((1, h, w), (ALL, ALL, BACKWARDS), (0, 2, 1)),
        "turned pixels": ((rows, columns, channels), (ALL, ALL, ALL), (1, 0, 2)),
        "permutation": ((x, y, z), (ALL, ALL, ALL), rng.choice([(2, 1, 0), (1, 2, 0), (2, 0, 1), (0, 2, 1)])),
        "rows": ((round(elements / channels), 1, rng.choice([1, channels])), (ALL, ALL, ALL), same),
    }


def jobs(seed: int) -> Iterator[Job]:
    """One of each kind at each size, with a random operation and element."""
    rng = random.Random(seed)
    for size, size_in_bytes in SIZES.items():
        for kind in layouts(1, rng):
            element = rng.choice(list(ELEMENTS))
            operation = "take" if kind == "rows" else rng.choice(["pack", "pack", "unpack", "unpack", "cast", "sum"])
            layout = layouts(size_in_bytes * rng.uniform(0.8, 1.25) / ELEMENTS[element], rng)[kind]
            yield Job(operation, kind, size, element, *layout)
