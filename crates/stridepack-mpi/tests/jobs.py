"""Runs a program of `programs` on one MPI, and compares its transcripts without the accelerator and with it."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

from hosts import FORTRAN, LIBRARY, ROOT, runs_every_test

ALL_RANKS = "STRIDEPACK_ALL_RANKS=1"
FORCED = ["STRIDEPACK_MPI=force", "STRIDEPACK_REPORT=1"]


def preloaded(*variables, libraries=(LIBRARY,)):
    return ["env", f"LD_PRELOAD={':'.join(map(str, libraries))}", *variables]


def outcomes_by_mark(report):
    """The report's lines about each marked type."""
    found, marks = {}, {}
    for rank, indent, line in re.findall(r"^stridepack\[(\d+)\]: ( *)(.*)$", report, re.M):
        if not indent:
            marks[rank] = re.findall(r"hvector\(1, 1, (7\d{6}),", line)[:1]
        for mark in marks[rank]:
            found.setdefault(mark, []).append(line)
    return found


class Comparisons:
    host = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.jobs = 0

    def job(self, program, prefixes):
        """Gives each rank's transcript, and standard error."""
        self.jobs += 1
        self.last = self.folder / f"job{self.jobs}"
        _, errors = self.host.launch(self.last, [[*prefix, *program] for prefix in prefixes])
        transcripts = [(self.last / f"transcript.{rank}").read_text() for rank in range(len(prefixes))]
        self.assertTrue(all(transcript.endswith("finished\n") for transcript in transcripts))
        return transcripts, errors

    def assert_same(self, theirs, ours):
        for rank, (native, accelerated) in enumerate(zip(theirs, ours, strict=True)):
            for native_case, case in zip(native.split("== "), accelerated.split("== "), strict=True):
                self.assertEqual(native_case[:2000], case[:2000], f"on rank {rank}")
            self.assertTrue(native == accelerated, f"on rank {rank}")

    def assert_reported(self, report):
        self.assertIn(f"({self.host.abi} ABI)", report)
        found = outcomes_by_mark(report)
        for case in (self.last / "expected.0").read_text().splitlines():
            mark, name, outcomes = case.split("\t")
            for outcome in filter(None, outcomes.split(";")):
                lines = found.get(mark, [])
                self.assertTrue(
                    any(re.match(outcome.replace(" ", ".*"), line) for line in lines), (name, outcome, lines)
                )

    def compare(self, *program, ranks=2, variables=FORCED, mixed=True):
        native, _ = self.job(program, [[]] * ranks)
        accelerated, report = self.job(program, [preloaded(*variables)] * ranks)
        self.assert_same(native, accelerated)
        self.assert_reported(report)
        if mixed:
            some, some_report = self.job(program, [preloaded(*variables) if rank % 2 else [] for rank in range(ranks)])
            self.assert_same(native, some)
            self.assertRegex(some_report, r"stridepack\[1\]: .*: [1-9]\d* handled")
        return native, report

    def build(self, source, *arguments, **options):
        try:
            return self.host.build(self.folder, source, "-O1", *arguments, **options)
        except AssertionError as error:
            if "different version of GNU Fortran" in str(error):
                self.skipTest("this MPI's modules were made by another gfortran; name that one in FC")
            raise

    def build_check(self):
        return self.build(ROOT / "examples/mpi/check.c", "-ldl", "-std=c99", "-Wall", "-Wextra", "-Werror")

    def has_fortran(self):
        return self.host.fortran and shutil.which(FORTRAN)

    def has_f08(self):
        return self.host.name not in ("peer_intel", "peer_older_mpich")

    def build_fortran(self, binding):
        half = self.build("bindings.c", "-c", output="half.o")
        return self.build("bindings.F90", half, binding, "-w", "-fallow-argument-mismatch", "-ffree-line-length-0")


def smoke(test):
    """Marks a short test that every MPI runs."""
    test.is_smoke = True
    return test


def on_each(hosts, tests, in_full=runs_every_test):
    """A test case for each host, by its name. It has only the smoke tests unless `in_full` holds for the host."""
    longer = [name for name in dir(tests) if name.startswith("test") and not hasattr(getattr(tests, name), "is_smoke")]

    def case(host):
        left_out = dict.fromkeys([] if in_full(host) else longer)
        return type(host.name, (tests, unittest.TestCase), {"__module__": tests.__module__, "host": host, **left_out})

    return {host.name: case(host) for host in hosts}
