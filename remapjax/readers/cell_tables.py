"""Tables of what the cells did: spike times, or activity in time bins."""

import re
from collections.abc import Iterable

import numpy as np

from remapjax._core.checks import InputError, listed, require
from remapjax.readers import columns
from remapjax.readers.options import Reading
from remapjax.readers.tables import Table

MAX_CELLS = 20_000
_CELL = {"cell", "unit", "cluster", "clu", "neuron", "clusters", "cellid", "unitid", "roi"}
_GROUP = {"tetrode", "tt", "shank", "probe", "electrode", "channel", "chan", "ch"}
_TYPE = {"group", "quality", "kslabel", "type", "cell type"}
_OCCASION = {"session", "phase", "day", "recording", "epoch", "animal", "rat", "mouse", "subject"}
_BESIDE_CELL = {"id", "name", "number", "no", "num", "index", "idx", "label", "spike", "group"}
_BEHAVIOUR = {
    *("x", "y", "z", "pos", "position", "speed", "velocity", "acceleration", "likelihood"),
    *("hd", "head", "heading", "direction", "angle", "lap", "trial", "reward", "lick", "total"),
}


def spikes(
    table: Table, options: Reading, notes: list[str]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return each cell's spike times, and any types. A row is a spike, or a column a cell."""

    def seconds(column: int) -> np.ndarray:
        if options.sample_rate:
            return columns.numbers(table, column) / options.sample_rate
        return columns.seconds(table, column, options.time_scale)

    used = [c for c in range(len(table.names)) if not columns.is_counter(table, c)]
    labels = [c for c in used if _labels(table.names[c], _CELL) or table.names[c].lower() == "id"]
    if not labels and len(used) == 2:
        labels = [column for column in used if _repeats(table, column)]
    if not labels:
        trains = {_cell_name(table, c): seconds(c) for c in used if table.is_numeric(c)}
        trains |= {table.names[c]: np.zeros(0) for c in used if _is_silent(table, c)}
        trains = {name: train[np.isfinite(train)] for name, train in trains.items()}
        require(
            trains
            and all((np.diff(train) >= 0).all() for train in trains.values())
            and (len(used) == 1 or columns.time_column(table, _LAYOUTS) is None),
            f"{table.source} is not a table of spikes: {_LAYOUTS}",
        )
        return trains, {}

    require(
        len(labels) == 1,
        f"{table.source} has several columns that may name the cell "
        f"({listed(map(table.name, labels))}): keep one, headed cell",
    )
    # Cluster numbers start again on each tetrode.
    labels = [c for c in used if _labels(table.names[c], _GROUP)] + labels
    rest = [column for column in used if column not in labels]
    clock = rest[0] if len(rest) == 1 else columns.time_column(table, "keep one")
    if clock is None:
        raise InputError(f"{table.source} has no column headed time: {_LAYOUTS}")
    times, cells = seconds(clock), _rows_by_label(table, labels)
    types, unused = {}, [column for column in rest if column != clock and table.names[column]]
    for column in unused:
        if " ".join(columns.words(table.names[column])) in _TYPE:
            types = {name: str(table.columns[column][rows[0]]) for name, rows in cells.items()}
        require(
            not _labels(table.names[column], _OCCASION) or len({*table.columns[column]}) == 1,
            f"{table.source} holds more than one {table.names[column]}: save each in its own table",
        )
    if len(labels) > 1:
        notes.append(f"cells are named by {' and '.join(map(table.name, labels))}")
    if unused and not types:
        notes.append(f"columns not used: {listed(map(table.name, unused))}")
    if noise := [name for name, kind in types.items() if kind.lower() == "noise"]:
        notes.append(f"marked as noise, and not read: {listed(noise)}")
    return {name: times[rows] for name, rows in cells.items() if name not in noise}, types


_LAYOUTS = "give columns headed cell and time, or one column of rising times for each cell"


def activity(
    table: Table, frames: np.ndarray, taken: list[int | None], options: Reading, notes: list[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the time of each row, and each cell's column. `taken` columns are the positions'."""
    clock = None if taken else columns.time_column(table, "keep one")
    others = [c for c in range(len(table.names)) if c not in (clock, *taken)]
    others = [column for column in others if not columns.is_counter(table, column)]
    require(
        len(others) == 1 or not any(_labels(table.names[column], _CELL) for column in others),
        f"{table.source} has a row for each cell and time: give activity a column for each cell, "
        "or read a list of events with --spikes",
    )
    # Beside cell_1 and cell_2, a heading with no number is behaviour, and no feature.
    numbered = {c for c in others if re.search(r"\d|^$", table.names[c])}
    cells, unused = {}, []
    for column in others:
        words = {*columns.words(table.names[column])}
        if 2 * len(numbered) > len(others):
            is_cell = column in numbered and not words & {"x", "y", "z"}
        else:
            is_cell = not words & _BEHAVIOUR or bool(words & _CELL)
        if is_cell and table.is_numeric(column) and table.units[column].lower() != "rejected":
            cells[_cell_name(table, column)] = table.numbers(column)
        elif table.names[column]:
            unused.append(table.names[column])
    require(cells, f"{table.source} has no column of activity")
    require(len(cells) <= MAX_CELLS, f"{table.source} has over {MAX_CELLS:,} cells: transpose it?")
    if unused:
        notes.append(f"not taken as cells: {listed(unused, 12)}")
    if clock is not None:
        return columns.seconds(table, clock, options.time_scale), cells
    require(
        len(table.lines) == len(frames),
        f"{table.source} has {len(table.lines):,} rows and no column headed time, but there are "
        f"{len(frames):,} positions"
        + (": transpose it, to a column for each cell" if len(cells) == len(frames) else ""),
    )
    first, values = next(iter(cells.items()))
    require(
        not (np.diff(values.astype(float)) > 0).all(),
        f"{table.source}: {first} only rises, so it is no cell. If it is the time, head it time",
    )
    return frames, cells


def _labels(heading: str, kinds: set[str]) -> bool:
    words = {*columns.words(heading)}
    return bool(words & kinds) and words <= kinds | _BESIDE_CELL


def _repeats(table: Table, column: int) -> bool:
    """Tell whether a column is text, or whole numbers that repeat, as times do not."""
    if not table.is_numeric(column):
        return any(table.columns[column])
    values = columns.numbers(table, column)
    return bool((values % 1 == 0).all() and 2 * len(np.unique(values)) <= len(values))


def _is_silent(table: Table, column: int) -> bool:
    values = table.columns[column]
    return bool(table.names[column]) and isinstance(values, list) and not any(values)


def _cell_name(table: Table, column: int) -> str:
    name = table.names[column]
    require(not name or table.names.count(name) == 1, f"{table.source} has two cells named {name}")
    return name or str(column + 1)


def _rows_by_label(table: Table, labels: list[int]) -> dict[str, np.ndarray]:
    """Group the rows by these columns, in an order that does not depend on the rows'."""
    import pandas as pd

    def values(column: int) -> pd.Series:
        given = table.columns[column]
        if isinstance(given, np.ndarray) or not _has_words(getattr(given, "categories", given)):
            return pd.Series(table.numbers(column))
        return pd.Series(pd.Categorical(given)).cat.remove_categories([""] if "" in given else [])

    frame = pd.DataFrame({column: values(column) for column in labels})
    if (missing := frame.isna().any(axis=1)).any():
        line = table.lines[int(missing.argmax())]
        raise InputError(f"{table.source}, near line {line}: a spike has no cell")
    groups = frame.groupby(labels, observed=True)
    require(
        groups.ngroups <= MAX_CELLS,
        f"{table.source} names {groups.ngroups:,} cells, and the limit is {MAX_CELLS:,}",
    )
    rows = {
        "-".join(
            x if isinstance(x, str) else f"{x:.15g}" for x in np.atleast_1d(np.array(key, object))
        ): at
        for key, at in groups.indices.items()
    }

    def natural(name: str) -> list[int | str]:
        return [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", name)]

    return {name: np.asarray(rows[name]) for name in sorted(rows, key=natural)}


def _has_words(cells: Iterable[str]) -> bool:
    """Tell whether labels must stay text: `1.10` is not the cell `1.1`."""
    return not all(re.fullmatch(r"(-?\d+([.,]0+)?|\d\.\d+e\+\d+)?", cell) for cell in {*cells})
