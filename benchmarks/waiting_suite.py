"""What a user waits for: imports, the KDE, and whole commands with and without compiling."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from workload import in_turns

Result = dict[str, Any]


def run_python(_quick: bool, *arguments: str) -> Result:
    """Time a fresh interpreter."""
    run = partial(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)
    return {"seconds": in_turns(run)[0]}


def run_command(_quick: bool, *arguments: str, again: bool = False) -> Result:
    """Time a command with empty caches of compiled programs, or with the caches that it left."""
    with tempfile.TemporaryDirectory() as folder:
        cache, out = Path(folder, "cache"), Path(folder, "out")
        places = {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": str(cache / "numba")}
        cached = os.environ | places | {"JAX_ENABLE_COMPILATION_CACHE": "1"}

        def run(*words: str) -> None:
            command = [sys.executable, "-m", "remapjax", *words]
            subprocess.run(command, env=cached, cwd=folder, capture_output=True, check=True)

        def clear() -> None:
            for old in [out] if again else [out, cache]:
                shutil.rmtree(old, ignore_errors=True)

        if arguments[0] == "compare":
            run("simulate", "study")
        if again:
            run(*arguments, "--out", "out")
        return {"seconds": in_turns(lambda: run(*arguments, "--out", "out"), clear)[0]}


def run_kde(quick: bool) -> Result:
    """Time a policy from two hours at 30 Hz, on 625 bins. A step is one frame."""
    import jax

    from remapjax import space

    arena, seconds = space.Arena.box(1.5, bin_size=0.06), 600 if quick else 7200
    positions = np.asarray(space.forage(jax.random.key(0), arena, duration=seconds, frame_rate=30))
    path = space.TrackedPath.from_samples(np.arange(len(positions)) / 30, positions)
    return {"steps": len(positions), "seconds": in_turns(lambda: space.kde_policy(arena, path))[0]}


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
BASELINES: dict[str, str] = {}
QUICK = HELP, KDE


def check(_results: dict[str, Result]) -> tuple[list[str], list[str]]:
    """These rows have no baseline to agree with."""
    return [], []
