"""What a user waits for: imports, the KDE, and whole commands with and without compiling."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

import numpy as np
from workload import timed

Result = dict[str, Any]


def run_python(_quick: bool, *arguments: str) -> Result:
    """Time a fresh interpreter."""
    run = partial(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)
    return {"seconds": timed(run, 3)[0]}


def run_command(_quick: bool, *arguments: str, again: bool = False) -> Result:
    """Time a command with an empty cache of compiled programs, or with the cache that it left."""
    with tempfile.TemporaryDirectory() as folder:
        cached = os.environ | {"XDG_CACHE_HOME": folder, "JAX_ENABLE_COMPILATION_CACHE": "1"}

        def run(*words: str) -> None:
            command = [sys.executable, "-m", "remapjax", *words]
            subprocess.run(command, env=cached, cwd=folder, capture_output=True, check=True)

        if arguments[0] == "compare":
            run("simulate", "study")
        if again:
            run(*arguments, "--out", "first")
        return {"seconds": timed(lambda: run(*arguments, "--out", "out"))[0]}


def run_kde(quick: bool) -> Result:
    """Time a policy from two hours at 30 Hz, on 625 bins. A step is one frame."""
    import jax

    from remapjax import space

    arena, seconds = space.Arena.box(1.5, bin_size=0.06), 600 if quick else 7200
    positions = np.asarray(space.forage(jax.random.key(0), arena, duration=seconds, frame_rate=30))
    path = space.TrackedPath.from_samples(np.arange(len(positions)) / 30, positions)
    return {"steps": len(positions), "seconds": timed(lambda: space.kde_policy(arena, path), 3)[0]}


HELP, KDE = "`remapjax --help`", "KDE policy, 2 hours"
CONTENDERS: dict[str, Any] = {
    HELP: lambda quick: run_python(quick, "-m", "remapjax", "--help"),
    "`import jax`": lambda quick: run_python(quick, "-c", "import jax"),
    "`from remapjax import td`": lambda quick: run_python(quick, "-c", "from remapjax import td"),
    KDE: run_kde,
    "`learn`, two cores": lambda quick: run_command(quick, "learn"),
    "`learn` again, two cores": lambda quick: run_command(quick, "learn", again=True),
    "`compare` on 13 sessions, two cores": lambda quick: run_command(
        quick, "compare", "study/study.toml"
    ),
    "`reproduce`, two cores": lambda quick: run_command(quick, "reproduce"),
}
REFERENCES = {label: label for label in CONTENDERS}
QUICK = HELP, KDE


def check(_results: dict[str, Result]) -> tuple[list[str], list[str]]:
    """These rows have no baseline to agree with."""
    return [], []
