"""Jobs under --all-ranks, whose transcripts must be those of the MPI alone."""

import json
import re
import subprocess
import time

from hosts import BUILT, LIBRARY, PROGRAMS, installed, run
from jobs import ALL_RANKS, FORCED, Comparisons, on_each, preloaded, smoke


def shared_calls(report):
    return sum(map(int, re.findall(r"handled shared collective +(\d+) calls", report)))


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

    @smoke
    def test_a_short_random_program(self):
        (report,) = self.same([self.build("random.c", "-pthread", "-w"), "1", "40"], FORCED)
        if "loopback" in self.host.name:
            self.assertEqual((shared_calls(report), report.count("shares no memory: no other rank")), (0, 2))
        else:
            self.assertGreater(shared_calls(report), 0)

    def test_a_random_program(self):
        program = self.build("random.c", "-pthread", "-w")
        # The last job has no report, and so takes the fast paths.
        forced, _, _ = self.same([program, "1", "250"], FORCED, ["STRIDEPACK_REPORT=1"], [])
        if "loopback" in self.host.name:
            self.assertEqual((shared_calls(forced), forced.count("shares no memory: no other rank")), (0, 2))
            return
        # About half of its communicators cannot share: they have one rank, or come from a nonblocking call.
        self.assertGreater(shared_calls(forced), 100)
        # Each type is used once, so few calls repay sharing. By estimate, which ones do does not depend on the clock.
        (chosen,) = self.same([program, "1", "1000"], ["STRIDEPACK_REPORT=1", "STRIDEPACK_TUNING=estimate"])
        self.assertGreater(shared_calls(chosen), 0)
        for ranks, arguments in [(2, "2 60 3"), (3, "3 40"), (8, "4 12")]:
            (report,) = self.same([program, *arguments.split()], FORCED, ranks=ranks)
            self.assertGreater(shared_calls(report), 0)

    def test_a_random_program_on_pretended_nodes(self):
        self.needs_shared_memory()
        nodes = [[*FORCED, f"STRIDEPACK_NODE={node}"] for node in (0, 0, 0, 1, 1, 2)]
        (report,) = self.same([self.build("random.c", "-pthread", "-w"), "5", "30"], nodes, ranks=6)
        self.assertGreater(shared_calls(report), 0)
        sizes = dict(re.findall(r"\[(\d)\]: (\d) ranks of this node share", report))
        self.assertEqual(sizes, dict(zip("01234", "33322", strict=True)))
        self.assertIn("[5]: 5 of the 6 ranks are taken to be across a network", report)

    def test_traps(self):
        self.needs_shared_memory()
        small = [*FORCED, "STRIDEPACK_SHARED_MIB=1", "STRIDEPACK_VERIFY=1"]
        program = [self.build("sharing.c")]
        # Unless they are forced, ranks abstain from many votes.
        *_, report = reports = self.same(program, [], FORCED, small)
        self.assert_reported(reports[1])
        self.assertRegex(report, r"share 1 MiB each; this one used [1-9]")
        self.assertEqual(len(re.findall(r"verify: [1-9]\d+ packs compared, 0 differed", report)), 2, report)

    def test_the_other_test_programs(self):
        self.needs_shared_memory()
        programs = [[self.build("errors.cpp")], [self.build("collectives.c")], [self.build("threads.c", "-pthread")]]
        programs += [[self.host.python, PROGRAMS / "late_loading.py"]] * bool(self.host.python)
        for program in programs:
            with self.subTest(program[-1].name):
                (report,) = self.same(program, FORCED, ranks=3 if program[-1].name == "collectives" else 2)
                self.assertIn("ranks of this node share", report)

    @smoke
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
        check = self.build_check()
        output, report = self.host.launch(
            self.folder / "job", [[*preloaded(ALL_RANKS, "STRIDEPACK_REPORT=1"), check]] * 2
        )
        self.assertIn("OK: the same bytes", output)
        self.assertGreater(shared_calls(report), 0)

    def test_nothing_is_shared_under_a_profiler(self):
        program, profiler = [self.build("choices.c")], self.build("profiler.c", "-shared", "-fPIC")
        for libraries in [(LIBRARY, profiler), (profiler, LIBRARY)]:
            _, report = self.job(
                program, [preloaded(ALL_RANKS, *FORCED, libraries=libraries), preloaded(ALL_RANKS, *FORCED)]
            )
            self.assertEqual((shared_calls(report), report.count("shares no memory: on some rank a profiler")), (0, 2))

    def room_left(self, transcript):
        """The MiB that `mapped.c` found free in /dev/shm, and in its address space."""
        return [int(mib) for mib in re.search(r"shm (\d+) address space (\d+)", transcript).groups()]

    def require_namespaces(self, *command):
        if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
            self.skipTest(f"`{' '.join(command)}` is not allowed here")

    def test_the_memory_is_private_and_has_no_name(self):
        (transcript, _), _ = self.job([self.build("mapped.c")], [preloaded(ALL_RANKS)] * 2)
        self.assertRegex(transcript, r"^mode (600|hidden) .*memfd:stridepack \(deleted\)\nshm")

    def test_the_address_space_is_left_to_the_program(self):
        program, limit = [self.build("mapped.c")], ["prlimit", f"--as={1 << 30}"]
        alone, _ = self.job(program, [limit] * 4)
        shared, report = self.job(program, [[*limit, *preloaded(ALL_RANKS, *FORCED)]] * 4)
        self.assertGreater(shared_calls(report), 0)
        self.assertGreater(self.room_left(shared[0])[1], 0.85 * self.room_left(alone[0])[1])

    def test_dev_shm_is_left_to_the_program(self):
        mount = 'mount -t tmpfs -o size=128m tmpfs /dev/shm && exec "$@"'
        private = ["unshare", "--mount", "--propagation", "private", "sh", "-c", mount, "sh"]
        self.require_namespaces(*private)
        program, rooms = self.build("mapped.c"), []
        for prefix in ([], preloaded(ALL_RANKS, *FORCED)):
            _, report = run([*private, self.host.mpiexec, "-n", "2", *prefix, program], self.folder, self.host.env)
            rooms.append(self.room_left((self.folder / "transcript.0").read_text())[0])
        self.assertGreater(shared_calls(report), 0)
        self.assertGreaterEqual(rooms[1], rooms[0] - 1)

    def test_ranks_in_rootless_containers_share(self):
        program = [self.build("mapped.c")]
        self.require_namespaces("unshare", "-Ur")
        # Neither MPI can copy straight from a process in another user namespace.
        variables = [
            "OMPI_MCA_smsc=^cma",
            "OMPI_MCA_btl_vader_single_copy_mechanism=none",
            "MPIR_CVAR_CH4_CMA_ENABLE=0",
        ]
        _, report = self.job(program, [["unshare", "-Ur", *preloaded(ALL_RANKS, *FORCED, *variables)]] * 2)
        self.assertGreater(shared_calls(report), 0)

    def test_the_profile_gives_the_true_reason_for_what_cannot_be_shared(self):
        profile = self.folder / "profile"
        prefix = preloaded(ALL_RANKS, f"STRIDEPACK_PROFILE={profile}", "STRIDEPACK_TUNING=estimate")
        (transcript, _), _ = self.job([self.build("unshareable.c")], [prefix] * 2)
        (rows,) = json.loads(run([BUILT / "stridepack", "report", profile, "--json"])[0])["types"]
        reasons = " ".join(passed["reason"] for passed in rows["passed"])
        self.assertIn("a nonblocking collective cannot be shared", reasons)
        self.assertEqual("never converted" in reasons, "persistent" in transcript)
        self.assertRegex(rows["places"][0], r"^main \(unshareable\+0x[0-9a-f]+\)$")

    def test_the_report_says_what_the_option_would_save(self):
        program, stridepack = self.build("mapped.c"), BUILT / "stridepack"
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
            self.assertEqual("shared collective" in [kind["kind"] for kind in summary["kinds"]], bool(option))


HOSTS = installed()
globals().update(on_each(HOSTS, Sharing))
SOME = [host for host in HOSTS if host.name in ("peer_open_mpi", "peer_mpich")] or HOSTS[-1:]
globals().update({f"{name}_only": case for name, case in on_each(SOME, OnSomeHosts, lambda _: True).items()})
