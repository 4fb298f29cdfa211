"""Which file of the user's made each folder of results, so that `plot` can draw its figures.

That is kept in the user's cache and not in the store: opening results that came from someone else
must never run code that they name.
"""

import contextlib
import os
from pathlib import Path

from remapjax import experiments
from remapjax.sweeps import Experiment
from remapjax.sweeps.devices import cache_folder
from remapjax.sweeps.fingerprint import digest


def remember(out: Path, source: str) -> None:
    """Note what `run` was given, unless that is a built-in experiment."""
    if source not in experiments.names():
        with contextlib.suppress(OSError):  # With no note, `plot` asks for the file.
            _note(out).parent.mkdir(parents=True, exist_ok=True)
            _note(out).write_bytes(os.fsencode(Path(source).expanduser().absolute()))


def recall(out: Path, name: str) -> Experiment | None:
    """Return the experiment of this name that was last run into a folder, if it still loads."""
    with contextlib.suppress(Exception):  # Naming the file with --experiment shows what is wrong.
        found = experiments.find(os.fsdecode(_note(out).read_bytes()))
        return found if found.name == name else None
    return None


def _note(out: Path) -> Path:
    return cache_folder() / "experiments" / digest(os.fsencode(out.expanduser().resolve()))
