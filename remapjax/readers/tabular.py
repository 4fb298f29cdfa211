"""A session as tables: positions, plain or from DeepLabCut, with spike times or binned activity."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from remapjax._core import checks
from remapjax._core.checks import InputError, listed, require, suggestion
from remapjax.readers import cell_tables, columns
from remapjax.readers.contents import Contents, visible_files
from remapjax.readers.options import NAMES, Reading
from remapjax.readers.tables import Table, read_long_table

NAME, ENDINGS = "tables", (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm")
OPTIONS = tuple(NAMES)
LIKELIHOOD = 0.9
_PARTS = {"individuals", "bodyparts"}
# In order, so that `spike_times` is spikes and `position_timestamps` is times.
_FILE_NAMES = {
    "activity": r"activity|\b(counts|feat|features|events)\b",
    "spikes": r"spike|\bunits\b",
    "times": r"timestamp|\b(frame |^)times$",
    "positions": r"position|dlc|\b(pos|track|tracking)\b",
}


def read(source: Path, options: Reading) -> Contents:
    """Read a table of positions and those that the options name, or find them all in a folder."""
    notes: list[str] = []
    stamps = options.times
    if source.is_dir():
        source, options = _in_folder(source, options, notes)
    require(not (options.spikes and options.activity), "give spikes or activity, not both")
    table = read_long_table(source)
    place: list[int] = []
    if headings := [row for row in table.above if _PARTS & {*map(str.lower, row)}]:
        clock, unit = None, "pixels"
        positions = _body_part(table, headings, options, notes)
    else:
        clock, place = _columns(
            table, replace(options, times=stamps or (None if any(table.names) else options.times))
        )
        positions = np.column_stack([columns.numbers(table, column) for column in place])
        unit = columns.length_unit(table, place)
        names = " and ".join(map(table.name, place))
        notes.append(f"positions are from {names}" + (", along a track" if len(place) == 1 else ""))
        if len(scores := columns.named(table, {"likelihood"})) == 1:
            positions[~_likely("the position", table, scores[0], options, notes)] = np.nan
        else:
            require(options.likelihood is None, "likelihood needs one column of that name")
        notes += _skipped(table)
    times = _times(table, clock, options, notes)

    if file := options.spikes or options.activity:
        cell_table = table if file == source else read_long_table(file, ids=True)
        notes += _skipped(cell_table) if file != source else []
        if options.spikes:
            trains, types = cell_tables.spikes(cell_table, options, notes)
            return Contents(times, positions, trains, notes, unit, cell_types=types)
        taken = [clock, *place] if file == source else []
        bins, cells = cell_tables.activity(cell_table, times, taken, options, notes)
        return Contents(times, positions, cells, notes, unit, activity_times=bins)
    notes.append("there are no cells: name their table with --spikes or --activity")
    return Contents(times, positions, {}, notes, unit)


def _in_folder(folder: Path, options: Reading, notes: list[str]) -> tuple[Path, Reading]:
    """Tell a folder's tables apart by their names. Options come first."""
    found: dict[str, list[Path]] = {}
    for file in visible_files(folder):
        name = " ".join(columns.words(file.stem))
        roles = [role for role, pattern in _FILE_NAMES.items() if re.search(pattern, name)]
        if roles and file.suffix.lower() in ENDINGS:
            found.setdefault(roles[0], []).append(file)
    settled = ["spikes", "activity"] if options.spikes or options.activity else []
    if options.times or options.frame_rate:
        settled.append("times")
    chosen = {role: files for role, files in found.items() if role not in settled}
    require(
        "positions" in chosen,
        f"{folder} is not a recording that remapjax reads: none of its tables is named like "
        "positions.csv, so there is no position. Name the file that holds them",
    )
    for role, files in chosen.items():
        require(
            len(files) == 1,
            f"{folder} holds several tables of {role} ({listed(x.name for x in files)}): name the "
            "file of positions, and the others with --spikes, --activity or --times",
        )
    require(
        not {"spikes", "activity"} <= chosen.keys(),
        f"{folder} holds both spikes and activity ({listed(x[0].name for x in chosen.values())}): "
        "name one with --spikes or --activity",
    )
    notes.append("found " + ", ".join(f"{x[0].name} as {role}" for role, x in chosen.items()))
    source = chosen.pop("positions")[0]
    return source, replace(options, **{role: x[0] for role, x in chosen.items()})  # type: ignore[arg-type]


def _columns(table: Table, options: Reading) -> tuple[int | None, list[int]]:
    """Return the column of times, if there is one, and those of x and y."""
    advice = "name the columns with --position TIME,X,Y or X,Y"
    asked = [table.find(name) for name in options.position.split(",")] if options.position else []
    require(len(asked) <= 3, f"position lists {len(asked)} columns: {advice}")
    if len(asked) == 3:
        return asked[0], asked[1:]
    timed_elsewhere = bool(options.times or options.frame_rate)
    if not any(table.names):
        rest = [c for c in range(len(table.names)) if c not in asked]
        rest = [c for c in rest if not columns.is_counter(table, c) and table.is_numeric(c)]
        clock = rest.pop(0) if rest and not timed_elsewhere and _rises(table, rest[0]) else None
        require(
            len(asked or rest) in (1, 2)
            and not (timed_elsewhere and _rises(table, (asked or rest)[0])),
            f"{table.source} has no header to tell its {len(table.names)} columns apart: {advice}",
        )
        return clock, asked or rest

    clock = None if options.times else columns.time_column(table, advice)
    if asked:
        return clock, [column for column in asked if column != clock] or asked
    x, y = (_axis(table, axis, advice) for axis in "xy")
    along = [c for c in columns.named(table, {"pos", "position", "linear"}) if c != clock]
    require(
        x or (not y and len(along) == 1),
        f"{table.source} has no position: none of its columns ({listed(table.names, 8)}) is "
        f"headed x. To use others, {advice}",
    )
    others = {*range(len(table.names))} - {clock, *x}
    require(
        y or not x or all(columns.is_counter(table, column) for column in others),
        f"{table.source} has a column x and none headed y: {advice}, or X alone for a track",
    )
    return clock, x + y or along


def _axis(table: Table, axis: str, advice: str) -> list[int]:
    found = columns.named(table, {axis})
    found = [c for c in found if c not in columns.named(table, {"velocity", "speed", "vel", "v"})]
    require(
        len(found) <= 1,
        f"{table.source} has several {axis} columns ({listed(map(table.name, found))}): {advice}",
    )
    return found


def _rises(table: Table, column: int) -> bool:
    values = columns.numbers(table, column)
    return bool(np.mean(np.diff(values[np.isfinite(values)]) > 0) > 0.95)


def _body_part(
    table: Table, headings: list[list[str]], options: Reading, notes: list[str]
) -> np.ndarray:
    """Return one body part's x and y from a DeepLabCut table, with NaN where it is unlikely."""
    parts: dict[str, dict[str, int]] = {}
    for column, coordinate in enumerate(table.names):
        if coordinate.lower() in ("x", "y", "likelihood"):
            name = "/".join(row[column] for row in headings if column < len(row))
            parts.setdefault(name, {})[coordinate.lower()] = column
    asked = (options.position or "").lower()
    names = [name for name in parts if not asked or f"/{name.lower()}".endswith(f"/{asked}")]
    require(names, f"there is no body part {options.position!r}. {suggestion(asked, parts)}")
    require(
        len(names) == 1,
        f"there are {len(names)} body parts ({listed(names, 20)}): choose one with --position",
    )
    require(len(parts[names[0]]) == 3, f"{names[0]} must have the columns x, y and likelihood")
    part = parts[names[0]]
    positions = np.column_stack([columns.numbers(table, part[axis]) for axis in "xy"])
    positions[~_likely(names[0], table, part["likelihood"], options, notes)] = np.nan
    return positions


def _likely(name: str, table: Table, column: int, options: Reading, notes: list[str]) -> np.ndarray:
    cut = LIKELIHOOD if options.likelihood is None else options.likelihood
    checks.each("likelihood", cut, "from 0 to 1", lambda value: (value >= 0) & (value <= 1))
    likely = columns.numbers(table, column) >= cut
    require(likely.any(), f"{name} never has a likelihood of {cut:g}: lower --likelihood")
    notes.append(f"{name} is lost in {(~likely).sum():,} frames, below a likelihood of {cut:g}")
    return likely


def _times(table: Table, clock: int | None, options: Reading, notes: list[str]) -> np.ndarray:
    """Return each row's time: from its column, from another table, or from the frame rate."""
    require(not (options.times and options.frame_rate), "give times or frame_rate, not both")
    if clock is not None:
        if options.times or options.frame_rate:
            notes.append(f"times are from {table.name(clock)}")
        return columns.seconds(table, clock, options.time_scale)
    # Frame numbers keep the rows in step when some have been deleted.
    counters = [c for c in range(len(table.names)) if columns.is_counter(table, c)]
    frames = columns.numbers(table, counters[-1]) if counters else np.arange(len(table.lines))
    if options.frame_rate:
        return (frames - (frames[0] == 1)) / options.frame_rate
    if not options.times:
        raise InputError(
            f"{table.source} has no column of times: give --frame-rate in Hz, --times with a "
            "table of them, or --position TIME,X,Y"
        )
    stamps = read_long_table(options.times)
    notes += _skipped(stamps)
    found = columns.time_column(stamps, "keep one")
    rest = [c for c in range(len(stamps.names)) if not columns.is_counter(stamps, c)]
    require(found is not None or len(rest) == 1, f"{stamps.source} has no column headed time")
    times = columns.seconds(stamps, rest[0] if found is None else found, options.time_scale)
    require(
        len(times) == len(frames),
        f"{table.source} has {len(frames):,} frames, but {stamps.source} has {len(times):,} times",
    )
    return times


def _skipped(table: Table) -> list[str]:
    return [f"{table.source.name}: {listed(table.notes, 3)}"] if table.notes else []
