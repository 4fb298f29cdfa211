"""From a lab's files to a `Recording`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from remapjax._core import checks
from remapjax._core.checks import listed, require, suggestion
from remapjax.readers import formats
from remapjax.readers.contents import METRES, Contents, within
from remapjax.readers.options import FILES, NAMES, Reading
from remapjax.recordings.activity import Binned, Spikes
from remapjax.recordings.frames import Frames
from remapjax.recordings.recording import Recording, assemble, choose

File = str | PathLike[str]


def read(source: File, **options: Any) -> Recording:
    """Read one session: NWB 2, Neuroscope, Moser-lab MATLAB, DeepLabCut or plain tables.

    Args:
        source: The session's folder, or the file that holds its positions.
        **options: Any of `Reading`'s, such as `scale=0.01` for positions in centimetres.
    """
    path = Path(source).expanduser()
    for name in options:
        require(name in NAMES, f"there is no option {name!r}. {suggestion(name, NAMES)}")
    require(path.exists(), f"{path}: no such file or folder")
    options |= {name: Path(options[name]).expanduser() for name in FILES if options.get(name)}
    asked, reader = Reading(**options), formats.reader_of(path)
    with checks.about(path):
        for name in formats.unused_options(reader):
            require(getattr(asked, name) is None, f"{name} does not apply to {reader.NAME}")
        asked.check()
        contents = _chosen(reader.read(path, asked), asked.cells or (), asked.cell_types or ())
        scale = _scale(contents, asked.scale)
        frames = Frames.of(
            contents.times, contents.positions, scale, asked.max_gap, asked.max_speed
        )
        if contents.activity_times is None:
            held: Spikes | Binned = Spikes.of(contents.cells.items())
        else:
            held = Binned.of(contents.activity_times, contents.cells, asked.max_gap)
        recording = assemble(frames, held, list(contents.cells), False, contents.notes)
    return replace(recording, source=str(path))


def _chosen(contents: Contents, cells: Sequence[str], types: Sequence[str]) -> Contents:
    """Keep the cells asked for, and the frames at which they were all being recorded."""
    names, known = list(contents.cells), dict.fromkeys(contents.cell_types.values())
    for kind in (types := [types] if isinstance(types, str) else types):
        require(known, "cell_types needs a .des file, or a column named cell_type")
        require(kind in known, f"no cell is of type {kind!r}. {suggestion(kind, known)}")
    if types:
        names = [name for name in names if contents.cell_types[name] in types]
    elif len(known) > 1:
        contents.notes.append(f"cells of every type are used ({listed(known, 12)}): see cell_types")
    names = choose(names, cells) if cells else names
    if cells and (left_out := sorted(contents.cells.keys() - names)):
        contents.notes.append(f"cells left out: {listed(left_out)}")
    seen = np.ones(len(contents.times), bool)
    for name in contents.observed.keys() & names:
        seen &= within(contents.times, contents.observed[name])
    require(seen.any(), "there is no time at which all these cells were recorded: choose cells")
    if not seen.all():
        contents.notes.append(
            f"{(~seen).sum():,} frames are lost: not every cell was recorded then"
        )
        contents.positions[~seen] = np.nan
    return replace(contents, cells={name: contents.cells[name] for name in names})


def _scale(contents: Contents, given: float | None) -> float:
    stated = METRES.get(contents.unit.strip().lower())
    if given is not None:
        if stated and not math.isclose(given, stated):
            contents.notes.append(f"the scale of {given:g} overrides the file's {contents.unit}")
        return given
    if stated is None and contents.usually_metres:
        contents.notes.append("positions are taken as metres, since no scale is given")
        return 1.0
    if stated is None:
        found = contents.positions[np.isfinite(contents.positions).all(axis=1)]
        require(len(found), "no frame has a position")
        width = np.ptp(np.percentile(found, [1, 99], axis=0), axis=0).max()
        unit = f"are in {contents.unit}" if contents.unit else "have no unit"
        raise checks.InputError(
            f"the positions {unit}. Give --scale (scale= in Python or a study), the metres per "
            f"position unit: 1 for metres, 0.01 for centimetres, or the arena's true width in "
            f"metres divided by {width:.4g}"
        )
    return stated
