"""The published figures, as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean, mean

from ..common.results import LOSING, Series

Results = dict[str, list[Series]]
MOST_LOSERS_NAMED = 3


def find(results: list[Series], title: str, baseline: str) -> Series:
    return next(series for series in results if (series.title, series.baseline) == (title, baseline))


def figure(number: float) -> str:
    return f"{number:.2f}" if number < 3 else f"{number:.1f}" if number < 10 else f"{number:.0f}"


def mean_and_median(series: Series) -> str:
    return f"**{figure(series.mean)}** ({figure(series.median)})"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *(f"| {' | '.join(row)} |" for row in rows)])


def losers(series: Series) -> str:
    losing = series.losing
    named = "; ".join(f"`{name}` {ratio:.2f}" for name, ratio in losing[:MOST_LOSERS_NAMED])
    return f"{len(losing)} of {len(series.rows)}" + (f": {named}" if losing else "")


def summary(results: Iterable[Series]) -> str:
    rows = ([it.title, it.baseline, mean_and_median(it), losers(it)] for it in results)
    return table(["job", "beside", "mean (median)", f"rows under {LOSING}, and the worst"], rows)


def speedups(results: Results, *names: str, without: Sequence[str] = ()) -> list[Series]:
    """Those of some benchmarks, without the series that have one of these titles or baselines."""
    found = (series for name in names for series in results[name] if series.is_speedup)
    return [series for series in found if series.title not in without and series.baseline not in without]


def by_row(first: str, columns: dict[str, Sequence[Series]]) -> str:
    """A cell has a figure from each of its column's series."""
    names = next(iter(columns.values()))[0].rows
    cells = ([" / ".join(figure(it.rows[name]) for it in column) for column in columns.values()] for name in names)
    return table([first, *columns], ([name, *row] for name, row in zip(names, cells, strict=True)))


def titled(results: list[Series], title: str) -> list[Series]:
    return [series for series in results if series.title == title]


def beside_loop_and_mpi(pack: list[Series]) -> list[Series]:
    return [find(pack, "Pack and unpack", baseline) for baseline in ("a hand loop", "the better MPI")]


def headline(results: Results) -> str:
    def means(series: Iterable[Series]) -> str:
        return ", ".join(f"{mean_and_median(it)} × {it.baseline}" for it in series)

    def of_row(series: list[Series], row: str) -> str:
        return ", ".join(f"**{figure(it.rows[row])}** × {it.baseline}" for it in series)

    def program(name: str) -> list[str]:
        step, whole = (titled(results["programs"], f"{part}, `--all-ranks`") for part in ("A step", "The whole run"))
        return [f"`stridepack run`: {name}", of_row(step, name), ", ".join(figure(it.rows[name]) for it in whole)]

    solver = ", ".join(figure(it.mean) for it in titled(results["solver"], "A solver's step"))
    rows = [
        ["Planned halos, beside hand code or datatypes", means(titled(results["exchange"], "Halos")), ""],
        [
            "Planned transposes, likewise",
            means(titled(results["exchange"], "Transposes")),
            f"{solver}, a solver's step",
        ],
        *map(program, ["Heat gathers columns", "HDF5 writes one field", "mpi4py-fft", "A stencil"]),
        ["`stridepack run`: ScaLAPACK", means(titled(results["scalapack"], "ScaLAPACK")), ""],
        ["Pack and unpack of 24 layouts", means(beside_loop_and_mpi(results["pack"])), ""],
        ["Permutations of 200 MB", means([find(results["hptt"], "HPTT's cases", "the better of HPTT and oneDNN")]), ""],
        ["Python's array functions", means([find(results["arrays"], "Array functions", "the best peer")]), ""],
    ]
    return table(["job", "the step itself", "the whole run, on each MPI"], rows)


def call_costs(results: list[Series]) -> str:
    added = sorted(time for series in titled(results, "Nanoseconds added to a call") for time in series.rows.values())
    middle, worst = added[len(added) // 2], added[-1]
    return f"A call on a predefined type costs {middle:.0f} ns more in the median, and {worst:.0f} at worst."


def gpu_counts(results: list[Series]) -> str:
    def row(title: str) -> list[str]:
        counts = {series.baseline: list(series.rows.values()) for series in titled(results, title)}
        sectors = (f"{mean(counts[name]):.2f}, {max(counts[name]):.2f}" for name in ("by warp", "by block"))
        tiles = [f"{mean(counts['tile is full']):.0%}", f"{max(counts['tile registers']):.0f}"]
        return [title, *sectors, *tiles, str(sum(size > 0 for size in counts["spilled bytes"]))]

    head = ["layouts", "sectors, by warp", "sectors, by block", "tiles are full", "registers for tiles", "spills"]
    return table(head, map(row, dict.fromkeys(series.title for series in results)))


def blocks(results: Results, cpu: str, commit: str) -> dict[str, str]:
    """By the names in the pages' markers."""
    ways = ["A step, `run`", "A step, `--all-ranks`", "The whole run, `--all-ranks`"]
    return {
        "machine": f"These figures are from one run of `scripts/bench`, at commit {commit}, on this CPU: **{cpu}**.",
        "headline": f"On one core or two ranks of this CPU: {cpu}. Means are geometric; medians are in brackets.\n\n"
        + headline(results),
        "pack": summary(speedups(results, "pack", "cliffs", "operations", without=["Open MPI", "MPICH", "memcpy"])),
        "permutations": summary(speedups(results, "hptt", "permutations", without=["oneDNN"])),
        "exchange": summary(speedups(results, "exchange", "solver", without=["Halos, shared arrays"])),
        "programs": by_row("program", {way: titled(results["programs"], way) for way in ways}),
        "mpi": summary(speedups(results, "mpi-exchange", "mpi-pack", "mpi-once", "mpi-costs"))
        + f"\n\n{call_costs(results['mpi-costs'])}",
        "scalapack": by_row("call", {f"× {series.baseline}": [series] for series in results["scalapack"]}),
        "interfaces": summary(speedups(results, "interfaces", "languages")),
        "arrays": summary(speedups(results, "numpy", "arrays", without=["PyTorch", "OpenCV"])),
        "gpu-counts": gpu_counts(results["gpu-counts"]),
        "gpu-calls": by_row("µs a call", {series.baseline: [series] for series in results["gpu-calls"]}),
    }


def chart_rows(pack: list[Series]) -> dict[str, tuple[float, float]]:
    """Each layout's speed beside the hand loop and the better MPI, as the mean of its pack and its unpack."""
    loop, mpi = beside_loop_and_mpi(pack)

    def both_ways(series: Series, name: str) -> float:
        return geometric_mean(series.rows[f"{name} {way}"] for way in ("pack", "unpack"))

    return {name: (both_ways(loop, name), both_ways(mpi, name)) for name in (row.split()[0] for row in loop.rows)}
