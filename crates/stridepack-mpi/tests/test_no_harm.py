"""Being preloaded changes nothing that a program finds, links to or starts with. Run on one MPI of each ABI."""

import json

from hosts import BUILT, LIBRARY, PROGRAMS, ROOT, installed, run
from jobs import FORCED, Comparisons, on_each, preloaded

STRIDEPACK_RUN = [BUILT / "stridepack", "run"]
HANDLED = r"forced: [1-9]\d* handled"


class NoHarm(Comparisons):
    def build_without_mpi(self, source, output, *arguments):
        run(["cc", PROGRAMS / source, *arguments, "-o", output], self.folder)
        return self.folder / output

    def test_a_serial_library_keeps_its_stubs(self):
        loader = self.build_without_mpi("module_loader.c", "loader", "-ldl")
        solver = self.build_without_mpi("serial_solver.c", "solver.so", "-shared", "-fPIC")
        parallel = ["local", self.build("parallel_module.c", "-shared", "-fPIC")]
        orders = [[way, solver, *parallel] * 2 for way in ("deep", "local", "lazy")]
        for order in [*orders, [*parallel, "deep", solver] * 2]:
            printed = []
            for prefix in ([], preloaded("STRIDEPACK_MPI=off"), preloaded(*FORCED)):
                self.jobs += 1
                self.last = self.folder / f"job{self.jobs}"
                output, report = self.host.launch(self.last, [[*prefix, loader, *order]] * 2)
                printed.append((sorted(output.splitlines()), (self.last / "transcript.0").read_text()))
            self.assertEqual(printed, printed[:1] * 3, order)
            self.assertEqual(output.count("gave 7"), 2, order)
            self.assert_reported(report)

    def test_a_search_by_name_finds_what_the_mpi_has(self):
        finder = self.build("finder.c", "-ldl", "-Wl,--no-as-needed")
        alone = run([finder], env=self.host.env)
        self.assertRegex(alone[0], "default, MPI_Init: found, no error, in .*libmpi.*, which has MPI_Comm_rank")
        self.assertEqual(run([*STRIDEPACK_RUN, finder], env=self.host.env), alone)

    def test_a_sanitized_program_starts(self):
        own_options = self.folder / "options.c"
        own_options.write_text('const char *__asan_default_options(void) { return "detect_leaks=0"; }')
        runtime = run(["gcc", "-print-file-name=libasan.so"])[0].strip()
        plain = self.build("choices.c", "-fsanitize=address")
        with_options = self.build("choices.c", own_options, "-fsanitize=address", output="with_options")
        # MPICH's own start copies from past the end of a buffer.
        start = ["env", "ASAN_OPTIONS=detect_leaks=0:replace_intrin=0", *FORCED]
        native, _ = self.job([plain], [start] * 2)
        for program, prefixes in [
            (plain, [[*start, *STRIDEPACK_RUN], [*start, *preloaded()]]),
            (with_options, [[*start, *STRIDEPACK_RUN], [*start, f"LD_PRELOAD={runtime}", *STRIDEPACK_RUN]]),
        ]:
            transcripts, report = self.job([program], prefixes)
            self.assert_same(native, transcripts)
            self.assertRegex(report, f"(?s){HANDLED}.*{HANDLED}")

    def test_a_tool_that_takes_the_start_and_the_end_leaves_the_report_and_the_profile(self):
        tool = self.build("profiler.c", "-shared", "-fPIC")
        for name, sources, libraries in [("first", [], [tool, LIBRARY]), ("linked", ["profiler.c"], [LIBRARY])]:
            program = self.build("choices.c", *(PROGRAMS / each for each in sources), output=name)
            profile = self.folder / f"{name}-profile"
            prefix = preloaded(*FORCED, f"STRIDEPACK_PROFILE={profile}", libraries=libraries)
            _, errors = self.job([program], [prefix] * 2)
            self.assertEqual((errors.count("profiler: 90 sends"), errors.count(" handled, ")), (2, 2), errors)
            self.assertEqual(json.loads(run([BUILT / "stridepack", "report", profile, "--json"])[0])["ranks"], 2)

    def test_a_gpu_runtime_with_no_gpu_turns_nothing_off(self):
        program = self.build("choices.c")
        # The codes for no device, and for the stub of the driver.
        for driver in (100, 34):
            names = ["libcuda.so.1", "libcudart.so.12", "libamdhip64.so.6", "libze_loader.so.1"]
            idle = [
                self.build_without_mpi("mock_gpu.c", name, "-shared", "-fPIC", f"-DIDLE={driver}") for name in names
            ]
            _, report = self.job([program], [preloaded(*FORCED, libraries=[LIBRARY, *idle])] * 2)
            self.assertRegex(report, HANDLED)
            self.assertNotIn("GPU", report)

    def test_the_version_text_does_not_settle_the_abi(self):
        program = self.build("choices.c")
        disguise = self.build_without_mpi("disguise.c", "disguise.so", "-shared", "-fPIC")
        native, _ = self.job([program], [[]] * 2)
        # Under the standard ABI, the second is MPICH 4.3's `libmpi_abi.so`.
        for version, abi in [
            ("Open MPI v6.0.0, package: Open MPI", "Open MPI"),
            ("MPICH Version:      4.3.0", "MPICH"),
            ("MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)", "MPICH"),
        ]:
            prefix = preloaded(*FORCED, f"DISGUISE={version}", libraries=[LIBRARY, disguise])
            transcripts, report = self.job([program], [prefix] * 2)
            self.assert_same(native, transcripts)
            self.assertRegex(report, HANDLED if abi == self.host.abi else "every call passed through: .* is in doubt")

    def test_the_check_for_users_can_fail(self):
        check = self.build(ROOT / "examples/mpi/check.c", "-ldl")
        faulty = self.build("profiler.c", "-shared", "-fPIC", "-DWRONG_SENDS")
        for prefix, folder, complaint in [
            (preloaded(libraries=[LIBRARY, faulty]), ".", "gave 1(.|\n)*DIFFERS(.|\n)*FAILED: the bytes differ in 5"),
            ([], ".", "gave 2(.|\n)*a rank lacks the accelerator"),
            (preloaded("STRIDEPACK_MPI=off"), ".", "gave 2(.|\n)*the accelerator converted nothing"),
            (preloaded(), "nowhere", "gave 2(.|\n)*cannot make a scratch file"),
        ]:
            self.jobs += 1
            job = self.folder / f"job{self.jobs}", [[*prefix, check, folder]] * 2
            self.assertRaisesRegex(AssertionError, complaint, self.host.launch, *job)


ONE_OF_EACH_ABI = {host.abi: host for host in reversed(list(installed()))}
globals().update(on_each(ONE_OF_EACH_ABI.values(), NoHarm))
