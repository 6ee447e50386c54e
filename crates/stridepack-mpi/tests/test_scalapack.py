"""ScaLAPACK's routines, whose results must be those of the library alone."""

import json
import os
import re
from collections import Counter

from hosts import BUILT, installed, run
from jobs import ALL_RANKS, FORCED, Comparisons, on_each, preloaded

# Debian's names.
LIBRARIES = {"system_open_mpi": "scalapack-openmpi", "system_mpich": "scalapack-mpich"}
ROUTINES = {f"p{kind}gemr2d" for kind in "sdczi"} | {f"p{kind}geadd" for kind in "sdcz"}
ROUTINES |= {"pstran", "pdtran", "pctranu", "pztranu", "pctranc", "pztranc"}


def outcomes(report):
    """The calls of each routine that rank 0 served, and the calls that any rank passed for each reason."""
    served, passed, name = Counter(), Counter(), None
    for rank, line in re.findall(r"^stridepack\[(\d+)\]: (.*)$", report, re.M):
        if rank == "0" and not line.startswith(" "):
            name = line.split()[0]
        if found := re.match(r"  (handled|passed ) ScaLAPACK +(\d+) calls.* ms  (.*)", line):
            if found[1] == "passed ":
                passed[found[3]] += int(found[2])
            elif rank == "0":
                served[name] += int(found[2])
    return served, passed


class Scalapack(Comparisons):
    def setUp(self):
        super().setUp()
        library = LIBRARIES[self.host.name]
        if "CI" not in os.environ and "/" not in run(["cc", f"-print-file-name=lib{library}.so"])[0]:
            self.skipTest(f"lib{library}-dev is not installed")
        self.program = self.build("scalapack.c", f"-l{library}")

    def same(self, arguments, variables):
        """Compares a job with the library alone. `variables` has each rank's."""
        program = [self.program, *arguments.split()]
        native, _ = self.job(program, [[]] * len(variables))
        transcripts, report = self.job(program, [preloaded(*each) for each in variables])
        self.assert_same(native, transcripts)
        return outcomes(report)

    def test_random_calls(self):
        forced = [ALL_RANKS, *FORCED]
        served, passed = self.same("1 300", [forced] * 2)
        self.assertLessEqual(ROUTINES, set(served))
        self.assertLess(passed.total(), served.total())
        # A rank of MPICH never yields its core, which makes a job with more ranks than cores slow.
        jobs = [(1, 60), (3, 40), (4, 40), (5, 20), (6, 40)] if self.host.abi == "Open MPI" else [(1, 60), (3, 4)]
        for ranks, episodes in jobs:
            with self.subTest(ranks=ranks):
                nodes = [[*forced, f"STRIDEPACK_NODE={rank // 3}"] for rank in range(ranks)]
                self.assertTrue(self.same(f"{10 + ranks} {episodes}", nodes)[0])

    def test_all_ranks_choose_alike(self):
        report = [ALL_RANKS, "STRIDEPACK_REPORT=1"]
        served, passed = self.same("2 40 500", [report] * 2)
        self.assertTrue(served)
        self.assertRegex(" ".join(passed), "matrix is small")
        self.assertRegex(" ".join(passed), "shape is new")
        self.same("2 40 500", [[ALL_RANKS]] * 2)
        self.assertTrue(self.same("3 30", [report, [ALL_RANKS, *FORCED]])[0])
        _, passed = self.same("4 60", [[*report, "STRIDEPACK_SHARED_MIB=1"], [ALL_RANKS, *FORCED]])
        self.assertRegex(" ".join(passed), "plans fill the memory")

    def test_without_the_option_the_profile_says_what_it_would_serve(self):
        profile = self.folder / "profile"
        served, passed = self.same("2 20 500", [["STRIDEPACK_REPORT=1", f"STRIDEPACK_PROFILE={profile}"]] * 2)
        self.assertTrue(not served and passed["--all-ranks would serve it"])
        summary = json.loads(run([BUILT / "stridepack", "report", profile, "--json"])[0])
        self.assertTrue(0 < summary["seconds_all_ranks_would_save"] < summary["seconds_in_calls"] < summary["seconds"])
        self.assertIn("ScaLAPACK", [kind["kind"] for kind in summary["kinds"]])


# Only these two MPIs have the library, so they run every test of it.
globals().update(on_each([host for host in installed() if host.name in LIBRARIES], Scalapack, lambda _: True))
