"""A table's columns: by name, as text and as numbers."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np

from remapjax._core.checks import InputError, require, suggestion
from remapjax.readers.tables import cells


@dataclass(eq=False)
class Table:
    """A table's cells, as text until a column is asked for as numbers.

    Attributes:
        source: The file.
        names: Each column's name; "" where it has none.
        units: Each column's entry in a row of units below the header, or "".
        above: The rows above the header.
        delimiter: What separates the cells; "" in an Excel sheet.
        pool: The texts that occur, with "" for a missing value.
        codes: (columns, rows) each cell's place in the pool.
        lines: The line in the file of each row, from 1.
        notes: What was skipped.
    """

    source: Path
    names: list[str]
    units: list[str]
    above: list[list[str]]
    delimiter: str
    pool: np.ndarray
    codes: np.ndarray
    lines: np.ndarray
    notes: list[str]
    _plain_values: dict[bool, np.ndarray] = field(default_factory=dict)

    def name(self, column: int) -> str:
        """Return a column's name, or its number if it has none or shares one."""
        name, number = self.names[column], f"column {column + 1}"
        return number if not name else name if self.uses[name] == 1 else f"{name} ({number})"

    @cached_property
    def uses(self) -> Counter[str]:
        """How many columns have each name."""
        return Counter(self.names)

    def find(self, name: str) -> int:
        """Return the column with this name, in any letter case, or with this number from 1."""
        for spell in cells.tidy, lambda text: cells.tidy(text).casefold():
            if found := [i for i, x in enumerate(self.names) if x and spell(x) == spell(name)]:
                numbers = ", ".join(str(column + 1) for column in found[:12])
                advice = f"give one by its number ({numbers})"
                require(
                    len(found) == 1, f"{self.source} has several columns named {name}: {advice}"
                )
                return found[0]
        numbered = [str(column + 1) for column in range(len(self.names))]
        known = [own or number for own, number in zip(self.names, numbered, strict=True)]
        if name.strip() not in numbered:
            raise InputError(f"{self.source} has no column {name!r}. {suggestion(name, known)}")
        return int(name) - 1

    def texts(self, column: int) -> np.ndarray:
        """Return a column as it is written."""
        return self.pool[self.codes[column]]

    def levels(self, column: int) -> tuple[list[str], np.ndarray]:
        """Return a column's distinct texts, and each row's place among them."""
        import pandas as pd

        rows, used = pd.factorize(self.codes[column])
        merged, texts = pd.factorize(self.pool[used].astype(object))
        return texts.tolist(), merged.astype(np.int32)[rows]

    def is_empty(self, column: int) -> bool:
        """Tell whether a column has no value."""
        return not self._given[self.codes[column]].any()

    def is_numeric(self, column: int) -> bool:
        """Tell whether most of a column's values are numbers."""
        codes = self.codes[column]
        given = np.count_nonzero(self._given[codes])
        numbers = np.count_nonzero(self._plain[codes])
        if 2 * numbers < given:
            used, counts = np.unique(codes[~self._plain[codes]], return_counts=True)
            numbers += sum(counts[[*map(cells.is_number, self.pool[used].tolist())]])
        return bool(given and 2 * numbers >= given)

    def numbers(self, column: int, *, clock: bool = False) -> np.ndarray:
        """Return a column as numbers, with NaN where one is missing. A `clock` may be h:mm:ss."""
        codes, comma = self.codes[column], self._uses_comma(column)
        if comma not in self._plain_values:
            self._plain_values[comma] = cells.plain_values(self.pool, comma=comma)
        values = self._plain_values[comma][codes]
        rest = np.flatnonzero(np.isnan(values) & self._given[codes])
        used, firsts, places = np.unique(codes[rest], return_index=True, return_inverse=True)
        found = [cells.value(x, comma=comma, clock=clock) for x in self.pool[used].tolist()]
        if None in found:
            first = min(first for first, x in zip(firsts, found, strict=True) if x is None)
            self._refuse(column, int(rest[first]), "which is not a number like the others")
        values[rest] = np.array(found, float)[places]
        if np.isinf(values).any():
            self._refuse(column, int(np.isinf(values).argmax()), "which is not finite")
        return values

    @cached_property
    def _given(self) -> np.ndarray:
        return self.pool != ""

    @cached_property
    def _plain(self) -> np.ndarray:
        return cells.is_plain(self.pool) & (np.strings.find(self.pool, "-", 1) < 0)

    @cached_property
    def _marked(self) -> np.ndarray:
        return (np.strings.find(self.pool, ".") >= 0) | self._has_comma

    @cached_property
    def _has_comma(self) -> np.ndarray:
        return np.strings.find(self.pool, ",") >= 0

    def _shows_comma(self, column: int) -> bool | None:
        codes = self.codes[column]
        return cells.decimal_comma(self.pool[code] for code in codes[self._marked[codes]])

    @cached_property
    def _comma_elsewhere(self) -> bool | None:
        """The decimal mark that the table's first unambiguous number has, if any has one."""
        numeric = list(filter(self.is_numeric, range(len(self.names))))
        shown = next((x for x in map(self._shows_comma, numeric) if x is not None), None)
        no_commas = not any(self._has_comma[self.codes[column]].any() for column in numeric)
        return False if shown is None and self.delimiter != ";" and no_commas else shown

    def _uses_comma(self, column: int) -> bool:
        if self.delimiter != ";" and not self._has_comma.any():
            return False
        comma = self._shows_comma(column)
        comma = self._comma_elsewhere if comma is None else comma
        if comma is not None:
            return comma
        # Only such as 1,234 are left open. Beside a plain 999, the choice is more than a unit.
        marked, codes = self._marked[self.codes[column]], self.codes[column]
        if marked.any() and (self._plain[codes] & ~marked).any():
            self._refuse(column, int(marked.argmax()), "which may mark decimals or thousands")
        return bool(self._has_comma[codes].any())

    def _refuse(self, column: int, row: int, why: str) -> NoReturn:
        raise InputError(
            f"{self.source}, line {self.lines[row]}: {self.name(column)} is "
            f"{self.pool[self.codes[column, row]]!r:.40}, {why}. Write it plainly, as in 1234.5, "
            "or leave the cell empty"
        )
