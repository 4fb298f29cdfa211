"""Tables about trials: their times, and which cell is which on each day."""

from pathlib import Path

import numpy as np

from remapjax._core.checks import listed, require
from remapjax.readers import columns, variables
from remapjax.readers.tables import Table, read_table

_STARTS, _ENDS = {"start", "begin", "onset", "from"}, {"end", "stop", "offset", "to"}
_OTHERS = {"name", "trial"}, {"label", "room", "context", "condition"}, {"day"}
_CELLREG = "cell_to_index_map"
_MOST_CELLS = 200_000


def read_trial_times(
    source: Path, most: int
) -> list[tuple[float, float, str | None, str | None, str | None]]:
    """Return each trial's start and end in seconds, and any name, label and day."""
    table, times = read_table(source, most_rows=most), []
    for words in _STARTS, _ENDS:
        found = _columns_with(table, words)
        require(
            len(found) == 1,
            f"{source} needs one column named start and one named end, but has "
            f"{listed(map(table.name, range(len(table.names))), 10)}",
        )
        times.append(columns.seconds(table, found[0], None))
        lacking = table.lines[np.isnan(times[-1])]
        require(not len(lacking), f"{source}, line {listed(lacking)}: a time is missing")
    texts = []
    for words in _OTHERS:
        found = [x for x in _columns_with(table, words) if not _has(table, x, _STARTS | _ENDS)]
        given = table.texts(found[0]).tolist() if found else [""] * len(table.lines)
        texts.append([text or None for text in given])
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
    days = [x for x in range(len(table.names)) if not _is_row_number(table, x)]
    return [[x.removesuffix(".0") for x in table.texts(day).tolist()] for day in days]


def _is_row_number(table: Table, column: int) -> bool:
    words = {*columns.words(table.names[column])}
    is_named = any(table.names) and words <= {"cell", "id", "index", "global", "unnamed", "0"}
    return column == 0 and is_named


def _columns_with(table: Table, words: set[str]) -> list[int]:
    return [column for column in range(len(table.names)) if _has(table, column, words)]


def _has(table: Table, column: int, words: set[str]) -> bool:
    return bool(words & {*columns.words(table.names[column])})
