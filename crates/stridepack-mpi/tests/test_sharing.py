"""Jobs under --all-ranks, whose transcripts must be those of the MPI alone."""

import json
import re
import time
from collections import Counter

from hosts import BUILT, LIBRARY, PROGRAMS, ROOT, installed, run
from jobs import FORCED, Comparisons, on_each, preloaded

ALL_RANKS = "STRIDEPACK_ALL_RANKS=1"
KINDS = {"send", "receive", "collective"}


def shared_calls(report):
    calls = Counter()
    for kind, count in re.findall(r"handled shared (\w+) +(\d+) calls", report):
        calls[kind] += int(count)
    return calls


class Sharing(Comparisons):
    def needs_shared_memory(self):
        if "loopback" in self.host.name:
            self.skipTest("nothing is shared where the MPI's own shared memory is off")

    def same(self, program, *jobs, ranks=2):
        """Compares each job with the MPI alone, and gives their reports. A job is its variables, or each rank's."""
        native, reports = self.job(program, [[]] * ranks)[0], []
        for variables in jobs:
            of_ranks = variables if variables and isinstance(variables[0], list) else [variables] * ranks
            transcripts, report = self.job(program, [preloaded(ALL_RANKS, *each) for each in of_ranks])
            self.assert_same(native, transcripts)
            reports.append(report)
        return reports

    def test_a_random_program(self):
        program = self.build("random.c", "-pthread", "-w")
        # The last job has no report, and so takes the fast paths.
        forced, chosen, _ = self.same([program, "1", "250"], FORCED, ["STRIDEPACK_REPORT=1"], [])
        if "loopback" in self.host.name:
            self.assertEqual((shared_calls(forced), forced.count("shares no memory: no other rank")), ({}, 2))
            return
        self.assertGreater(min(shared_calls(forced)[kind] for kind in KINDS), 200)
        self.assertGreater(shared_calls(chosen)["receive"], 10)
        for ranks, arguments in [(2, "2 60 3"), (3, "3 40"), (8, "4 12")]:
            (report,) = self.same([program, *arguments.split()], FORCED, ranks=ranks)
            self.assertEqual(set(shared_calls(report)), KINDS)

    def test_a_random_program_on_pretended_nodes(self):
        self.needs_shared_memory()
        nodes = [[*FORCED, f"STRIDEPACK_NODE={node}"] for node in (0, 0, 0, 1, 1, 2)]
        (report,) = self.same([self.build("random.c", "-pthread", "-w"), "5", "30"], nodes, ranks=6)
        self.assertEqual(set(shared_calls(report)), KINDS)
        sizes = dict(re.findall(r"\[(\d)\]: (\d) ranks of this node share", report))
        self.assertEqual(sizes, dict(zip("01234", "33322", strict=True)))
        self.assertIn("[5]: 5 of the 6 ranks are taken to be across a network", report)

    def test_traps(self):
        self.needs_shared_memory()
        small = [*FORCED, "STRIDEPACK_SHARED_MIB=1", "STRIDEPACK_VERIFY=1"]
        program = [self.build("sharing.c")]
        # Unless they are forced, collectives skip votes by a schedule that the ranks must keep in step.
        self.same(program, [])
        for report in self.same(program, FORCED, small):
            self.assert_reported(report)
            self.assertRegex(report, r"had no room for [1-9]\d+ calls")
        self.assertRegex(report, r"share 1 MiB each, .* used 1024 KiB")
        # MPICH does not copy the padding of a long double, so that one pack may differ.
        self.assertRegex(report, r"verify: [1-9]\d+ packs compared, [01] differed")

    def test_the_other_test_programs(self):
        self.needs_shared_memory()
        names = ["errors.cpp", "collectives.c", "threads.c"]
        # Open MPI 4 alone sends stale data when a persistent buffered send is started again.
        names += ["messages.c"] * (self.host.name != "system_open_mpi")
        programs = [[self.build(name, "-pthread")] for name in names]
        programs += [[self.host.python, PROGRAMS / "late_loading.py"]] * bool(self.host.python)
        for program in programs:
            with self.subTest(program[-1].name):
                (report,) = self.same(program, FORCED, ranks=3 if program[-1].name == "collectives" else 2)
                self.assertTrue(shared_calls(report) or "once it had its own error handler" in report, report)

    def test_fortran(self):
        self.needs_shared_memory()
        if not self.has_fortran():
            self.skipTest("this MPI has no Fortran, or gfortran is missing")
        (report,) = self.same([self.build_fortran("-DF08" if self.has_f08() else "-DMODULE")], FORCED)
        self.assertTrue(shared_calls(report), report)


class OnSomeHosts(Comparisons):
    """These hardly depend on the MPI."""

    def test_a_false_promise_stops_the_job(self):
        start, program = time.monotonic(), [self.build("choices.c")]
        with self.assertRaisesRegex(
            AssertionError, "says that every rank has the accelerator, but some did not answer"
        ):
            self.job(program, [preloaded(ALL_RANKS), []])
        self.assertLess(time.monotonic() - start, 60)

    def test_the_check_for_users(self):
        check = self.build(ROOT / "examples/mpi/check.c", "-ldl")
        output, report = self.host.launch(
            self.folder / "job", [[*preloaded(ALL_RANKS, "STRIDEPACK_REPORT=1"), check]] * 2
        )
        self.assertIn("OK: the same bytes", output)
        self.assertEqual(set(shared_calls(report)), KINDS)

    def test_nothing_is_shared_under_a_profiler(self):
        program, profiler = [self.build("choices.c")], self.build("profiler.c", "-shared", "-fPIC")
        for libraries in [(LIBRARY, profiler), (profiler, LIBRARY)]:
            _, report = self.job(
                program, [preloaded(ALL_RANKS, *FORCED, libraries=libraries), preloaded(ALL_RANKS, *FORCED)]
            )
            self.assertEqual((shared_calls(report), report.count("shares no memory: on some rank a profiler")), ({}, 2))

    def test_the_memory_is_private_and_has_no_name(self):
        program = [self.build("mapped.c")]
        # A limit on address space rules out the MPI's window.
        for limit in ("unlimited", str(1 << 40)):
            limited = ["prlimit", f"--as={limit}", *preloaded(ALL_RANKS, "STRIDEPACK_SHARED_MIB=333")]
            (transcript, _), _ = self.job(program, [limited] * 2)
            mappings = transcript.splitlines()[:-1]
            self.assertTrue(mappings)
            for mapping in mappings:
                self.assertRegex(mapping, r"^mode (600|hidden) .*(deleted)")
                self.assertTrue(limit == "unlimited" or "memfd:stridepack" in mapping, mapping)

    def test_the_report_says_what_the_option_would_save(self):
        program, stridepack = self.build("profiled.c"), BUILT / "stridepack"
        for option in ([], ["--all-ranks"]):
            profile = self.folder / f"profile{len(option)}"
            _, report = self.job([program], [[stridepack, "run", *option, "--report", "--profile", profile]] * 2)
            summary = json.loads(run([stridepack, "report", profile, "--json"])[0])
            advice = [
                bool(re.search("--all-ranks`? would save", text))
                for text in (report, run([stridepack, "report", profile])[0])
            ]
            self.assertEqual([*advice, summary["seconds_all_ranks_would_save"] > 0], [not option] * 3, report)
            self.assertLess(summary["seconds_all_ranks_would_save"], summary["seconds_in_calls"])
            self.assertEqual("shared send" in [kind["kind"] for kind in summary["kinds"]], bool(option))


HOSTS = list(installed())
globals().update(on_each(HOSTS, Sharing))
SOME = [host for host in HOSTS if host.name in ("peer_open_mpi", "peer_mpich")] or HOSTS[-1:]
globals().update({f"{name}_only": case for name, case in on_each(SOME, OnSomeHosts).items()})
