"""Writes a program for each compiled interface, which prints a line for each job: its number, our time and the loop's.

The loops go in the contiguous array's order. They know strides of one element, and lengths and strides of up to four,
as a loop written for one layout would. They learn the rest at run time.
"""

import math
from pathlib import Path
from string import Template

from .jobs import ELEMENTS, Job

HERE = Path(__file__).parent
C_TYPES = {"u1": "uint8_t", "i2": "int16_t", "f4": "float", "f8": "double"}
NOTATION = {"u1": "uint8", "i2": "int16", "f4": "float32", "f8": "float64"}
FORTRAN_TYPES = {"u1": "integer(1)", "i2": "integer(2)", "f4": "real(4)", "f8": "real(8)"}


def known(number: int) -> str:
    return str(number) if abs(number) <= 4 else f"unknown({number})"


def c_loop(job: Job) -> str:
    numbers = ", ".join(f"n{i} = {known(job.lengths[i])}, s{i} = {known(job.strides[i])}" for i in range(3))
    first = "at[i] * s0" if job.operation == "take" else "i * s0"
    strided, packed = f"view[{first} + j * s1 + k * s2]", "packed[(i * n1 + j) * n2 + k]"
    move = {"unpack": f"{strided} = {packed}", "sum": f"{strided} += {packed}"}.get(
        job.operation, f"{packed} = {strided}"
    )
    loops = "for (long i = 0; i < n0; i++) for (long j = 0; j < n1; j++) for (long k = 0; k < n2; k++)"
    return f"const long {numbers}; {loops} {move};"


def c_call(job: Job) -> str:
    """By datatypes, which are made once."""
    notation, count = NOTATION[job.element], math.prod(job.lengths)
    for length, stride in list(zip(job.lengths, job.strides, strict=True))[
        : 0 if job.operation == "take" else None : -1
    ]:
        notation = f"hvector({length}, 1, {stride * ELEMENTS[job.element]}, {notation})"
    packed, rows = f"packed, {count} * sizeof *packed", job.lengths[0]
    call = {
        "pack": f"spk_pack(type, 1, view, {packed})",
        "unpack": f"spk_unpack(type, 1, {packed}, view)",
        "sum": f"spk_accumulate(SPK_SUM, type, 1, {packed}, view)",
        "cast": f"spk_cast(type, 1, view, number, {count}, packed)",
        "take": f"spk_pack_at(type, {rows}, view, SPK_INT, {rows}, at, {packed})",
    }[job.operation]
    return f'static spk_type *type = parsed("{notation}"), *number = parsed("{NOTATION[job.packed_element]}"); {call};'


def cpp_call(job: Job) -> str:
    """By views, which are described at each call."""
    lengths, (_, rows, columns) = ", ".join(map(str, job.lengths)), job.lengths
    strided = f"View<{C_TYPES[job.element]}, 3>{{view, {{{lengths}}}, {{{', '.join(map(str, job.strides))}}}}}"
    packed = f"View<{C_TYPES[job.packed_element]}, 3>{{packed, {{{lengths}}}, {{{rows * columns}, {columns}, 1}}}}"
    row = f'static const Datatype row("{NOTATION[job.element]}[{columns}]");'
    indices = f"View<const int, 1>{{at, {{{job.lengths[0]}}}, {{1}}}}"
    flat = f"View<{C_TYPES[job.element]}, 1>{{%s, {{{math.prod(job.lengths)}}}, {{1}}}}"
    return {
        "pack": f"copy({strided}, {packed});",
        "unpack": f"copy({packed}, {strided});",
        "sum": f"accumulate(Op::sum, {packed}, {strided});",
        "cast": f"cast({strided}, {packed});",
        "take": f"{row} row.pack_at({flat % 'view'}, {indices}, {flat % 'packed'});",
    }[job.operation]


def cpp_program(jobs: list[Job], *, by_views: bool) -> str:
    lines = [f'#include "{HERE / "measure.hpp"}"', "int main() {"]
    for number, job in enumerate(jobs):
        types = [C_TYPES[job.element], C_TYPES[job.packed_element]]
        head = f"[]({types[0]} *__restrict view, {types[1]} *__restrict packed, const int *at)"
        sizes = f"{math.prod(job.shape)}, {job.offset}, {math.prod(job.lengths)}, {job.lengths[0]}"
        ours = cpp_call(job) if by_views else c_call(job)
        lines.append(
            f"measure<{', '.join(types)}>({number}, {sizes}, {head} {{ {ours} }}, {head} {{ {c_loop(job)} }});"
        )
    return "\n".join([*lines, "}"])


def fortran_program(jobs: list[Job]) -> str:
    """Fortran's arrays have the axes in the opposite order. It has no call with indices."""
    template, chosen = (HERE / "job.f90.in").read_text(), [it for it in enumerate(jobs) if it[1].operation != "take"]
    subroutines = []
    for number, job in chosen:
        section = "a(" + ", ".join(f"{it.start + 1}:{it[-1] + 1}:{it.step}" for it in job.ranges[::-1]) + ")"
        order = [3 - job.order.index(2 - axis) for axis in range(3)]
        inverse = [order.index(axis) + 1 for axis in (1, 2, 3)]
        indices = (
            f"{it.start + 1} + ({it.step})*({'ijk'[job.order.index(axis)]} - 1)" for axis, it in enumerate(job.ranges)
        )
        strided, packed = f"a({', '.join(list(indices)[::-1])})", "b(k, j, i)"
        ours, loop = {
            "pack": (f"spk_copy({section}, b, order={order})", f"{packed} = {strided}"),
            "cast": (f"spk_cast({section}, b, order={order})", f"{packed} = {strided}"),
            "unpack": (f"spk_copy(b, {section}, order={inverse})", f"{strided} = {packed}"),
            "sum": (f"spk_copy(b, {section}, order={inverse}, op=spk_sum)", f"{strided} = {strided} + {packed}"),
        }[job.operation]
        fields = {
            "number": number,
            "a_type": FORTRAN_TYPES[job.element],
            "b_type": FORTRAN_TYPES[job.packed_element],
            "a_shape": ", ".join(map(known, job.shape[::-1])),
            "b_shape": ", ".join(map(known, job.lengths[::-1])),
            "ours": ours.replace(", order=[1, 2, 3]", ""),
            "loop": loop,
        }
        subroutines.append(Template(template).substitute(fields))
    calls = "".join(f"call job{number}()\n" for number, _ in chosen)
    return (
        f"module jobs\nuse stridepack\nuse timing\ncontains\n{''.join(subroutines)}end module\nuse jobs\n{calls}end\n"
    )
