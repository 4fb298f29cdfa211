"""Reading a table of any size in one way: a block of rows at a time, as text."""

import contextlib
import gc
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from remapjax._core.checks import InputError, require
from remapjax.readers.tables import cells, layout
from remapjax.readers.tables.rows import Rows, sheet_rows, text_rows
from remapjax.readers.tables.table import Table

SHEETS = ".xlsx", ".xlsm"
MAX_BYTES, MAX_SHEET_BYTES, MAX_ROWS, MAX_COLUMNS = 4_000_000_000, 100_000_000, 200_000_000, 25_000
_CELLS_AT_ONCE, _MOST_NOTES = 100_000, 20
Numbered = list[tuple[int, list[str]]]


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Each block of rows would set off a search of the whole program, and double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_no_garbage_collection()
def read_table(
    source: Path, *, ids: bool = False, units: bool = True, most_rows: int = MAX_ROWS
) -> Table:
    """Read delimited text or an Excel sheet, skipping titles, empty rows and totals.

    Args:
        source: The file.
        ids: Whether the headings may be whole numbers.
        units: Whether a row of units may follow them.
        most_rows: A longer table is refused as soon as it is seen to be.
    """
    require(source.is_file(), f"{source}: no such file")
    is_sheet = source.suffix.lower() in SHEETS
    limit = MAX_SHEET_BYTES if is_sheet else MAX_BYTES
    require(source.stat().st_size <= limit, f"{source} is over the limit of {limit:,} bytes")
    rows, delimiter = (sheet_rows(source), "") if is_sheet else text_rows(source)
    head = _head(source, rows)
    found = layout.find_layout(source, [row for _, row in head], ids=ids, units=units)
    header = None if found.header is None else head[found.header][1]
    body = _Body(source, found.width, header, delimiter)
    for number, (line, row) in enumerate(head[: found.start]):
        if number != found.header:
            body.skip(line, row)

    rest = itertools.chain(head[found.start :], rows)
    last: Numbered = []
    while block := list(itertools.islice(rest, max(1, _CELLS_AT_ONCE // found.width))):
        block = last + block
        last = _take_last(block)
        body.add(block)
        require(body.size <= most_rows, f"{source} has over {most_rows:,} rows, which is the limit")
    last = [(line, row) for line, row in last if not body.skips(line, row)]
    end = len(last) - layout.count_footer([row for _, row in last], found, body.has)
    end = max(end, min(len(last), 0 if body.size else 1))
    body.add(last[:end])
    for line, row in last[end:]:
        body.skip(line, row)
    require(body.size, f"{source} has a header and no rows")
    require(body.size <= most_rows, f"{source} has over {most_rows:,} rows, which is the limit")

    names = [name.lstrip("#% ") or name for name in header or [""] * found.width]
    above = [row for _, row in head[: found.header or 0]]
    below = head[found.header + 1 : found.start] if found.header is not None else []
    stated = ((below[0][1] if below else []) + [""] * found.width)[: found.width]
    table = Table(source, names, stated, above, delimiter, *body.finish())
    if header is None and delimiter == "," and found.width == 2:
        pairs = zip(table.texts(0).tolist(), table.texts(1).tolist(), strict=True)
        require(
            not all(re.fullmatch(r"-?\d+,\d+", ",".join(pair)) for pair in pairs),
            f"{source} may be two columns, or one with decimal commas: give it a header row",
        )
    return table


def _head(source: Path, rows: Rows) -> Numbered:
    head = []
    for line, row in rows:
        if len(row) > MAX_COLUMNS:
            raise InputError(f"{source} has over {MAX_COLUMNS:,} columns: is it transposed?")
        if tidied := _tidied(row):
            head.append((line, tidied))
        if len(head) == layout.HEAD_ROWS:
            break
    require(any(any(row) for _, row in head), f"{source} is empty")
    return head


def _take_last(block: Numbered) -> Numbered:
    """Take the rows that may prove to be a footer off the end of a block."""
    last: Numbered = []
    while block and len(last) < layout.MOST_BELOW:
        line, row = block.pop()
        if tidied := _tidied(row):
            last.insert(0, (line, tidied))
    return last


def _tidied(row: list[str]) -> list[str]:
    """Return no cells for a blank row. The "" of pandas, for a lone missing value, is not blank."""
    tidied = [cells.tidy(cell) for cell in row]
    return tidied if any(tidied) or row == [""] else []


class _Body:
    """The rows of data so far. A block keeps its distinct texts once, and a code for each cell."""

    def __init__(self, source: Path, width: int, header: list[str] | None, delimiter: str) -> None:
        self.size = 0
        self._source, self._width, self._header, self._delimiter = source, width, header, delimiter
        self._blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._skipped: list[tuple[int, str]] = []
        self._remarks = 0

    def skip(self, line: int, row: list[str]) -> None:
        self._remarks += 1
        if len(self._skipped) < _MOST_NOTES:
            self._skipped.append((line, " ".join(filter(None, row[:20]))))

    def skips(self, line: int, row: list[str]) -> bool:
        """Pass over a row that is blank, a remark or the header again, and tell whether it was."""
        is_header = row == self._header and any(map(cells.is_word, row))
        if is_remark := bool(row) and (is_header or layout.is_remark(row)):
            self.skip(line, row)
        return is_remark or not row

    def has(self, text: str) -> bool:
        return any((texts == text).any() for texts, _, _ in self._blocks)

    def add(self, block: Numbered) -> None:
        import pandas as pd

        block = [pair for pair in block if len(pair[1]) == self._width or self._fit(*pair)]
        flat = np.fromiter(itertools.chain.from_iterable(row for _, row in block), object)
        codes, distinct = pd.factorize(flat)
        codes, texts = codes.reshape(-1, self._width), distinct.astype(cells.TEXT)
        # Only what is not a plain number needs a closer look.
        suspect, blank = np.zeros((2, len(texts)), bool)
        for place in np.flatnonzero(~cells.is_plain(texts)):
            text = cells.tidy(distinct[place])
            suspect[place] = layout.may_be_remark(text) or [text] == (self._header or [])[-1:]
            texts[place], blank[place] = "" if cells.is_missing(text) else text, not text
        keep = np.ones(len(block), bool)
        for place in np.flatnonzero(suspect[codes].any(axis=1) | blank[codes].all(axis=1)):
            keep[place] = not self.skips(block[place][0], _tidied(block[place][1]))
        lines = np.array([line for line, _ in block], np.int32)
        self._blocks.append(
            (texts, codes[keep].astype(np.min_scalar_type(len(texts))), lines[keep])
        )
        self.size += int(keep.sum())

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
        """Return the `pool`, `codes`, `lines` and `notes` of a `Table`."""
        pool = np.concatenate([texts for texts, _, _ in self._blocks])
        lines = np.concatenate([lines for _, _, lines in self._blocks])
        codes = np.empty((self._width, self.size), np.min_scalar_type(len(pool)))
        end, offset = self.size, len(pool)
        while self._blocks:
            texts, block, _ = self._blocks.pop()
            end, offset = end - len(block), offset - len(texts)
            codes[:, end : end + len(block)] = block.T.astype(codes.dtype) + offset
        notes = [f"skipped line {line}: {text:.40}" for line, text in sorted(self._skipped)]
        if more := self._remarks - len(self._skipped):
            notes.append(f"skipped {more:,} more lines of text")
        among = sum(lines[0] < line < lines[-1] for line, _ in self._skipped)
        if not more and (blank := int(lines[-1] - lines[0]) + 1 - len(lines) - among):
            notes.append(f"skipped {blank:,} blank lines among the data")
        return pool, codes, lines, notes

    def _fit(self, line: int, row: list[str]) -> bool:
        """Pad or trim a row to the table's width, or return False if it is to be skipped."""
        if self.skips(line, _tidied(row)):
            return False
        # Some programs leave off empty cells at the end, but spaces cannot say which are empty.
        if self._delimiter == " " or any(map(cells.tidy, row[self._width :])):
            cause = f"has {len(row)} cells, and the table {self._width} columns"
            raise InputError(f"{self._source}, line {line} {cause}")
        row[:] = (row + [""] * self._width)[: self._width]
        return True
