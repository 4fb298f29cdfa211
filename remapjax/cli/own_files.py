"""Which file of the user's made each folder of results, so that `plot` can draw its figures.

That is kept in the user's cache and not in the store: opening results that came from someone else
must never run code that they name.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from remapjax import experiments
from remapjax._core.checks import InputError
from remapjax.sweeps import Experiment
from remapjax.sweeps.devices import cache_folder
from remapjax.sweeps.fingerprint import digest


@contextlib.contextmanager
def remembered(out: Path, source: str) -> Iterator[None]:
    """Note the file that a run was given. If the run is refused, the earlier note stands."""
    if source in experiments.names():
        yield
        return
    note, before = _note(out), b""
    with contextlib.suppress(OSError):  # With no note, `plot` asks for the file.
        before = note.read_bytes() if note.exists() else b""
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(Path(source).expanduser().absolute()))
    try:
        yield
    except InputError:
        if before:
            note.write_bytes(before)
        raise


def recall(out: Path, name: str) -> Experiment | None:
    """Return the experiment of this name that was last run into a folder, if it still loads."""
    with contextlib.suppress(Exception):  # Naming the file with --experiment shows what is wrong.
        found = experiments.find(os.fsdecode(_note(out).read_bytes()))
        return found if found.name == name else None
    return None


def _note(out: Path) -> Path:
    return cache_folder() / "experiments" / digest(os.fsencode(out.expanduser().resolve()))
