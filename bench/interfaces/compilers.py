"""Compiles a program against the C++ header or the Fortran module."""

from pathlib import Path

from ..common.tools import BENCH, CAPI, OPTIMISED, SCRATCH, Command, linking, output, scratch


def compiled(compiler: Command, source: Path) -> Path:
    program = scratch(source.name.replace(".", "-"))
    output([*compiler, source, *OPTIMISED, *linking(), "-o", program])
    return program


def cpp(source: Path) -> Path:
    return compiled(["c++", "-std=c++17"], source)


def fortran(source: Path) -> Path:
    modules = [CAPI / "fortran/stridepack.f90", BENCH / "common/timing.f90"]
    return compiled(["gfortran", "-ffree-line-length-none", f"-J{SCRATCH}", *modules], source)
