"""Tables about trials: their times, and which cell is which on each day."""

from pathlib import Path

import numpy as np

from remapjax._core.checks import listed, require
from remapjax.readers import columns, variables
from remapjax.readers.tables import Table, read_table

_STARTS, _ENDS = ("start", "begin", "onset", "from"), ("end", "stop", "offset", "to")
_OTHERS = ("name", "trial"), ("label", "room", "context", "condition"), ("day",)
_BESIDE = {"time", "t", "trial", "id", "no", "number", "of"} | columns.SECONDS.keys()
_CELLREG = "cell_to_index_map"
_MOST_CELLS = 200_000


def read_trial_times(
    source: Path, most: int
) -> list[tuple[float, float, str | None, str | None, str | None]]:
    """Return each trial's start and end in seconds, and any name, label and day."""
    table, times = read_table(source, most_rows=most), []
    for names in _STARTS, _ENDS:
        column = _column(table, names, _BESIDE)
        headings = listed(map(table.name, range(len(table.names))), 10)
        require(column is not None, f"{source} needs times headed {names[0]}, and has {headings}")
        assert column is not None
        times.append(columns.seconds(table, column, None))
        lacking = table.lines[np.isnan(times[-1])]
        require(not len(lacking), f"{source}, line {listed(lacking)}: a time is missing")
    texts = []
    for others in _OTHERS:
        column = _column(table, others, {"trial", "id", "no", "number"})
        given = [""] * len(table.lines) if column is None else table.texts(column).tolist()
        spellings = {text.casefold(): text for text in reversed(given)}
        texts.append([spellings[text.casefold()] or None for text in given])
    return list(zip(times[0].tolist(), times[1].tolist(), *texts, strict=True))


def read_registration(source: Path) -> list[list[str]]:
    """Return a column for each day, with each cell's entry in it, or "" where it is absent."""
    if source.suffix.lower() == ".mat":
        found = variables.load(source)
        names = [name for name in found if name.endswith(_CELLREG)] or list(found)
        require(len(names) == 1, f"{source} has no {_CELLREG}, but {listed(found)}")
        index = variables.numbers(names[0], found[names[0]])
        require(index.ndim == 2, f"{names[0]} must be (cells, days), got shape {index.shape}")
        return [[f"{x:.0f}" if x > 0 else "" for x in day] for day in index.T.tolist()]
    table = read_table(source, most_rows=_MOST_CELLS)
    used = [x for x, name in enumerate(table.names) if name or not table.is_empty(x)]
    return [_entries(table, day) for day in used if not _is_row_number(table, day)]


def _entries(table: Table, column: int) -> list[str]:
    if not table.is_numeric(column):
        return table.texts(column).tolist()
    return ["" if np.isnan(x) else f"{x:.15g}" for x in table.numbers(column).tolist()]


def _is_row_number(table: Table, column: int) -> bool:
    words = {*columns.words(table.names[column])} if table.names[column] != "Unnamed: 0" else set()
    return column == 0 and any(table.names) and words <= {"cell", "roi", "id", "index", "global"}


def _column(table: Table, names: tuple[str, ...], beside: set[str]) -> int | None:
    """Find the column with the first of these names, and no other word that changes its meaning."""
    headings = [{*columns.words(heading)} for heading in table.names]
    for name in names:
        if found := [x for x, words in enumerate(headings) if {name} <= words <= {name} | beside]:
            require(len(found) == 1, f"{table.source} has several columns for the {name}")
            return found[0]
    return None
