"""What every reader gives back."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

METRES = {
    name: metres
    for short, prefix, metres in [("m", "", 1.0), ("cm", "centi", 0.01), ("mm", "milli", 0.001)]
    for name in (short, *(f"{prefix}{word}{s}" for word in ("meter", "metre") for s in ("", "s")))
}
"""Metres in each unit of length that a file may name."""


@dataclass(frozen=True)
class Contents:
    """A file's arrays, unchecked.

    Attributes:
        times: Of the tracking frames, in seconds.
        positions: (time, xy) in the file's unit, with NaN where lost.
        cells: By name, each cell's spike times, or its activity at `activity_times`.
        notes: What was assumed, or left unused.
        unit: The positions' unit, if the file names one.
        usually_metres: Whether the format names no unit, and is in metres unless it is scaled.
        activity_times: The middle of each bin, for binned activity.
        cell_types: Each cell's type by its name, if the file has them.
        observed: By name, the (intervals, 2) in which a cell was recorded, if the file says.
    """

    times: np.ndarray
    positions: np.ndarray
    cells: dict[str, np.ndarray]
    notes: list[str]
    unit: str = ""
    usually_metres: bool = False
    activity_times: np.ndarray | None = None
    cell_types: dict[str, str] = field(default_factory=dict)
    observed: dict[str, np.ndarray] = field(default_factory=dict)


def visible_files(folder: Path) -> list[Path]:
    """List a folder's files, without the "._" twins of macOS and the "~$" locks of Excel."""
    return sorted(x for x in folder.iterdir() if x.is_file() and x.name[0] not in ".~")


def within(times: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Mark the times that lie in any of the (intervals, 2) starts and ends."""
    opened = np.searchsorted(np.sort(intervals[:, 0]), times, side="right")
    return opened > np.searchsorted(np.sort(intervals[:, 1]), times)
