"""`stridepack run` finds the accelerator however the command was installed."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from hosts import BUILT, LIBRARY, run

# A grandchild, which has no inherited descriptors, prints where its accelerator came from.
SHOW = ["python3", "-c", "import subprocess; subprocess.run(['grep', '-m1', 'libstridepack_mpi', '/proc/self/maps'])"]


class Run(unittest.TestCase):
    def install(self, prefix, library=None):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()), prefix)
        for name in ("bin", "lib"):
            (folder / name).mkdir(parents=True)
        if library:
            shutil.copy(LIBRARY, folder / library)
        return shutil.copy(BUILT / "stridepack", folder / "bin")

    def assert_loads(self, command, source):
        output, errors = run([command, "run", *SHOW])
        self.assertIn(source, output)
        self.assertEqual(errors, "")

    def test_beside_the_command_or_in_lib(self):
        for place in ("bin", "lib"):
            self.assert_loads(self.install("opt", place), f"/opt/{place}/libstridepack_mpi.so")

    def test_a_copy_of_the_command_alone_uses_the_library_of_its_build(self):
        self.assert_loads(self.install("alone"), str(LIBRARY))

    def test_a_path_that_the_loader_would_split(self):
        self.assert_loads(self.install("my tools:1", "lib"), "memfd:libstridepack_mpi.so")

    def test_arguments_environment_and_status_are_the_programs(self):
        script = 'echo "$1|$2|$STRIDEPACK_REPORT|${LD_PRELOAD##*:}"; exit 7'
        command = ["env", "LD_PRELOAD=libm.so.6", BUILT / "stridepack", "run", "--report", "sh", "-c", script]
        done = subprocess.run([*command, "sh", "--verify", "a b"], capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stdout), (7, "--verify|a b|1|libm.so.6\n"))

    def test_the_users_preloads_keep_their_order_and_a_sanitizer_its_place(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        sanitizer = folder / "libasan.so.8"
        run(["cc", "-shared", "-xc", "/dev/null", "-o", sanitizer])
        theirs = {"LD_PRELOAD": f"{sanitizer} libm.so.6:libdl.so.2"}
        output, _ = run([BUILT / "stridepack", "run", "sh", "-c", "echo $LD_PRELOAD $ASAN_OPTIONS"], env=theirs)
        self.assertEqual(output, f"{sanitizer}:{LIBRARY}:libm.so.6:libdl.so.2\n")

    def test_a_missing_program(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "plain").write_text("#!/nowhere/sh\n")
        Path(shutil.copy(folder / "plain", folder / "my-job")).chmod(0o755)
        for program, advice in [
            ("nowhere", "it is in no folder of PATH"),
            ("my-job", "write `./my-job` for the one in this folder"),
            ("dir/missing", "check the path"),
            ("./my-job", "it is there, but the interpreter or loader that it names is not"),
            ("./plain", "make it executable with `chmod +x`"),
            ("./.", "it is a folder"),
        ]:
            command = [BUILT / "stridepack", "run", program]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 2)
            self.assertIn(f"cannot run `{program}` ({advice})", done.stderr)

    def test_a_profile_folder_that_cannot_be_made(self):
        command = [BUILT / "stridepack", "run", "--profile", "/dev/null/profile", "true"]
        self.assertRaisesRegex(AssertionError, "gave 2(.|\n)*cannot write a profile in", run, command)
