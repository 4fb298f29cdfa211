"""NWB 2 files, through pynwb: the Units table, and one SpatialSeries."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from remapjax._core.checks import InputError, listed, require, suggestion
from remapjax.readers.contents import Contents, visible_files, within
from remapjax.readers.options import Reading

NAME, ENDINGS, OPTIONS = "NWB files", (".nwb",), ("position",)


def read(source: Path, options: Reading) -> Contents:
    """Read a file, or a folder's only one."""
    try:
        import pynwb
    except ImportError:
        raise InputError(
            'NWB files need pynwb: run `pip install pynwb`, or `pip install ".[nwb]"` in a clone'
        ) from None
    if source.is_dir():
        files = [file for file in visible_files(source) if file.suffix.lower() == ".nwb"]
        require(len(files) == 1, f"{source} holds {len(files)} NWB files: name one")
        source = files[0]
    try:
        # pynwb warns of schema versions and metadata that nothing here uses.
        with warnings.catch_warnings(action="ignore"), pynwb.NWBHDF5IO(source, "r") as stream:
            return _contents(stream.read(), options.position)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pynwb raises many kinds for a damaged or older file.
        raise InputError(
            f"{source} cannot be read: it is truncated, damaged or not NWB 2 ({error!s:.200})"
        ) from None


def _contents(file: Any, asked: str | None) -> Contents:
    name, series = _position(file, asked)
    positions = np.array(series.get_data_in_units(), float)  # data x conversion + offset
    times = np.asarray(series.get_timestamps()[:])
    require(
        len(times) == len(positions) and positions.ndim <= 2,
        f"{name} has {len(times):,} times for positions of shape {positions.shape}",
    )
    positions, notes = positions.reshape(len(times), -1), [f"positions are from {name}"]
    if positions.shape[1] > 2:
        notes.append(f"of its {positions.shape[1]} columns, the first two are taken as x and y")
    positions = np.ascontiguousarray(positions[:, :2])
    if file.invalid_times is not None:
        edges = [file.invalid_times[edge][:] for edge in ("start_time", "stop_time")]
        invalid = within(times, np.column_stack(edges))
        positions[invalid] = np.nan
        notes.append(f"{invalid.sum():,} frames in the file's invalid_times are lost")

    units = file.units
    if units is None or "spike_times" not in units.colnames:
        notes.append("the file has no spike times; Recording.from_activity takes imaging")
        return Contents(times, positions, {}, notes, series.unit)
    names = [str(number) for number in units.id[:]]
    require(len({*names}) == len(names), "several units share an id, so they cannot be told apart")

    def column(key: str, convert: Any) -> dict[str, Any]:
        rows = range(len(names) if key in units.colnames else 0)
        return {names[row]: convert(units[key][row]) for row in rows}

    return Contents(
        times,
        positions,
        column("spike_times", np.asarray),
        notes,
        series.unit,
        cell_types=column("cell_type", lambda x: x.decode() if isinstance(x, bytes) else str(x)),
        observed=column("obs_intervals", lambda edges: np.reshape(edges, (-1, 2))),
    )


def _position(file: Any, asked: str | None) -> tuple[str, Any]:
    """Return the series asked for, or the only one that can be the animal's position."""
    from pynwb.behavior import CompassDirection, EyeTracking, SpatialSeries

    found = {}
    for series in file.objects.values():
        if isinstance(series, SpatialSeries):
            parts: list[str] = []
            holder = series
            while holder is not file:
                parts, holder = [holder.name, *parts], holder.parent
            angular = series.unit.lower().startswith(("rad", "deg"))
            if not (angular or isinstance(series.parent, CompassDirection | EyeTracking)):
                found["/".join(parts)] = series
    require(found, "the file has no position: it holds no SpatialSeries of the animal's place")
    names = sorted(name for name in found if not asked or f"/{name}".endswith(f"/{asked}"))
    require(names, f"the file has no position {asked!r}. {suggestion(asked, found)}")
    require(
        len(names) == 1,
        f"the file has {len(names)} positions ({listed(names, 12)}): choose one with --position",
    )
    return names[0], found[names[0]]
