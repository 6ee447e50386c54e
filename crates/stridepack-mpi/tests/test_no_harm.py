"""Being preloaded changes nothing that a program finds, links to or starts with. Run on one MPI of each ABI."""

import json

from hosts import BUILT, LIBRARY, PROGRAMS, first_of_each_abi, run
from jobs import ALL_RANKS, FORCED, Comparisons, on_each, preloaded, smoke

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

    def build_routes(self, *arguments):
        module = ["routes.c", "-DMODULE", "-shared", "-fPIC"]
        self.build(*module, "-Wl,-z,lazy", output="deep.so")
        early = self.build(*module, "-DCOPIES", output="early.so")
        return self.build("routes.c", "-ldl", "-Wl,--no-as-needed", early, *arguments)

    def test_every_route_leads_to_the_accelerator(self):
        for linking in (["-pie"], ["-no-pie", "-fno-pie"]):
            program = self.build_routes(*linking)
            self.compare(program, "handled receive;handled collective")
            self.compare(program, "handled receive;handled shared", variables=[*FORCED, ALL_RANKS], mixed=False)

    def test_no_request_is_staged_where_a_route_may_have_been_missed(self):
        # A program for gprof takes the hook by which the accelerator comes before every constructor.
        program = self.build_routes("-pg")
        outcomes = "passed receive knowledge;handled collective"
        _, report = self.compare(program, outcomes, variables=[*FORCED, ALL_RANKS], mixed=False)
        self.assertEqual(report.count("shares no memory: on some rank a call might reach the MPI"), 2)

    def test_a_constructor_finds_only_the_functions_that_the_mpi_has(self):
        asks = self.build_without_mpi("optional.c", "asks.so", "-shared", "-fPIC")
        brings_mpi = self.build("optional.c", "-shared", "-fPIC", "-Wl,--no-as-needed", output="brings.so")
        needs = self.build_without_mpi("optional.c", "needs.so", "-shared", "-fPIC", "-DSTRONG")
        bare = self.build_without_mpi("module_loader.c", "bare", "-ldl")
        linked = self.build("module_loader.c", "-ldl", "-Wl,--no-as-needed", output="linked")
        linked_first = self.build("module_loader.c", "-ldl", "-Wl,--no-as-needed", asks, output="first")
        pairs = [(bare, asks, "11111"), (bare, brings_mpi, "2"), (linked, asks, "2"), (linked_first, asks, "2")]
        for loader, module, found in pairs:
            alone = run([loader, "local", module], env=self.host.env)
            self.assertIn(f"gave {found}", alone[0])
            self.assertEqual(run([*STRIDEPACK_RUN, loader, "local", module], env=self.host.env), alone)
        self.assertRaisesRegex(AssertionError, "undefined symbol", run, [*STRIDEPACK_RUN, bare, "local", needs])

    @smoke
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

    @smoke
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
        check = self.build_check()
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


globals().update(on_each(first_of_each_abi().values(), NoHarm))
