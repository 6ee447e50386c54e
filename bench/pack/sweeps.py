"""Families of layouts in many sizes and spellings, written as C for the harness."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

# Bytes, C type and MPI type.
ELEMENTS = [
    (1, "uint8_t", "MPI_UINT8_T"),
    (2, "int16_t", "MPI_INT16_T"),
    (4, "float", "MPI_FLOAT"),
    (8, "double", "MPI_DOUBLE"),
    (16, "double _Complex", "MPI_C_DOUBLE_COMPLEX"),
]

PRELUDE = """#include "workload.h"
static uint64_t state = 1;
static int draw(int limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int)((state >> 33) % (uint64_t)limit);
}
/* N blocks of SHORTEST to LONGEST elements, with gaps of up to GAP. */
static __attribute__((unused)) void scatter(int *at, int *len, int n, int shortest, int longest, int gap, int mix) {
    for (int i = 0, end = 0; i < n; i++)
        at[i] = end + draw(gap + 1), len[i] = shortest + draw(longest - shortest + 1), end = at[i] + len[i];
    for (int i = n - 1; mix && i > 0; i--) {
        int j = draw(i + 1), a = at[i], l = len[i];
        at[i] = at[j], len[i] = len[j], at[j] = a, len[j] = l;
    }
}
"""


@dataclass
class Workload:
    name: str
    datatype: str
    element: str
    loop: str
    span: int
    count: int = 1
    tables: str = ""
    setup: str = ""


def blocks() -> Iterator[Workload]:
    """Block lengths from 1 to 300 bytes, at a stride that leaves them unaligned."""
    for size in [
        *range(1, 18),
        20,
        24,
        28,
        31,
        32,
        33,
        40,
        48,
        63,
        64,
        65,
        80,
        96,
        100,
        127,
        128,
        129,
        160,
        200,
        255,
        256,
        257,
        300,
    ]:
        stride, n = 2 * size + 8, min(8000, 100_000 // size)
        loop = f"FOR(i, {n}) MOVE(m + i * {stride}, {size});"
        yield Workload(f"block_{size}", f"vector({n}, {size}, {stride}, MPI_CHAR)", "char", loop, n * stride)


def rows() -> Iterator[Workload]:
    """Long runs, in the second cache and in the last."""
    for total in (128 << 10, 4 << 20):
        for size in (344, 520, 1000, 2056, 4096, 10_000, 60_000):
            stride, n = size + 72, total // size
            loop = f"FOR(i, {n}) MOVE(m + i * {stride}, {size});"
            datatype = f"vector({n}, {size}, {stride}, MPI_CHAR)"
            yield Workload(f"row_{size}x{n}", datatype, "char", loop, n * stride)


def strides() -> Iterator[Workload]:
    """Strides 2 to 8 of each element size."""
    for size, element, mpi in ELEMENTS:
        for stride in range(2, 9):
            n = 200_000 // (size * stride)
            loop = f"FOR(i, {n}) MOVE(m + i * {stride}, 1);"
            yield Workload(
                f"every_{stride}_of_{size}", f"vector({n}, 1, {stride}, {mpi})", element, loop, n * stride * size
            )


def faces() -> Iterator[Workload]:
    """Wide strides, from a few pages to beyond the last cache."""
    for side, width in [(34, 1), (66, 1), (66, 3), (100, 2), (128, 1), (200, 1), (258, 1), (258, 4)]:
        inner = side - 2
        datatype = f"hvector({inner}, 1, {side * side * 8}, vector({inner}, {width}, {side}, MPI_DOUBLE))"
        loop = f"FOR(k, {inner}) FOR(j, {inner}) MOVE(m + (k * {side} + j) * {side}, {width});"
        yield Workload(f"face_{side}_{width}", datatype, "double", loop, side**3 * 8)


def lists() -> Iterator[Workload]:
    """Index lists: sorted or shuffled, of even or ragged blocks."""
    shapes = [
        (4000, 1, 1, 20),
        (4000, 3, 3, 40),
        (200_000, 1, 1, 20),
        (4000, 1, 3, 9),
        (4000, 1, 8, 9),
        (50_000, 1, 12, 9),
        (1000, 1, 60, 30),
    ]
    for size, element, mpi in (ELEMENTS[0], ELEMENTS[2], ELEMENTS[3]):
        for n, shortest, longest, gap in shapes:
            for mix in (0, 1):
                name = f"{'mixed' if mix else 'sorted'}_{n}x{shortest}_{longest}_of_{size}"
                length = shortest if shortest == longest else f"{name}_len[i]"
                yield Workload(
                    name,
                    f"indexed({n}, {name}_len, {name}_at, {mpi})",
                    element,
                    f"FOR(i, {n}) MOVE(m + {name}_at[i], {length});",
                    n * (longest + gap) * size,
                    tables=f"static int {name}_at[{n}], {name}_len[{n}];",
                    setup=f"scatter({name}_at, {name}_len, {n}, {shortest}, {longest}, {gap}, {mix});",
                )


def transposes() -> Iterator[Workload]:
    """Transposes with odd sides, thin ones, and small ones in batches."""
    shapes = [
        (1, 999, 701),
        (1, 512, 512),
        (1, 1024, 1024),
        (1, 2048, 1504),
        (1, 67, 93),
        (1, 9001, 2),
        (1, 7001, 5),
        (1, 3, 8000),
        (1, 12, 3001),
        (900, 3, 3),
        (300, 8, 8),
        (40, 33, 17),
    ]
    for size, element, mpi in ELEMENTS:
        for batch, height, width in shapes:
            column = f"resized({size}, vector({height}, 1, {width}, {mpi}))"
            matrix = f"resized({height * width * size}, contiguous({width}, {column}))"
            datatype, count = (column, width) if batch == 1 else (matrix, batch)
            loop = f"FOR(b, {batch}) FOR(c, {width}) FOR(r, {height}) MOVE(m + (b * {height} + r) * {width} + c, 1);"
            yield Workload(
                f"t{batch}x{height}x{width}_of_{size}", datatype, element, loop, batch * height * width * size, count
            )


def large() -> Iterator[Workload]:
    """Short runs that no cache holds."""
    for run, stride in [(1, 2), (1, 4), (3, 5), (4, 8), (3, 30), (11, 13), (16, 24), (24, 40)]:
        n = max(20_000_000 // stride, 3_000_000 // run)
        loop = f"FOR(i, {n}) MOVE(m + i * {stride}, {run});"
        datatype = f"vector({n}, {run}, {stride}, MPI_DOUBLE)"
        yield Workload(f"large_{8 * run}_in_{8 * stride}", datatype, "double", loop, n * stride * 8)


def messages() -> Iterator[Workload]:
    """Run lengths against message sizes, across the protocols of an MPI."""
    for run in (8, 64, 512, 4 << 10, 32 << 10, 256 << 10):
        for total in (128, 512, 2 << 10, 8 << 10, 32 << 10, 128 << 10, 1 << 20, 8 << 20):
            if (n := total // run) > 1:
                stride = run // 8 + 9
                loop = f"FOR(i, {n}) MOVE(m + i * {stride}, {run // 8});"
                datatype = f"vector({n}, {run // 8}, {stride}, MPI_DOUBLE)"
                yield Workload(f"runs_{n}x{run}", datatype, "double", loop, n * stride * 8)


FAMILIES: dict[str, Callable[[], Iterator[Workload]]] = {
    family.__name__: family for family in (blocks, rows, strides, faces, lists, transposes, large, messages)
}


def source(family: str) -> str:
    """The C that stands in for `workloads.c`."""
    workloads = list(FAMILIES[family]())
    lines = [PRELUDE]
    for each in workloads:
        lines.append(each.tables)
        lines.append(f"static MPI_Datatype {each.name}_type(void) {{ return {each.datatype}; }}")
        lines.append(f"HAND_LOOP({each.name}, {each.element}) {{ {each.loop} }}")
    lines.append(f"void workloads_init(void) {{ (void)draw; {' '.join(each.setup for each in workloads)} }}")
    entries = ", ".join(f"WORKLOAD({each.name}, {each.span}, {each.count})" for each in workloads)
    lines.append(f"const workload workloads[] = {{{entries}}};")
    lines.append(f"const int workload_count = {len(workloads)};")
    return "\n".join(lines) + "\n"
