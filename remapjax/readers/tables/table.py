"""A table's columns, by name and as numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from remapjax._core.checks import InputError, require, suggestion
from remapjax.readers.tables import cells
from remapjax.readers.tables.layout import find_data, is_row_of_ids
from remapjax.readers.tables.rows import Rows, sheet_rows, text_rows

MAX_BYTES = 100_000_000
SHEETS = (".xlsx", ".xlsm")
_LOGICALS = {"true": "1", "false": "0"}


class Table(NamedTuple):
    """A table's cells, as text.

    Attributes:
        source: The file.
        names: Each column's name; "" where it has none.
        columns: Each column's cells; "" where a value is missing. `read_long_table` gives
            arrays of numbers, and categoricals of text, instead.
        lines: The line in the file of each row, from 1.
        decimal_comma: Whether its numbers are written 0,5, or None if nothing shows which.
        notes: What was skipped.
        units: Each column's entry in a row of units below the header, or "".
        above: The rows above the header.
        delimiter: What separates the cells; "" in an Excel sheet.
    """

    source: Path
    names: list[str]
    columns: list[Any]
    lines: Sequence[int]
    decimal_comma: bool | None
    notes: list[str]
    units: list[str]
    above: list[list[str]]
    delimiter: str

    def name(self, column: int) -> str:
        """Return a column's name, or its number if it has none or shares one."""
        name, number = self.names[column], f"column {column + 1}"
        return number if not name else name if self.names.count(name) == 1 else f"{name} ({number})"

    def find(self, name: str) -> int:
        """Return the column with this name, in any letter case, or with this number from 1."""
        for spell in str.strip, lambda text: text.strip().casefold():
            if found := [
                i for i, own in enumerate(self.names) if own and spell(own) == spell(name)
            ]:
                require(len(found) == 1, f"{self.source} has {len(found)} columns named {name}")
                return found[0]
        numbers = [str(column + 1) for column in range(len(self.names))]
        known = [own or number for own, number in zip(self.names, numbers, strict=True)]
        require(name in numbers, f"{self.source} has no column {name!r}. {suggestion(name, known)}")
        return int(name) - 1

    def is_numeric(self, column: int) -> bool:
        """Tell whether most of a column's values are numbers."""
        values = self.columns[column]
        return isinstance(values, np.ndarray) or cells.mostly_numbers(
            getattr(values, "categories", values)
        )

    def numbers(self, column: int) -> np.ndarray:
        """Return a column as numbers, with NaN where one is missing."""
        if isinstance(self.columns[column], np.ndarray):
            return self.columns[column]
        texts = [text if isinstance(text, str) else "" for text in self.columns[column]]
        texts = [_LOGICALS.get(text.lower(), text) for text in texts]
        comma = cells.decimal_comma(texts)
        comma = self.decimal_comma if comma is None else comma
        if comma is None:
            # Only such as 1,234 are left open. Beside a plain 999, the choice is more than a unit.
            marked = next((text for text in texts if re.search("[.,]", text)), "")
            if marked and any(text.lstrip("+-").isdecimal() for text in texts):
                self._refuse(column, texts.index(marked), "which may mark decimals or thousands")
            comma = "," in marked
        values = np.full(len(texts), np.nan)
        for row, text in enumerate(texts):
            if not text:
                continue
            if (value := cells.value(text, comma=comma)) is None:
                self._refuse(column, row, "which is not a number like the others")
            values[row] = value
        if np.isinf(values).any():
            self._refuse(column, int(np.isinf(values).argmax()), "which is not finite")
        return values

    def _refuse(self, column: int, row: int, why: str) -> NoReturn:
        raise InputError(
            f"{self.source}, line {self.lines[row]}: {self.name(column)} is "
            f"{self.columns[column][row]!r:.40}, {why}. Write it plainly, as in 1234.5, "
            "or leave the cell empty"
        )


def read_table(source: Path, *, ids: bool = False) -> Table:
    """Read delimited text or an Excel sheet, skipping titles, empty rows and totals.

    With `ids`, the headings may be whole numbers.
    """
    require(source.is_file(), f"{source}: no such file")
    require(
        source.stat().st_size <= MAX_BYTES, f"{source} is over the limit of {MAX_BYTES:,} bytes"
    )
    if source.suffix.lower() in SHEETS:
        return from_rows(source, sheet_rows(source), "", ids)
    text = source.read_text(encoding="utf-8-sig", errors="replace")
    return from_rows(source, *text_rows(source, text), ids)


def from_rows(source: Path, numbered: Rows, delimiter: str, ids: bool) -> Table:
    """Find the table among a file's rows."""
    require(any(any(row) for _, row in numbered), f"{source} is empty")
    lines, rows = zip(*numbered, strict=True)
    header, data = find_data(source, list(rows))
    if ids and header is None and is_row_of_ids(rows[data[0]], [rows[i] for i in data[1:50]]):
        header, *data = data

    names = [] if header is None else [name.lstrip("#% ") or name for name in rows[header]]
    width = len(names) or Counter(len(rows[i]) for i in data).most_common(1)[0][0]
    for i in data:
        # Some programs leave off empty cells at the end, but spaces cannot say which are empty.
        require(
            not any(rows[i][width:]) and (delimiter != " " or len(rows[i]) == width),
            f"{source}, line {lines[i]} has {len(rows[i])} cells, and the table {width} columns",
        )
    body = [(rows[i] + [""] * width)[:width] for i in data]
    pairs = width == 2 and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in body)
    require(
        names or delimiter != "," or not pairs,
        f"{source} may be two columns, or one with decimal commas: give it a header row",
    )
    columns = [
        ["" if cells.is_missing(c) else c for c in texts] for texts in zip(*body, strict=True)
    ]
    numeric = [text for texts in columns if cells.mostly_numbers(texts[:200]) for text in texts]
    comma = cells.decimal_comma(numeric)
    if comma is None and delimiter != ";" and not any("," in text for text in numeric):
        comma = False
    skipped = sorted({*range(len(rows))} - {header, *data})
    notes = [f"skipped line {lines[i]}: {' '.join(filter(None, rows[i])):.40}" for i in skipped]
    if blank := lines[data[-1]] - lines[data[0]] - (data[-1] - data[0]):
        notes.append(f"skipped {blank:,} blank lines among the data")
    names, above = names or [""] * width, list(rows[: header or 0])
    below = rows[header + 1] if header is not None and header + 1 < data[0] else []
    units, used = (below + [""] * width)[:width], [lines[i] for i in data]
    return Table(source, names, columns, used, comma, notes, units, above, delimiter)
