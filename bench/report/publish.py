"""Runs every published benchmark, and writes its figures between the markers in the README and the manual."""

import json
import re
import time
from argparse import Namespace
from pathlib import Path

from ..catalogue import BENCHMARKS
from ..common.results import Series, show
from ..common.tools import ROOT, output, scratch
from . import chart, tables

PAGES = ["README.md", "docs/performance.md", "docs/gpu.md"]
BLOCK = re.compile(r"(<!-- figures: (\S+) -->\n).*?(<!-- end -->)", re.S)
PRODUCT = ["crates", "python/stridepack", "Cargo.toml", "Cargo.lock"]
# AMD's cloud CPUs all have one name, so their family and model tell them apart.
ZEN = {23: "Zen 1 or 2", 25: "Zen 3", 26: "Zen 5"}


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    name = fields.get("model name", "unnamed CPU")
    if fields.get("vendor_id") != "AuthenticAMD" or (family := int(fields["cpu family"])) not in ZEN:
        return name
    return f"{name} ({'Zen 4' if family == 25 and 'avx512f' in fields['flags'] else ZEN[family]})"


def commit() -> str:
    """The last one that changed the product."""
    name = output(["git", "log", "-1", "--format=%h", "--", *PRODUCT]).strip()
    return f"{name}, with changes" if output(["git", "status", "--porcelain", "--", *PRODUCT]) else name


def measured(name: str, options: Namespace, subject: list[str]) -> list[Series]:
    saved = scratch(f"{name}.json")
    if options.resume and saved.exists() and (earlier := json.loads(saved.read_text()))["subject"] == subject:
        return [Series(**fields) for fields in earlier["results"]]
    start = time.monotonic()
    results = BENCHMARKS[name].run(name, options)
    saved.write_text(json.dumps({"subject": subject, "results": [vars(series) for series in results]}))
    show(results)
    print(f"== {name} took {time.monotonic() - start:.0f} s\n", flush=True)
    return results


def publish(options: Namespace) -> None:
    cpu, code = cpu_name(), commit()
    results = {name: measured(name, options, [cpu, code]) for name, it in BENCHMARKS.items() if it.is_published}
    blocks = tables.blocks(results, cpu, code)
    for page in (ROOT / name for name in PAGES):
        page.write_text(BLOCK.sub(lambda found: f"{found[1]}{blocks[found[2]]}\n{found[3]}", page.read_text()))
    (ROOT / "docs/speed.svg").write_text(chart.svg(tables.chart_rows(results["pack"]), cpu))
    print(f"wrote {', '.join(PAGES)} and docs/speed.svg")
