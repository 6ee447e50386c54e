"""Builds stridepack, installs the peers, and compiles and launches the benchmarks' programs."""

import functools
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1]
ROOT = BENCH.parent
CAPI = ROOT / "crates/stridepack-capi"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
PEERS = Path(os.environ.get("PEERS", ROOT / "target/peers")).resolve()
SCRATCH = TARGET / "bench"
OPTIMISED = ["-O3", "-march=native", f"-I{BENCH / 'common'}"]

ENV = os.environ | {
    "OMPI_CC": "gcc",
    "MPICH_CC": "gcc",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "^tcp",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "I_MPI_FABRICS": "shm",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "UCX_NET_DEVICES": "lo",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
LOOPBACK = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "MPIR_CVAR_NOLOCAL": "1",
    "UCX_TLS": "self,tcp",
    "HYDRA_IFACE": "lo",
}
MPI_NAMES = {"ompi": "Open MPI", "mpich": "MPICH", "impi": "Intel MPI", "mvapich": "MVAPICH", "mpich3": "MPICH 3"}

Command = Sequence[str | Path]


def output(command: Command, text: str = "") -> str:
    return subprocess.run(command, input=text, env=ENV, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def rows_of(command: Command) -> list[list[str]]:
    """The lines that it prints with tabs in them, cut at those."""
    return [line.split("\t") for line in output(command).splitlines() if "\t" in line]


def scratch(name: str) -> Path:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    return SCRATCH / name


@functools.cache
def release() -> Path:
    """The folder of the release build, which is brought up to date."""
    output(["cargo", "build", "-q", "--release", "--locked"])
    return TARGET / "release"


@functools.cache
def mock_driver() -> Path:
    output(["cargo", "build", "-q", "--release", "--locked", "-p", "stridepack-mock-cuda"])
    return TARGET / "release/libstridepack_mock_cuda.so"


def linking() -> list[str]:
    """The flags for a program that calls the C library."""
    return [f"-I{CAPI / 'include'}", f"-L{release()}", f"-Wl,-rpath,{release()}", "-lstridepack", "-lm"]


@functools.cache
def peer(name: str) -> Path:
    output([ROOT / "scripts/install-peers", name])
    return PEERS / name


@functools.cache
def python_with_package() -> Path:
    """An interpreter with the package as it stands, NumPy, PyTorch and OpenCV."""
    folder = scratch("python")
    if not folder.exists():
        output([peer("torch") / "bin/python", "-m", "venv", "--system-site-packages", folder])
    output([folder / "bin/pip", "install", "-q", "--no-deps", "opencv-python-headless", ROOT])
    return folder / "bin/python"


def has_package() -> bool:
    return Path(sys.prefix) == scratch("python")


@dataclass
class Mpi:
    name: str
    prefix: Path

    def tool(self, name: str) -> list[str]:
        # Intel MPI's tools must be told where they are.
        return ["env", f"I_MPI_ROOT={self.prefix}", f"{self.prefix}/bin/{name}"]

    def build(self, sources: list[Path], *flags: str) -> Path:
        program, libraries = scratch(f"{sources[0].stem}-{self.prefix.name}"), self.prefix / "lib"
        own = [f"-I{BENCH / 'pack'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
        output([*self.tool("mpicc"), *sources, *OPTIMISED, *own, *flags, "-o", program])
        return program

    def launcher(self, *, loopback: bool = False) -> list[str]:
        network = ["env", *map("=".join, LOOPBACK.items())] if loopback else []
        return [*network, *self.tool("mpiexec"), "-n", os.environ.get("RANKS", "2")]


def mpis(kind: str = "") -> list[Mpi]:
    """Those that `MPIS` names. A `kind`, such as `apps-`, picks their installations with more packages."""
    return [Mpi(MPI_NAMES.get(name, name), peer(kind + name)) for name in os.environ.get("MPIS", "ompi mpich").split()]


def preloaded() -> list[str]:
    return ["env", f"LD_PRELOAD={release() / 'libstridepack_mpi.so'}"]
