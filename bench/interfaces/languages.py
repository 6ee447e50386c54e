"""Runs sections.f90 and views.cpp."""

from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, rows_of
from .compilers import cpp, fortran


def run(_: Namespace) -> list[Series]:
    programs = [
        ("Fortran", "gfortran's own", fortran(BENCH / "interfaces/sections.f90")),
        ("C++", "plain loops", cpp(BENCH / "interfaces/views.cpp")),
    ]
    return gathered(
        (f"{language} {kind}", baseline, f"{name}, {int(size) / 1000:.0f} KB", float(theirs) / float(ours))
        for language, baseline, program in programs
        for kind, name, size, ours, theirs in rows_of([program])
    )
