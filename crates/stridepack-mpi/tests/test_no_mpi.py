"""In a process with no MPI, or with one that it does not know, the accelerator does nothing."""

import tempfile
import unittest

from hosts import LIBRARY, PROGRAMS, run

PRELOAD = {"LD_PRELOAD": str(LIBRARY), "STRIDEPACK_REPORT": "1", "STRIDEPACK_MPI": "force"}


class NoMpi(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def build(self, *arguments):
        run(["cc", PROGRAMS / "stranger.c", *arguments], self.folder)

    def test_a_shell(self):
        self.assertEqual(run(["sh", "-c", "echo a | cat"], env=PRELOAD), ("a\n", ""))

    def test_a_weak_import_still_finds_no_mpi(self):
        self.build("-fPIE", "-pie", "-o", "asker")
        self.assertEqual(run(["./asker"], self.folder, PRELOAD), ("no MPI\n", ""))

    def test_an_unknown_mpi_gets_every_call_unchanged(self):
        self.build("-DLIBRARY", "-shared", "-fPIC", "-o", "libstranger.so")
        self.build("-DCALLER", "./libstranger.so", "-o", "caller")
        output, errors = run(["./caller"], self.folder, PRELOAD)
        self.assertEqual(output, "data 4 123456789a -1 9 fedcba9876\n5 77\n" * 3)
        self.assertIn("`Stranger MPI 9.1` is not an MPI that the accelerator knows", errors)
