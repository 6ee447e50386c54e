"""The C that `stridepack layout emit` writes sends structs, on each MPI."""

import tempfile
import unittest
from pathlib import Path

from hosts import BUILT, ROOT, installed, run

FIXTURES = ROOT / "crates/stridepack-layout/tests/fixtures"


class Emitted(unittest.TestCase):
    def test_structs_arrive_and_their_padding_is_left(self):
        hosts = installed()
        if not hosts:
            self.skipTest("no MPI is installed")
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        emit = [BUILT / "stridepack", "layout", "emit", FIXTURES / "fixtures.c", "--as=mpi", "--leave-out-unportable"]
        (folder / "types.h").write_text("".join(run([*emit, name])[0] for name in ("particle", "scalars")))
        for host in hosts:
            with self.subTest(host.name):
                program = host.build(folder, "emitted.c", "-I.", f"-I{FIXTURES}", "-Wall", "-Wextra", "-Werror")
                self.assertEqual(host.launch(folder / host.name, [[program]] * 2)[0], "arrived\n" * 3)
