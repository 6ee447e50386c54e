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
    halo = ["env", "STRIDEPACK_MPI=force", COMMAND, "run", "--report", *python, ROOT / "python/tests/mpi4py_halo.py"]
    output, report = host.launch(tmp_path / "halo", [halo] * 2)
    assert output.count("ghosts agree") == 2 and "forced: 12 handled" in report
    host.launch(tmp_path / "exchange", [[*python, ROOT / "python/tests/mpi4py_exchange.py"]] * 2)
    output, _ = host.launch(tmp_path / "example", [[*python, ROOT / "examples/python/halo.py"]] * 2)
    assert output.count("results agree") == 2


def test_an_emitted_dtype_reads_what_c_wrote(tmp_path):
    (tmp_path / "w.c").write_text("""
        #include <stdio.h>
        struct s { char name[5]; struct { short n; double _Complex z; } in[2];
                   _Bool on; long double x; float m[2][3]; };
        struct s all[2] = {[1] = {"abc", {{0}, {-7, 2.5}}, 1, 0.25, {{0}, {1, 2, 3}}}};
        int main(void) { return fwrite(all, sizeof all, 1, fopen("records", "wb")) != 1; }""")
    hosts.run(["sh", "-c", "cc -g w.c && ./a.out"], tmp_path)
    names = {}
    exec(hosts.run([COMMAND, "layout", "emit", "a.out", "s", "--as", "numpy"], tmp_path)[0], names)
    _, record = names["np"].fromfile(tmp_path / "records", names["s_dtype"])
    assert (record["name"], record["in"][1].item(), record["on"], record["x"]) == (b"abc", (-7, 2.5), True, 0.25)
    assert record["m"].tolist() == [[0, 0, 0], [1, 2, 3]]


@pytest.mark.parametrize("host", WITH_MPI4PY or [pytest.param(None, marks=pytest.mark.skip("no MPI has mpi4py"))])
def test_views_as_messages(host, tmp_path):
    os.symlink(Path(sp.__file__).parent, tmp_path / "stridepack")
    python = ["env", f"PYTHONPATH={tmp_path}", host.python, "-B", "-m", "mpi4py"]
    host.launch(tmp_path / "messages", [[*python, ROOT / "python/tests/mpi4py_messages.py"]])
