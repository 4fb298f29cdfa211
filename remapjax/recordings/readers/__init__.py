"""Readers for labs' files. Each gives a `Recording`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from remapjax import checks
from remapjax.checks import listed, require, suggestion
from remapjax.recordings.activity import Binned, Spikes
from remapjax.recordings.frames import Frames
from remapjax.recordings.readers import moser, neuroscope, nwb, tabular
from remapjax.recordings.readers.contents import METRES, Contents, Options, visible_files, within
from remapjax.recordings.recording import Recording, assemble, choose
from remapjax.space.tracking import MAX_GAP, MAX_SPEED

File = str | PathLike[str]
_READERS = moser, neuroscope, nwb, tabular


def read(
    source: File,
    *,
    scale: float | None = None,
    max_gap: float = MAX_GAP,
    max_speed: float = MAX_SPEED,
    cells: Sequence[str] = (),
    cell_types: Sequence[str] = (),
    position: str | None = None,
    spikes: File | None = None,
    activity: File | None = None,
    times: File | None = None,
    likelihood: float | None = None,
    frame_rate: float | None = None,
    sample_rate: float | None = None,
    time_scale: float | None = None,
) -> Recording:
    """Read one session: NWB 2, Neuroscope, Moser-lab MATLAB, DeepLabCut or plain tables.

    Args:
        source: The session's folder, or the file that holds its positions.
        scale: Metres per position unit. It is needed unless the file names its unit.
        max_gap: Seconds between good frames past which tracking counts as lost.
        max_speed: Speed in m/s past which a move counts as a tracking jump.
        cells: The cells to keep, by name or by a pattern such as "T1C*". By default, all.
        cell_types: The types to keep, from a `.des` file or NWB's `cell_type` column.
        position: Which one, where there are several: an NWB series, a DeepLabCut body part, or a
            table's columns as "X,Y" or "TIME,X,Y".
        spikes: A table of spike times.
        activity: A table of binned activity, with a column for each cell.
        times: A table with the time of each frame, for positions that have none.
        likelihood: DeepLabCut frames below this count as lost; 0.9 by default.
        frame_rate: Of positions that have no times, in Hz.
        sample_rate: Of spike times that are sample numbers, in Hz.
        time_scale: Seconds per time unit, in tables whose header names none; 1 by default.
    """
    path = Path(source).expanduser()
    require(path.exists(), f"{path}: no such file or folder")
    files = {"spikes": spikes, "activity": activity, "times": times}
    rates = {"frame_rate": frame_rate, "sample_rate": sample_rate, "time_scale": time_scale}
    given: dict[str, Any] = {"position": position, "likelihood": likelihood, **rates}
    given |= {name: file and Path(file).expanduser() for name, file in files.items()}
    reader = _reader(path)
    with checks.about(path):
        for name, value in given.items():
            require(
                value is None or name in reader.OPTIONS, f"{name} does not apply to {reader.NAME}"
            )
            if value is not None and name in rates:
                checks.positive(name, value)
        contents = _chosen(reader.read(path, Options(**given)), cells, cell_types)
        # Moser-lab files name no unit, and those in metres need no scale.
        scale = _scale(contents, scale, assume_metres=reader is moser)
        frames = Frames.of(contents.times, contents.positions, scale, max_gap, max_speed)
        if contents.activity_times is None:
            held: Spikes | Binned = Spikes.of(contents.cells.items())
        else:
            held = Binned.of(contents.activity_times, contents.cells, max_gap)
        recording = assemble(frames, held, list(contents.cells), False, contents.notes)
    return replace(recording, source=str(path))


def unused_options(source: Path) -> set[str]:
    """Return the options of `read` that do not apply to a recording's format."""
    return {*tabular.OPTIONS} - {*_reader(source).OPTIONS}


def _reader(path: Path) -> ModuleType:
    names = [file.name.lower() for file in (visible_files(path) if path.is_dir() else [path])]
    found = [r for r in _READERS if any(name.endswith(r.ENDINGS) for name in names)]
    require(
        found,
        f"{path} is not a recording that remapjax reads: give an .nwb file, a Neuroscope .whl "
        "file, a Moser-lab *_pos.mat file, a table of positions, or the folder that holds one",
    )
    # A lab's folder often holds a spreadsheet of notes beside the recording.
    found = [reader for reader in found if reader is not tabular] or found
    require(
        len(found) == 1,
        f"{path} holds {' and '.join(r.NAME for r in found)}: name the file with the positions",
    )
    return found[0]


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


def _scale(contents: Contents, given: float | None, *, assume_metres: bool) -> float:
    stated = METRES.get(contents.unit.strip().lower())
    if given is not None:
        checks.positive("scale", given)
        if stated and not math.isclose(given, stated):
            contents.notes.append(f"the scale of {given:g} overrides the file's {contents.unit}")
        return given
    if stated is None and assume_metres:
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
