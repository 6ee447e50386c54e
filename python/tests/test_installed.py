"""The command and the accelerator that come with the package, and mpi4py on each MPI that has it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import stridepack as sp

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(sys.executable).with_name("stridepack")
sys.path.insert(0, str(ROOT / "crates/stridepack-mpi/tests"))
import hosts  # noqa: E402

WITH_MPI4PY = [pytest.param(host, id=host.name) for host in hosts.installed() if host.python]


def test_the_command(tmp_path):
    (tmp_path / "in").write_bytes(b"a1b2c3")
    assert hosts.run([COMMAND, "pack", "uint8[3, 2][:, 1]", "in", "-"], tmp_path) == ("123", "")
    assert subprocess.run([COMMAND, "info", "vectr"], capture_output=True, check=False).returncode == 2
    output, _ = hosts.run([COMMAND, "run", "grep", "-m1", "libstridepack_mpi", "/proc/self/maps"])
    assert str(sp.accelerator_path()) in output


@pytest.mark.parametrize("host", WITH_MPI4PY or [pytest.param(None, marks=pytest.mark.skip("no MPI has mpi4py"))])
def test_mpi4py(host, tmp_path):
    # The MPI's own Python takes the package from here, which its stable ABI allows.
    os.symlink(Path(sp.__file__).parent, tmp_path / "stridepack")
    python = ["env", f"PYTHONPATH={tmp_path}", host.python, "-B", "-m", "mpi4py"]
    host.launch(tmp_path / "types", [[*python, ROOT / "python/tests/mpi4py_types.py"]])
    example = ["env", "STRIDEPACK_MPI=force", COMMAND, "run", "--report", *python, ROOT / "examples/python/halo.py"]
    output, report = host.launch(tmp_path / "halo", [example] * 2)
    assert output.count("ghosts agree") == 2 and "forced: 12 handled" in report
