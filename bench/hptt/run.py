"""Builds and runs this folder's crate."""

import platform
from argparse import Namespace

from ..common.results import Series, gathered
from ..common.tools import BENCH, TARGET, Command, peer, rows_of


def run(options: Namespace) -> list[Series]:
    libraries = peer("onednn") / "lib"
    variables = [f"LIBRARY_PATH={libraries}", f"LD_LIBRARY_PATH={libraries}"]
    # The crate builds HPTT without its AVX kernels unless they are asked for.
    variables += ["CXXFLAGS=-mavx -DHPTT_ARCH_AVX"] if platform.machine() == "x86_64" else []
    cargo: Command = ["cargo", "run", "-q", "--release", "--locked", "--manifest-path", BENCH / "hptt/Cargo.toml"]
    figures = []
    for name, *times in rows_of(["env", *variables, *cargo, "--target-dir", TARGET, "--", options.only]):
        memcpy, hptt, onednn, ours, hptt_sum, our_sum = map(float, times)
        peers = {"the better of HPTT and oneDNN": min(hptt, onednn), "HPTT": hptt, "oneDNN": onednn, "memcpy": memcpy}
        figures += [("HPTT's cases", baseline, name, time / ours) for baseline, time in peers.items()]
        figures.append(("Their scaled sums", "HPTT", name, hptt_sum / our_sum))
    return gathered(figures)
