"""Measure remapjax beside tuned baselines in one run, and print a table for each suite.

    python benchmarks/run.py [SUITE ...] [--write | --quick]

Each contender runs in a process of its own, held to one core unless its name says otherwise. JAX
uses a GPU if it has one. The script fails if contenders that do the same job disagree.
"""

import argparse
import importlib
import json
import os
import platform
import re
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

SUITES = ("td", "sweeps", "compare", "contexts", "adapt", "agents", "scaling", "waiting")
PAGE = Path(__file__).parents[1] / "docs/performance.md"


def main() -> None:
    """Run the suites, or one contender when called by `measure`."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="check agreement only, on small jobs")
    mode.add_argument("--write", action="store_true", help="put the tables in docs/performance.md")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {unknown.pop()}")
    if options.contender:
        return contend(options.suites[0], options.contender, options.quick)

    faults = []
    for name in options.suites or SUITES:
        text, failed = run_suite(name, options.quick)
        print(text, end="\n\n", flush=True)
        faults += failed
        if options.write and not failed:
            start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
            before, after = re.split(f"{start}.*{end}", PAGE.read_text("utf-8"), flags=re.S)
            PAGE.write_text(f"{before}{start}\n\n{text}\n\n{end}{after}", "utf-8")
    if options.quick:
        print("These jobs were too small for their speeds to mean anything.")
    return sys.exit("\n".join(faults) or None)


def run_suite(name: str, quick: bool) -> tuple[str, list[str]]:
    """Return a suite's table, with its notes and what it ran on, and any faults."""
    suite = importlib.import_module(f"{name}_suite")
    labels = getattr(suite, "QUICK", suite.CONTENDERS) if quick else suite.CONTENDERS
    with ThreadPoolExecutor(2 if quick else 1) as pool:
        results = dict(zip(labels, pool.map(partial(measure, name, quick), labels), strict=True))
    rows = [table_row(label, suite.REFERENCES[label], results) for label in results]
    notes, faults = suite.check(results)
    device = next((result["device"] for result in results.values() if "device" in result), "cpu")
    packages = ", ".join(f"{name} {version(name)}" for name in ("jax", "numpy", "numba"))
    lines = [
        "| Contender | Seconds | Million steps/s | Times the speed of | Compile (s) | Peak MB |",
        "|---|--:|--:|---|--:|--:|",
        *rows,
        "",
        *notes,
        f"*{processor()}; JAX on {device}; Python {platform.python_version()}, {packages}.*",
    ]
    return "\n".join(lines), faults


def measure(suite: str, quick: bool, label: str) -> dict[str, Any]:
    """Run one contender in a fresh process."""
    print(f"{label} ...", file=sys.stderr)
    command = [sys.executable, __file__, suite, "--contender", label, *["--quick"] * quick]
    single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
    environment = os.environ | single | {"MPLBACKEND": "agg", "JAX_ENABLE_COMPILATION_CACHE": "0"}
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def contend(suite: str, label: str, quick: bool) -> None:
    """Pin this process before any library starts its threads, then measure."""
    if hasattr(os, "sched_setaffinity") and not quick:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: 2 if "two cores" in label else 1])
    result = importlib.import_module(f"{suite}_suite").CONTENDERS[label](quick)
    users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(user).ru_maxrss for user in users)
    result["peak_mb"] = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps(result))


def table_row(label: str, other: str, results: dict[str, dict[str, Any]]) -> str:
    """Format one contender."""
    result, reference = results[label], results[other]
    speed, theirs = (x.get("steps", 1) / x["seconds"] for x in (result, reference))
    times = "" if other == label else f"{other}: {speed / theirs:,.2f}"
    steps = f"{speed / 1e6:.3g}" if "steps" in result else ""
    compiling = f"{result['compile']:.1f}" if "compile" in result else ""
    memory = f"{result['peak_mb']:,.0f}"
    if "device_mb" in result:
        memory += f" + {result['device_mb']:,.0f} on the GPU"
    return f"| {label} | {result['seconds']:.3g} | {steps} | {times} | {compiling} | {memory} |"


def processor() -> str:
    """Name the CPU."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores"


if __name__ == "__main__":
    main()
