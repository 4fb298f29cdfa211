"""Readers for labs' files. Each gives a `Recording`."""

from os import PathLike
from pathlib import Path

from remapjax.checks import InputError, require
from remapjax.recordings.readers import moser
from remapjax.recordings.recording import Recording
from remapjax.space.tracking import MAX_GAP


def read(source: str | PathLike[str], *, scale: float = 1.0, max_gap: float = MAX_GAP) -> Recording:
    """Read a Moser-lab session: its folder or, where a folder holds several, its `_pos.mat` file.

    Args:
        source: The folder or file.
        scale: Metres per position unit. It is never guessed.
        max_gap: Seconds between good frames past which tracking counts as lost.
    """
    path = Path(source).expanduser()
    require(path.exists(), f"{path}: no such file or folder")
    times, positions, trains, notes = moser.read(path)
    try:
        return Recording.from_arrays(
            times, positions, trains, scale=scale, max_gap=max_gap, notes=notes
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
