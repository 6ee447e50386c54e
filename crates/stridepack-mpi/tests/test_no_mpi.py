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

    def test_a_search_by_name_still_finds_no_mpi(self):
        run(["cc", PROGRAMS / "finder.c", "-ldl", "-o", "finder"], self.folder)
        alone = run(["./finder"], self.folder)
        self.assertIn("default, MPI_Init: missing, an error", alone[0])
        self.assertEqual(run(["./finder"], self.folder, PRELOAD), alone)

    def test_a_child_of_fork_can_use_the_dynamic_loader(self):
        run(["cc", PROGRAMS / "forker.c", "-pthread", "-ldl", "-o", "forker"], self.folder)
        self.assertEqual(run(["./forker"], self.folder, PRELOAD), ("every child finished\n", ""))

    def test_an_unknown_mpi_or_a_translator_gets_every_call_unchanged(self):
        self.build("-DLIBRARY", "-shared", "-fPIC", "-o", "libstranger.so")
        self.build("-DCALLER", "./libstranger.so", "-o", "caller")
        for version, why in [
            ("Stranger MPI 9.1", "`Stranger MPI 9.1` is not an MPI that the accelerator knows"),
            ("MPICH Version: 4.3.0", "its handles are not those of the MPICH ABI"),
            ("Open MPI v5.0.3", "its handles are not those of the Open MPI ABI"),
        ]:
            output, errors = run(["./caller"], self.folder, PRELOAD | {"VERSION": version})
            self.assertEqual(output, "data 4 123456789a -1 9 fedcba9876\n5 77\n" * 3)
            self.assertIn(why, errors)
