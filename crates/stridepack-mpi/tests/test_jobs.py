"""Real jobs on each installed MPI: without the accelerator, with it, and with it on some ranks."""

import json
import os
import re
import shutil
import unittest
from collections import Counter

from hosts import BUILT, LIBRARY, MOCK_CUDA, PEERS, PROGRAMS, ROOT, installed, run
from jobs import ALL_RANKS, FORCED, Comparisons, on_each, preloaded, smoke


class Jobs(Comparisons):
    @smoke
    def test_constants(self):
        probe = {"PROBE_ABI": self.host.abi, "PROBE_CC": "\n".join([self.host.cc, *self.host.flags])}
        cargo = os.environ.get("CARGO_TEST", "cargo test --locked -p stridepack-host").split()
        output, _ = run([*cargo, "--lib", "--", "--ignored", "probe::"], ROOT, probe | self.host.env, timeout=None)
        self.assertIn("1 passed", output)

    def test_types(self):
        _, report = self.compare(self.build("types.c"), variables=[*FORCED, "STRIDEPACK_VERIFY=1"], mixed=False)
        self.assertRegex(report, r"verify: [1-9]\d{4} packs compared, 0 differed")

    @smoke
    def test_messages(self):
        self.compare(self.build("messages.c"))

    def test_errors(self):
        self.compare(self.build("errors.cpp"))

    def test_mismatched_ends_give_the_same_error(self):
        program = self.build("mismatches.c")
        native, _ = self.compare(program, mixed=False)
        self.assert_same(native, self.job([program], [preloaded(*FORCED, ALL_RANKS)] * 2)[0])

    def test_requests_that_outlive_their_handles(self):
        self.compare(self.build("lifetimes.c"), mixed=False)

    def test_receives_that_are_still_freed_and_waiting_at_the_end(self):
        program = self.build("lifetimes.c")
        # Alone, only Open MPI still receives once it is in MPI_Finalize.
        for way in ["never"] + ["late", "many", "freed communicator"] * (self.host.abi == "Open MPI"):
            with self.subTest(way):
                self.compare(program, way, mixed=False)

    def test_freed_types(self):
        self.job([self.build("freed_types.c", "-pthread")], [preloaded("STRIDEPACK_MPI=force")])

    def test_collectives(self):
        self.compare(self.build("collectives.c"), ranks=4 if self.host.abi == "Open MPI" else 3)

    def test_collective_algorithms(self):
        self.compare(self.build("algorithms.c"))

    def test_threads(self):
        program = self.build("threads.c", "-pthread")
        self.compare(program)
        self.compare(program, variables=["STRIDEPACK_REPORT=1"], mixed=False)
        # Without a report, choices are cached for the fast path, so this run tests that cache.
        self.assert_same(self.job([program], [[]] * 2)[0], self.job([program], [preloaded()] * 2)[0])

    def test_deep_types_on_a_small_stack(self):
        program, forced = self.build("small_stack.c", "-pthread"), preloaded(*FORCED, "STRIDEPACK_VERIFY=1")
        # Up to 12 levels stay on the thread's own stack, and up to 256 are converted.
        legal, too_deep = ["12", "13", "256"], ["257", "300"]
        # Converted, they fit 64 KiB even where the MPI alone needs more.
        native, _ = self.job([program, "8192", *legal], [[]] * 2)
        transcripts, report = self.job([program, "64", *legal], [forced] * 2)
        self.assert_same(native, transcripts)
        self.assert_reported(report)

        # Calls that pass through need what the MPI needs, which for MPICH is over 64 KiB.
        arguments = [program, "64" if self.host.abi == "Open MPI" else "512", *legal, *too_deep]
        native, _ = self.job(arguments, [[]] * 2)
        transcripts, report = self.job(arguments, [forced] * 2)
        self.assert_same(native, transcripts)
        self.assertIn("more than 256 levels of nesting", report)
        self.assert_same(native, self.job(arguments, [preloaded()] * 2)[0])

    def test_files(self):
        program = self.build("files.c")
        self.compare(program, variables=[*FORCED, "STRIDEPACK_VERIFY=1"])
        _, report = self.job([program, "past the end"], [preloaded(*FORCED)] * 2)
        self.assert_reported(report)

    def test_files_that_the_host_cannot_be_asked_about(self):
        self.compare(self.build("side_calls.c"), mixed=False)

    def test_many_requests(self):
        self.compare(self.build("many.c", "-pthread"), mixed=False)

    def test_a_call_larger_than_the_pool(self):
        program = self.build("large.c")
        native, _ = self.compare(program, variables=["STRIDEPACK_REPORT=1"], mixed=False)
        # No buffer is mapped beyond a limit that the user set, nor where a rank's share of the node's memory is small.
        crowded = preloaded("STRIDEPACK_REPORT=1", "OMPI_COMM_WORLD_LOCAL_SIZE=1000000")
        transcripts, report = self.job(
            [program], [preloaded("STRIDEPACK_REPORT=1", "STRIDEPACK_STAGING_MIB=64"), crowded]
        )
        self.assert_same(native, transcripts)
        self.assertEqual(report.count(": 0 handled"), 2)
        self.assertEqual(len(re.findall("passed +(send|receive|file write) .*no room", report)), 6, report)

    def test_collectives_pass_through_under_an_unknown_component(self):
        program, component = self.build("collectives.c"), self.folder / "mca_coll_hcoll.so"
        run(["cc", "-shared", "-xc", os.devnull, "-o", component])
        native, _ = self.job([program], [[]] * 3)
        transcripts, report = self.job([program], [preloaded(*FORCED, libraries=(LIBRARY, component))] * 3)
        self.assert_same(native, transcripts)
        self.assertEqual(report.count("forced: 0 handled"), 3)
        self.assertIn("the component `hcoll` is in use", report)

    @smoke
    def test_ranks_on_several_nodes(self):
        # As a launcher would say it of two nodes, the second with one rank.
        placed = [
            [f"OMPI_COMM_WORLD_LOCAL_SIZE={size}", f"OMPI_COMM_WORLD_LOCAL_RANK={place}"]
            for size, place in [(2, 0), (2, 1), (1, 0)]
        ]
        program = [self.build("choices.c")]
        native, _ = self.job(program, [[]] * 3)
        transcripts, report = self.job(program, [preloaded("STRIDEPACK_REPORT=1", *each) for each in placed])
        self.assert_same(native, transcripts)
        far = dict(re.findall(r"\[(\d)\]: (\d) of the 3 ranks are taken to be across a network", report))
        self.assertEqual(far, dict(zip("012", "222" if "loopback" in self.host.name else "112", strict=True)))
        self.assertRegex(report, r"\[1\]: +handled +send")

    def test_profile(self):
        program, profile = self.build("profiled.c", "-g"), self.folder / "new" / "profile"
        prefix = [BUILT / "stridepack", "run", "--report", "--profile", "../new/profile"]
        _, errors = self.job([program], [prefix] * 3)
        self.assertEqual([line for line in errors.splitlines() if line.count("stridepack[") > line.startswith("s")], [])
        self.assertGreater(errors.count("\n"), 1000)
        summary = json.loads(run([BUILT / "stridepack", "report", profile, "--json"])[0])
        kinds = {kind["kind"]: (kind["converted"]["calls"], kind["passed"]["calls"]) for kind in summary["kinds"]}
        # On each rank, one exchange of ten times the MPI alone.
        expected = {"send": (27, 3), "receive": (27, 3), "file write": (3, 0), "one-sided": (0, 3), "pack": (0, 900)}
        self.assertEqual((summary["ranks"], kinds), (3, expected))
        # Rank 1 waits for a receive while rank 0 sleeps.
        self.assertGreater(summary["seconds"], summary["balance"]["most"]["seconds"])
        self.assertGreater(summary["balance"]["most"]["seconds"], 0.1)
        times = [each["seconds"] for each in summary["types"]]
        self.assertEqual(times, sorted(times, reverse=True))
        (records,) = [each for each in summary["types"] if "struct" in each["notation"]]
        self.assertEqual(len(records["places"]), 1)
        self.assertRegex(records["places"][0], r"^marked \(transcript.h:\d+\)$")
        self.assertIn("timed the MPI alone", records["passed"][0]["reason"])
        # The saving has no bound, since it rests on that one exchange, which any delay of a rank lengthens.
        types = [each for file in profile.iterdir() for each in json.loads(file.read_text())["run"]["types"]]
        gained = sum(tally.get("seconds_saved", 0) for each in types for tally in each["tallies"])
        self.assertNotEqual(gained, 0)
        self.assertAlmostEqual(3 * summary["seconds_saved"], gained - sum(each["seconds_preparing"] for each in types))
        self.assertLess(run([BUILT / "stridepack", "report", profile])[0].count("\n"), 50)

        self.job([program], [prefix] * 2)
        self.assertRaisesRegex(AssertionError, "more than one job", run, [BUILT / "stridepack", "report", profile])
        shutil.rmtree(profile)
        self.assertRaises(AssertionError, self.job, [program, "die"], [prefix] * 2)
        self.assertRaisesRegex(AssertionError, "died.*rank 1 on", run, [BUILT / "stridepack", "report", profile])

    def test_gpu_memory_and_long_streams_pass_through(self):
        for runtime in ("libcuda", "libamdhip64"):
            run(["cc", "-shared", "-fPIC", PROGRAMS / "mock_gpu.c", "-o", self.folder / f"{runtime}.so.mock"])
        self.compare(self.build("limits.c", "-ldl"), variables=[*FORCED, "STRIDEPACK_STAGING_MIB=2500"], mixed=False)

    def test_device_memory_is_packed_on_the_gpu(self):
        program = self.build("device.c", "-ldl")
        driver = shutil.copy(MOCK_CUDA, self.folder / "libcuda.so.1")
        native, _ = self.job([program], [[]] * 2)
        # No MPI here is CUDA-aware. To act as one, it gets device memory that the CPU can read.
        for variables in (["STRIDEPACK_GPU=pinned"], ["STRIDEPACK_GPU=device", "MOCK_CUDA_VISIBLE=1"]):
            transcripts, report = self.job([program, driver], [preloaded("STRIDEPACK_REPORT=1", *variables)] * 2)
            self.assert_same(native, transcripts)
            self.assert_reported(report)

    def test_choices_switches_and_other_tools(self):
        program = [self.build("choices.c")]
        native, _ = self.compare(*program, variables=["STRIDEPACK_REPORT=1"], mixed=False)

        def errors_of(*prefixes):
            transcripts, errors = self.job(program, prefixes)
            self.assert_same(native, transcripts)
            return errors

        errors = errors_of(preloaded(*FORCED, "STRIDEPACK_STAGING_MIB=0"), preloaded(FORCED[1], "STRIDEPACK_MPI=off"))
        self.assertRegex(errors, r"(?s)forced: 0 handled.*no room to stage it")
        self.assertIn("every call passed through: STRIDEPACK_MPI is off", errors)

        profiler = self.build("profiler.c", "-shared", "-fPIC")
        errors = errors_of(*(preloaded(*FORCED, libraries=each) for each in [(LIBRARY, profiler), (profiler, LIBRARY)]))
        self.assertEqual(errors.count("profiler: 90 sends, 91 waits"), 2)
        self.assertEqual(len(re.findall(r"forced: [1-9]\d* handled", errors)), 2)

        faulty = self.build("profiler.c", "-shared", "-fPIC", "-DFAULTY", "-ldl", output="faulty")
        verified = preloaded(FORCED[0], "STRIDEPACK_VERIFY=1", libraries=(LIBRARY, faulty))
        errors = errors_of(verified, preloaded("STRIDEPACK_MPI=fast"))
        self.assertRegex(errors, r"verify: byte 10 of 64000 differs for 4000 x hvector")
        self.assertIn("STRIDEPACK_MPI is `fast`; set it to auto, off or force", errors)

    def test_tuning_by_estimate_times_nothing(self):
        program = self.build("tuning.c")
        native, _ = self.job([program], [[]] * 2)

        def choices(tunings, *arguments):
            """The ranks that calibrated, and the number of calls by rank, kind and reason for passing through."""
            prefixes = [preloaded("STRIDEPACK_REPORT=1", f"STRIDEPACK_TUNING={tuning}") for tuning in tunings]
            transcripts, report = self.job([program, *arguments], prefixes)
            self.assert_same(native, transcripts)
            calls = Counter()
            line = r"\[(\d)\]: +(handled|passed) +(\w+) +(\d+) calls .*? ms  (?:.* ms packing|(.*))"
            for rank, outcome, kind, count, reason in re.findall(line, report):
                calls[rank, outcome, kind, reason] += int(count)
            return set(re.findall(r"\[(\d)\]: +packing \d+ bytes took the MPI", report)), calls

        calibrated, calls = choices(["estimate"] * 2)
        self.assertEqual(calibrated, set())
        # The backoff left many of the types that are used once unread.
        self.assertGreater(sum(count for key, count in calls.items() if "is new" in key[3]), 1000, calls)
        self.assertEqual(choices(["estimate"] * 2, "slowly"), (set(), calls))
        self.assertEqual(choices(["estimate", "measure"])[0], {"1"})
        _, errors = self.job([program], [preloaded("STRIDEPACK_TUNING=guess")] * 2)
        self.assertEqual(len(re.findall("STRIDEPACK_TUNING.*measure or estimate.*The accelerator is off", errors)), 2)

    def test_mpi4py(self):
        if not self.host.python:
            self.skipTest("no mpi4py is installed for this MPI")
        program, profile = [self.host.python, PROGRAMS / "late_loading.py"], self.folder / "profile"
        self.compare(*program)
        self.job(program, [preloaded(f"STRIDEPACK_PROFILE={profile}")] * 2)
        self.assertRegex(run([BUILT / "stridepack", "report", profile])[0], r"committed in \S+ \(late_loading.py:\d+\)")

    def require_fortran(self):
        if not self.has_fortran():
            self.skipTest("needs gfortran, and an ABI with Fortran bindings")

    def fortran(self, binding):
        self.require_fortran()
        self.compare(self.build_fortran(binding), mixed=binding == "-DF08")

    def test_mpif_h(self):
        self.fortran("-DHEADER")

    # Every MPI runs the tests that use its Fortran modules, since some MPIs' modules do not suit this gfortran.
    @smoke
    def test_use_mpi(self):
        self.fortran("-DMODULE")

    @smoke
    def test_mpi_f08(self):
        if not self.has_f08():
            self.skipTest("this MPI has no mpi_f08 module for gfortran")
        self.fortran("-DF08")

    @smoke
    def test_examples(self):
        self.require_fortran()
        sums = set()
        for source in ["stencil.c", "stencil.f90"] if self.has_f08() else ["stencil.c"]:
            program = self.build(ROOT / "examples/mpi" / source, output=source.replace(".", "_"))
            for prefix in ([], ["env", *FORCED, BUILT / "stridepack", "run"]):
                self.jobs += 1
                output, report = self.host.launch(self.folder / f"job{self.jobs}", [[*prefix, program, "12", "5"]] * 2)
                self.assertEqual(bool(prefix), "forced: 60 handled, 0 passed" in report, report)
                sums.add(float(re.search(r"checksum +(\S+)", output)[1]))
        self.assertEqual(len(sums), 1, sums)

    def test_the_check_for_users(self):
        program = self.build_check()
        output, _ = self.host.launch(self.folder / "job", [[BUILT / "stridepack", "run", program]] * 2)
        self.assertIn("OK: the same bytes with and without conversion, in all 20 cases", output)
        self.assertEqual(len(re.findall(r"\d x", output)), 20, output)
        self.assertEqual(list((self.folder / "job").iterdir()), [])


HOSTS = installed()
globals().update(on_each(HOSTS, Jobs))


class Coverage(unittest.TestCase):
    @unittest.skipUnless(
        "CI" in os.environ or (PEERS / "ompi").exists(), "`scripts/install-peers` installs an MPI of each ABI"
    )
    def test_each_abi_has_a_host(self):
        self.assertEqual({host.abi for host in HOSTS}, {"Open MPI", "MPICH", "standard"})

    @unittest.skipUnless(
        "RUST_EXAMPLES" in os.environ, "scripts/test builds them, where mpicc and clang are on the path"
    )
    def test_the_examples_for_the_mpi_crate(self):
        output, _ = run(["mpiexec", "-n", "2", ROOT / os.environ["RUST_EXAMPLES"] / "halo"])
        self.assertEqual(output.count("has 216 cells from rank"), 2, output)
        output, _ = run(["mpiexec", "-n", "2", ROOT / os.environ["RUST_EXAMPLES"] / "exchange"])
        self.assertEqual(output.count("results agree"), 2, output)
