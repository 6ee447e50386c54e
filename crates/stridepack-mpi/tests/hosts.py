"""Finds the installed MPIs, and builds and runs programs on them."""

import atexit
import os
import re
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = Path(__file__).resolve().parent / "programs"
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
LIBRARY = BUILT / "libstridepack_mpi.so"
MOCK_CUDA = BUILT.with_name("debug") / "libstridepack_mock_cuda.so"
PEERS = ROOT / os.environ.get("PEERS", "target/peers")
FORTRAN = os.environ.get("FC", "gfortran")

ENV = {name: value for name, value in os.environ.items() if not name.startswith("STRIDEPACK_")} | {
    **{f"{mpi}_{name}": tool for mpi in ("OMPI", "MPICH") for name, tool in [("CC", "gcc"), ("CXX", "g++")]},
    "OMPI_FC": FORTRAN,
    "MPICH_FC": FORTRAN,
    "MPICH_F90": FORTRAN,
    # So that what an MPI leaves uninitialised is never zero by luck.
    "MALLOC_PERTURB_": "90",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # What Open MPI picks on one node anyway, after a second of looking for networks.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # An MPI that opens a network even on one node gets only this one.
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "UCX_NET_DEVICES": "lo",
}
INTEL = {"I_MPI_ROOT": str(PEERS / "impi"), "I_MPI_FABRICS": "shm", "I_MPI_HYDRA_IFACE": "lo"}
# Every message goes by TCP, as though each rank had a node of its own.
LOOPBACK = {
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "MPIR_CVAR_NOLOCAL": "1",
    "UCX_TLS": "self,tcp",
    "HYDRA_IFACE": "lo",
}
# Each program that has been built, by its command and its name.
COMPILED = {}


@cache
def programs_folder():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return folder


@dataclass
class Host:
    name: str
    abi: str
    cc: str
    cxx: str
    fortran: str | None
    mpiexec: str
    flags: list[str] = field(default_factory=list)
    python: Path | None = None
    env: dict[str, str] = field(default_factory=dict)

    def build(self, folder, source, *arguments, output=None):
        """Compiles a program unless an earlier test has, and links to it from `folder`."""
        compiler = {".c": self.cc, ".cpp": self.cxx}.get(Path(source).suffix, self.fortran)
        command, name = (compiler, PROGRAMS / source, *arguments, *self.flags), output or Path(source).stem
        if (command, name) not in COMPILED:
            program = Path(tempfile.mkdtemp(dir=programs_folder().name), name)
            run([*command, "-o", program], folder, self.env)
            COMPILED[command, name] = program
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(COMPILED[command, name])
        return COMPILED[command, name]

    def launch(self, folder, commands):
        """Runs one rank of each command, and gives what they wrote to standard output and error."""
        words = [word for command in commands for word in [":", "-n", "1", *command]]
        folder.mkdir()
        return run([self.mpiexec, *words[1:]], folder, self.env)


def run(command, cwd=None, env=None, timeout=120):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=cwd, env=ENV | (env or {}), start_new_session=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 0, f"{command} gave {process.returncode}:\n{output[-3000:]}\n{errors[-3000:]}"
    return output, errors


@cache
def installed():
    return list(find_hosts())


def first_of_each_abi():
    return {host.abi: host for host in reversed(installed())}


def runs_every_test(host):
    """One Open MPI and one MPICH do, or with EVERY_MPI=1 all. The others run the smoke tests."""
    return os.environ.get("EVERY_MPI") == "1" or (host.abi != "standard" and host is first_of_each_abi()[host.abi])


def find_hosts():
    """The MPIs under PEERS, and the system's."""
    for folder, name, abi, env in [
        ("ompi", "peer_open_mpi", "Open MPI", {}),
        ("mpich", "peer_mpich", "MPICH", {}),
        ("mpich", "peer_standard_abi", "standard", {}),
        ("ompi", "loopback_open_mpi", "Open MPI", LOOPBACK),
        ("mpich", "loopback_mpich", "MPICH", LOOPBACK),
        ("impi", "peer_intel", "MPICH", INTEL),
        ("mvapich", "peer_mvapich", "MPICH", {}),
        ("mpich3", "peer_older_mpich", "MPICH", {}),
    ]:
        tools, suffix = PEERS / folder / "bin", "_abi" if abi == "standard" else ""
        if (tools / f"mpicc{suffix}").exists():
            has_mpi4py = not suffix and any(tools.parent.glob("lib/python*/site-packages/mpi4py"))
            compilers = f"{tools}/mpicc{suffix}", f"{tools}/mpicxx{suffix}", None if suffix else f"{tools}/mpif90"
            flags, python = [f"-Wl,-rpath,{tools.parent}/lib"], tools / "python" if has_mpi4py else None
            if folder == "impi":
                # As PyPI installs it, its wrapper does not find its own modules for gfortran.
                flags.append(f"-I{tools.parent}/include/mpi/gfortran/11.1.0")
            yield Host(name, abi, *compilers, f"{tools}/mpiexec", flags, python, env)
    debian = [suffix for suffix in (".openmpi", ".mpich") if shutil.which(f"mpicc{suffix}")]
    for suffix in debian or [""] * bool(shutil.which("mpicc")):
        version = "".join(run([f"mpiexec{suffix}", "--version"]))
        abi = "Open MPI" if re.search("Open ?(MPI|RTE)", version) else "MPICH"
        tools = [f"{tool}{suffix}" for tool in ("mpicc", "mpicxx", "mpifort", "mpiexec")]
        yield Host(f"system_{abi.lower().replace(' ', '_')}", abi, *tools)
