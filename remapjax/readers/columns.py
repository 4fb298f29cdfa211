"""Which column of a table is which, by its heading, and in what unit."""

import re

import numpy as np

from remapjax._core.checks import listed, require
from remapjax.readers.contents import METRES
from remapjax.readers.tables import Table

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\u03bcs", "usec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}
TIME = {"t", "ts", "time", "times", "timestamp", "timestamps", "post", "seconds", "spiketime"}
COUNTER = {"frame", "frames", "index", "idx", "row", "bin", "unnamed", "coords", "number"}


def words(name: str) -> list[str]:
    """Split a heading such as `posX (cm)` into lower-case words and numbers."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z][a-z]|[XY])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"\bpos(?=[xy])|(?<=\b[xy])pos", " ", spaced))


def named(table: Table, known: set[str]) -> list[int]:
    """Return the columns whose heading holds one of these words."""
    headings = [name or below for name, below in zip(table.names, table.units, strict=True)]
    return [column for column, name in enumerate(headings) if known & {*words(name)}]


def time_column(table: Table, advice: str) -> int | None:
    """Return the one column headed as a time, if any. `T1C2` is a cell, so digits rule one out."""
    found = [c for c in named(table, TIME) if not re.search(r"\d", table.names[c])]
    require(
        len(found) <= 1,
        f"{table.source} has several columns of times ({listed(map(table.name, found))}): {advice}",
    )
    return found[0] if found else None


def is_counter(table: Table, column: int) -> bool:
    """Tell whether a column only numbers the rows."""
    heading = {*words(table.names[column])} - {"0", "id", "no", "num"}
    if not (heading <= COUNTER if heading else column == 0) or not table.is_numeric(column):
        return False
    values = numbers(table, column)
    steps = np.diff(values)
    if heading:  # Some rows may have been deleted.
        return bool(np.median(np.append(steps, 1)) <= 10 and (steps > 0).all())
    return len(values) > 2 and values[0] in (0, 1) and bool((steps == 1).all())


def numbers(table: Table, column: int) -> np.ndarray:
    """Return a column in float64."""
    return np.asarray(table.numbers(column), float)


def unit(table: Table, column: int, known: dict[str, float]) -> str:
    """Return the unit in a column's heading, or in a row of units below it, or ""."""
    heading = words(table.names[column]) + words(table.units[column])
    return next((word for word in reversed(heading) if word in known), "")


def seconds(table: Table, column: int, time_scale: float | None) -> np.ndarray:
    """Return a column of times in seconds."""
    require(
        table.is_numeric(column),
        f"{table.source}: {table.name(column)} must be numbers, such as seconds from the start "
        "of the session, and not dates or times of day",
    )
    return numbers(table, column) * SECONDS.get(unit(table, column, SECONDS), time_scale or 1)


def length_unit(table: Table, columns: list[int]) -> str:
    """Return the unit that the position's columns share, or ""."""
    units = {unit(table, column, METRES) for column in columns} - {""}
    require(
        len({METRES[name] for name in units}) <= 1,
        f"{table.source} has x and y in different units ({listed(sorted(units))})",
    )
    return min(units, default="")
