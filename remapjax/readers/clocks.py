"""The times of frames that come without any: from a rate, from another file, or from each other."""

from pathlib import Path

import numpy as np

from remapjax._core.checks import InputError, require
from remapjax.readers import columns, variables
from remapjax.readers.contents import Cells, Tracking
from remapjax.readers.options import Reading
from remapjax.readers.tables import read_table


def of_tracking(tracking: Tracking, options: Reading, notes: list[str]) -> np.ndarray:
    """Return each position's time."""
    require(not (options.times and options.frame_rate), "give times or frame_rate, not both")
    count = len(tracking.positions)
    if options.times:
        return _from_file(
            options.times, count, tracking.frames, options, notes, tracking.omits_frames
        )
    if tracking.times is not None:
        return tracking.times
    require(
        options.frame_rate,
        "there is no column of times: give --frame-rate in Hz, --times with a table of them, or "
        "--position TIME,X,Y",
    )
    return _numbered(count, tracking.frames) / options.frame_rate


def of_activity(
    cells: Cells, tracking: Tracking, times: np.ndarray, options: Reading, notes: list[str]
) -> np.ndarray:
    """Return the time of each row of activity, given those of the positions."""
    require(
        not (options.activity_times and options.activity_rate),
        "give activity_times or activity_rate, not both",
    )
    count = len(next(iter(cells.values.values())))
    if options.activity_times:
        return _from_file(options.activity_times, count, cells.frames, options, notes)
    if cells.times is not None:
        if options.activity_rate and not any("overrides" in note for note in notes):
            notes.append("--activity-rate is not used, as the activity has a time for each row")
        return cells.times
    own, tracked = _numbered(count, cells.frames), _numbered(len(times), tracking.frames)
    if options.activity_rate:
        return own / options.activity_rate
    if count == len(times) and (cells.frames is None or tracking.frames is None):
        return times
    known = np.isfinite(tracked) & np.isfinite(times)
    # The same frames, of which either may lack some. A tracker may leave out the last ones too.
    short_of = np.nanmax(own) - np.nanmax(tracked)
    if short_of == 0 or (tracking.omits_frames and 0 < short_of <= 0.1 * count):
        order = np.argsort(tracked[known])
        return np.interp(own, tracked[known][order], times[known][order], np.nan, np.nan)
    if cells.rate:
        seconds, tracked_seconds = count / cells.rate, np.nanmax(times) - np.nanmin(times)
        require(
            abs(count - len(times)) > 0.1 * count or abs(seconds - tracked_seconds) < 0.2 * seconds,
            f"the activity has about as many rows as the positions, but at the {cells.rate:g} "
            "Hz of its settings it would not last as long: give --activity-rate in Hz",
        )
        notes.append(f"the activity runs from 0 s at {cells.rate:g} Hz, as its settings say")
        return own / cells.rate
    advice = "transpose it, to a column for each cell" if len(cells.values) == len(times) else ""
    raise InputError(
        f"the activity has {count:,} rows and no times, but there are {len(times):,} positions: "
        + (advice or "give --activity-rate in Hz, or --activity-times with a table of them")
    )


def _numbered(count: int, frames: np.ndarray | None) -> np.ndarray:
    return np.arange(count) if frames is None else frames


def _from_file(
    file: Path,
    count: int,
    frames: np.ndarray | None,
    options: Reading,
    notes: list[str],
    omits_frames: bool = False,
) -> np.ndarray:
    """Look up each frame's time. Frame numbers keep rows in step when some are missing."""
    require(file.is_file(), f"{file}: no such file")
    if file.name.lower().endswith(variables.ENDINGS):
        times, stamped = variables.vector(file) * (options.time_scale or 1), None
    else:
        table = read_table(file)
        notes += columns.skipped(table)
        found = columns.time_column(table, "keep one")
        rest = [c for c in range(len(table.names)) if not columns.is_counter(table, c)]
        require(found is not None or len(rest) == 1, f"{file} has no column headed time")
        times = columns.seconds(table, rest[0] if found is None else found, options.time_scale)
        stamped = columns.frame_numbers(table)
    wanted, stamped = _numbered(count, frames), _numbered(len(times), stamped)
    unbroken = [bool((np.diff(numbers) == 1).all()) for numbers in (wanted, stamped)]
    # A video holds only the frames that the camera did not drop, and so does its table of times.
    if count == len(times) and (unbroken[0] or (wanted == stamped).all()):
        return times
    if omits_frames:
        stamped = np.arange(len(times))
    order = np.argsort(stamped, kind="stable")
    places = order[np.searchsorted(stamped, wanted, sorter=order).clip(max=len(times) - 1)]
    matched = stamped[places] == wanted
    # Two unbroken counts of different lengths have lost frames somewhere, and do not say where.
    require(
        frames is not None and (omits_frames or not all(unbroken)) and matched.mean() > 0.9,
        f"there are {count:,} frames, but {file} has {len(times):,} times",
    )
    return np.where(matched, times[places], np.nan)
