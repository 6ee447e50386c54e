"""What every benchmark returns."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean, median

#: A row loses if it is slower than its peer by more than the machines' noise.
LOSING = 0.95


@dataclass
class Series:
    """A figure for each row of a benchmark."""

    title: str
    #: What the figures are a multiple of. If they are not speed-ups, their unit.
    baseline: str
    rows: dict[str, float]
    is_speedup: bool = True

    @property
    def mean(self) -> float:
        return geometric_mean(self.rows.values())

    @property
    def median(self) -> float:
        return median(self.rows.values())

    @property
    def losing(self) -> list[tuple[str, float]]:
        """The worst comes first."""
        return sorted((row for row in self.rows.items() if row[1] < LOSING), key=lambda row: row[1])


def gathered(figures: Iterable[tuple[str, str, str, float]], *, is_speedup: bool = True) -> list[Series]:
    """Each figure comes after its title, its baseline and its row."""
    rows: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for title, baseline, row, figure in figures:
        rows[title, baseline][row] = figure
    return [Series(title, baseline, own, is_speedup) for (title, baseline), own in rows.items()]


def show(results: list[Series]) -> None:
    """Prints a table for each title, with a column for each baseline."""
    for title in dict.fromkeys(series.title for series in results):
        columns = [series for series in results if series.title == title]
        names = dict.fromkeys(name for column in columns for name in column.rows)
        lines = [[title, *(f"x {it.baseline}" if it.is_speedup else it.baseline for it in columns)]]
        lines += [[name, *(f"{it.rows[name]:.2f}" if name in it.rows else "" for it in columns)] for name in names]
        if len(names) > 1 and any(column.is_speedup for column in columns):
            summaries = [(it.mean, it.median, min(it.rows.values())) if it.is_speedup else None for it in columns]
            for at, name in enumerate(["geometric mean", "median", "worst"]):
                lines.append([name, *(f"{each[at]:.2f}" if each else "" for each in summaries)])
        first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
        for name, *cells in lines:
            print(name.ljust(first), *(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True)))
        print(flush=True)
