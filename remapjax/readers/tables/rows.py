"""From a file to rows of text, each with its line number. Blank rows are left out."""

import csv
import io
import re
import warnings
from collections import Counter
from pathlib import Path

from remapjax._core.checks import InputError, require
from remapjax.readers.tables.cells import is_number, is_word

Rows = list[tuple[int, list[str]]]


def text_rows(source: Path, text: str) -> tuple[Rows, str]:
    """Return the rows of delimited text, and the delimiter."""
    require("\0" not in text, f"{source} is not UTF-8 text: save it as CSV UTF-8, or as .xlsx")
    text = re.sub(r"\Asep=.$|^[ \t\x1a]+$", "", text, flags=re.M)
    sample = [line for line in text.split("\n", 300)[:300] if line]
    try:
        delimiter = next((mark for mark in "\t;|, " if _cuts(sample, mark)), "\t")
        return _split(text, delimiter), delimiter
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table: {error}") from None


def _cuts(lines: list[str], delimiter: str) -> bool:
    """Tell whether a delimiter cuts most lines into several cells, and lays numbers bare."""
    rows = [row for _, row in _split("\n".join(lines), delimiter)]
    several = [row for row in rows if len(row) > 1]
    if 2 * len(several) < len(rows) or not any(is_number(c) for row in several for c in row):
        return False
    # One column of numbers such as 0,5 or 1 200, under its one name.
    named = len(rows[0]) == 1 and is_word(rows[0][0])
    widest = Counter(map(len, several)).most_common(1)[0][0]
    return not (named and widest == 2 and not any(is_word(line.strip('" ')) for line in lines[1:]))


def _split(text: str, delimiter: str) -> Rows:
    if delimiter == " ":
        text = re.sub(r"^(?:[#%] )? *| +$", "", text, flags=re.M)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [_tidy(cell) for cell in row]) for row in reader]
    # pandas writes a missing value in a lone column as "", which is a row; a blank line is not.
    return [(line, row) for line, row in rows if any(row) or len(row) == 1]


def sheet_rows(source: Path) -> Rows:
    """Return the rows of an Excel file's one sheet."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"), source.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = {sheet.title: list(sheet.values) for sheet in book.worksheets}
    except Exception as error:  # openpyxl raises many kinds for a damaged file.
        raise InputError(f"{source} cannot be read as an Excel file ({error})") from None
    used = {}
    for name, values in sheets.items():
        rows = [["" if cell is None else _tidy(str(cell)) for cell in row] for row in values]
        if filled := [(line, row) for line, row in enumerate(rows, start=1) if any(row)]:
            used[name] = filled
    require(len(used) <= 1, f"{source} has several sheets ({', '.join(used)}): save one alone")
    return next(iter(used.values()), [])


def _tidy(cell: str) -> str:
    return cell.strip().replace("\u2212", "-")
