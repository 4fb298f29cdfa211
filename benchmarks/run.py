"""Measure remapjax beside tuned baselines in one run, and print one table.

    python benchmarks/run.py [SUITE ...] [--quick]

Each contender runs in a process of its own, held to one core unless its name says otherwise. JAX
uses a GPU if it has one. The script fails if contenders that do the same job disagree.
"""

import argparse
import importlib
import json
import os
import platform
import resource
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

SUITES = ("td", "sweeps", "compare", "contexts", "adapt", "agents")


def main() -> None:
    """Run the suites, or one contender when called by `measure`."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="check agreement only, on small jobs")
    parser.add_argument("--contender", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite is named {unknown.pop()}")
    if options.contender:
        return contend(options.suites[0], options.contender, options.quick)

    rows, notes, faults = [], [], []
    for name in options.suites or SUITES:
        suite = importlib.import_module(f"{name}_suite")
        results = {label: measure(name, label, options.quick) for label in suite.CONTENDERS}
        for label, result in results.items():
            reference = results[suite.REFERENCES[label]]
            rows.append(table_row(label, result, suite.REFERENCES[label], reference))
        lines, failed = suite.check(results)
        notes += lines
        faults += failed
        device = next(result["device"] for result in results.values() if "device" in result)

    print("| Contender | Million steps/s | Times the speed of | Compile (s) | Peak memory (MB) |")
    print("|---|--:|---|--:|--:|", *rows, "", *notes, sep="\n")
    packages = ", ".join(f"{name} {version(name)}" for name in ("jax", "numpy", "numba"))
    print(f"{processor()}; JAX on {device}; Python {platform.python_version()}, {packages}")
    if options.quick:
        print("These jobs were too small for their speeds to mean anything.")
    return sys.exit("\n".join(faults) or None)


def measure(suite: str, label: str, quick: bool) -> dict[str, Any]:
    """Run one contender in a fresh process."""
    print(f"{label} ...", file=sys.stderr)
    command = [sys.executable, __file__, suite, "--contender", label, *["--quick"] * quick]
    single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
    environment = os.environ | single | {"MPLBACKEND": "agg", "JAX_ENABLE_COMPILATION_CACHE": "0"}
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


def contend(suite: str, label: str, quick: bool) -> None:
    """Pin this process before any library starts its threads, then measure."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: 2 if "two cores" in label else 1])
    result = importlib.import_module(f"{suite}_suite").CONTENDERS[label](quick)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result["peak_mb"] = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps(result))


def table_row(label: str, result: dict[str, Any], other: str, reference: dict[str, Any]) -> str:
    """Format one contender."""
    speed = result["steps"] / result["seconds"]
    ratio = speed / (reference["steps"] / reference["seconds"])
    times = "" if other == label else f"{other}: {ratio:,.{2 if ratio < 100 else 0}f}"
    compiling = f"{result['compile']:.1f}" if "compile" in result else ""
    memory = f"{result['peak_mb']:,.0f}"
    if "device_mb" in result:
        memory += f" + {result['device_mb']:,.0f} on the GPU"
    return f"| {label} | {speed / 1e6:.3g} | {times} | {compiling} | {memory} |"


def processor() -> str:
    """Name the CPU."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores"


if __name__ == "__main__":
    main()
