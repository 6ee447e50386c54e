"""The timing loop of the benchmarks in Python. It works as that of timing.h does."""

from collections.abc import Callable, Sequence
from statistics import median
from timeit import Timer
from typing import NamedTuple

Call = Callable[[], object]


class Times(NamedTuple):
    """Seconds a call."""

    best: float
    median: float


def settle(call: Call) -> None:
    """Runs it until stridepack's tuner has generated and chosen its code."""
    spent = 0.0
    while spent < 0.02:
        spent += Timer(call).timeit(20)


def race(calls: Sequence[Call], rounds: int, least_seconds: float = 0, prepare: Call = lambda: None) -> list[Times]:
    """A sample repeats its call for at least `least_seconds`, after one untimed call. With 0, it is a single call."""
    timers, counts = [Timer(call, prepare) for call in calls], [1] * len(calls)
    for who, timer in enumerate(timers):
        if least_seconds:
            calls[who]()
        while least_seconds and timer.timeit(counts[who]) < least_seconds:
            counts[who] *= 2
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, timer, count, own in zip(calls, timers, counts, samples, strict=True):
            if least_seconds:
                call()
            own.append(timer.timeit(count) / count)
    return [Times(min(own), median(own)) for own in samples]
