"""The options of reading a recording, for `recordings.read`, the command line and study files."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from remapjax._core import checks
from remapjax._core.defaults import MAX_GAP, MAX_SPEED


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a recording.

    Attributes:
        scale: Metres per position unit: 0.01 for centimetres. By default, the file's own unit.
        max_gap: Seconds between good frames past which tracking counts as lost.
        max_speed: Speed in m/s past which a move counts as a tracking jump.
        cells: The cells to keep, by name or by a pattern such as 'T1C*'. The option can be
            repeated. By default, all.
        cell_types: The types to keep, from a .des file or NWB's cell_type. The option can be
            repeated. By default, all.
        position: An NWB series, a DeepLabCut body part, or a table's columns as X,Y or TIME,X,Y.
            By default, the only one.
        spikes: A table of spike times. By default, the one so named in a folder.
        activity: A table with a column of binned activity for each cell. By default, the one so
            named in a folder.
        times: A table of frame times, for positions that have none. By default, the one so named
            in a folder.
        likelihood: DeepLabCut frames below this count as lost. By default 0.9.
        frame_rate: Of positions that have no times, in Hz. By default, Neuroscope's 512 samples a
            row if the spikes fit that.
        sample_rate: Of spike times that are sample numbers, in Hz. By default, from .xml or .par.
        time_scale: Seconds per time unit, in tables whose header names none. By default 1.
    """

    scale: float | None = None
    max_gap: float = MAX_GAP
    max_speed: float = MAX_SPEED
    cells: Sequence[str] | None = None
    cell_types: Sequence[str] | None = None
    position: str | None = None
    spikes: Path | None = None
    activity: Path | None = None
    times: Path | None = None
    likelihood: float | None = None
    frame_rate: float | None = None
    sample_rate: float | None = None
    time_scale: float | None = None

    def given(self) -> dict[str, object]:
        """Return the options that differ from their defaults."""
        return {name: x for name, x in vars(self).items() if x != getattr(Reading, name)}

    def check(self) -> None:
        """Refuse a scale or rate that is not above 0."""
        for name in self.given().keys() & {"scale", "frame_rate", "sample_rate", "time_scale"}:
            checks.positive(name, getattr(self, name))


NAMES = [field.name for field in fields(Reading)]
FILES = [field.name for field in fields(Reading) if field.type == Path | None]
NUMBERS = [field.name for field in fields(Reading) if field.type in (float, float | None)]
FOR_EVERY_FORMAT = "scale", "max_gap", "max_speed", "cells", "cell_types"
