"""From a file to rows of text, each with its line number."""

import csv
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from remapjax._core.checks import InputError, require
from remapjax.readers.contents import damage_named
from remapjax.readers.tables.cells import is_elapsed, is_number, is_word
from remapjax.readers.tables.layout import HEAD_ROWS, sample_of
from remapjax.readers.text import lines_of

Rows = Iterator[tuple[int, list[str]]]
_WIDEST_SAMPLE = 5000


def text_rows(source: Path) -> tuple[Rows, str]:
    """Return the rows of delimited text, and the delimiter."""
    lines = lines_of(source)
    head = [re.sub("^sep=.$", "", line) for line in itertools.islice(lines, HEAD_ROWS)]
    filled = [line[:_WIDEST_SAMPLE].rstrip("\n") for line in head if line.strip()]
    delimiter = next((mark for mark in "\t;|, " if _cuts(source, filled, mark)), "\t")
    return _split(source, itertools.chain(head, lines), delimiter), delimiter


def _cuts(source: Path, lines: list[str], delimiter: str) -> bool:
    """Tell whether a delimiter cuts most lines into several cells, and lays numbers bare."""
    rows = [row for line in sample_of(lines) for _, row in _split(source, [line], delimiter)]
    several = [row for row in rows if len(row) > 1]
    if not several or 2 * len(several) < len(rows):
        return False
    if not any(
        is_number(cell.strip()) or is_elapsed(cell.strip()) for row in several for cell in row
    ):
        return delimiter != " " and not any(re.search(r"\d", line) for line in sample_of(lines))
    # One column of numbers such as 0,5 or 1 200, under its one name.
    named = delimiter not in lines[0] and is_word(lines[0].strip('" '))
    widest = Counter(map(len, several)).most_common(1)[0][0]
    return not (named and widest == 2 and not any(is_word(line.strip('" ')) for line in lines[1:]))


def _split(source: Path, lines: Iterable[str], delimiter: str) -> Rows:
    if delimiter == " ":
        lines = (line.removeprefix("# ").removeprefix("% ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table: {error}") from None


def sheet_rows(source: Path) -> Rows:
    """Yield the rows of an Excel file's one sheet."""
    import openpyxl

    def is_used(sheet: Any) -> bool:
        return any(cell is not None for row in sheet.values for cell in row)

    with damage_named(source, "an Excel file"), source.open("rb") as stream:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            used = list(filter(is_used, book.worksheets))
        names = ", ".join(sheet.title for sheet in used)
        require(len(used) <= 1, f"{source} has several sheets ({names}): save one alone")
        for line, row in enumerate(used[0].values if used else (), start=1):
            texts = ["" if cell is None else str(cell) for cell in row]
            yield line, texts if any(texts) else []
