"""Finding the header and the data among titles, units, comments and totals."""

import re
from collections import Counter
from pathlib import Path

from remapjax._core.checks import require
from remapjax.readers.tables.cells import is_missing, is_number, is_word, mostly_numbers

_MOST_ABOVE, _MOST_BELOW = 40, 10
_UNIT = re.compile(r"-?|[(\[].*[)\]]|[cmkµ]?[ms]|deg(rees)?|rad(ians)?|°c?|%|lux|hz|a\.u\.", re.I)
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?", re.I)
_STATISTIC = re.compile(r"(sum|mean|average|avg|median|sd|std|stdev|sem|count|n|min|max):?", re.I)
_SPOILT_VALUE = re.compile(r"\d[.,\uff0e]\d|^#[A-Z/0]+[!?]$")


def find_data(source: Path, rows: list[list[str]]) -> tuple[int | None, list[int]]:
    """Return the header's row, if there is one, and the rows of data."""
    sample = rows[min(len(rows) // 3, _MOST_ABOVE) :][:200]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    one_short = len(rows[0]) == width - 1 and all(map(is_word, rows[0]))
    if one_short and [row[0] for row in rows[1:3]] == ["1", "2"]:
        rows[0].insert(0, "")  # R leaves its row numbers without a heading.
    columns = [[row[i] for row in sample if len(row) > i] for i in range(width)]
    numeric = [i for i, cells in enumerate(columns) if mostly_numbers(cells)]
    require(numeric, f"{source} has no column of numbers")
    filled = sum(map(any, columns))

    def values(row: list[str]) -> list[str]:
        return [row[i] for i in numeric if i < len(row)]

    def is_wide(row: list[str]) -> bool:
        return 2 * sum(map(bool, row)) >= filled and (len(row) > 1 or width == 1)

    def is_header(row: list[str]) -> bool:
        words = [cell for cell in values(row) if is_word(cell) and not _SPOILT_VALUE.search(cell)]
        return is_wide(row) and 2 * len(words) >= len(numeric) and not _is_labelled(row, _TOTAL)

    top = range(min(len(rows), _MOST_ABOVE))
    numbers = [i for i in top if is_wide(rows[i]) and any(map(is_number, values(rows[i])))]
    first = next((i for i in numbers if not is_header(rows[i])), len(top))
    # A title such as "Rat, 12" can look like data, but no row of data is all words.
    above = [i for i in top if is_header(rows[i]) and i < first] or [
        i
        for i in top
        if len(numeric) > 1 and is_header(rows[i]) and all(map(is_word, values(rows[i])))
    ][:1]
    # Below a header, a row with a number in it is data with a stray word.
    above = [i for i in above if i == above[0] or not any(map(is_number, values(rows[i])))]
    if named := [i for i in above if i == above[0] or not _is_units(rows[i])]:
        header, start = named[-1], above[-1] + 1
        start += start < len(rows) and any(rows[start]) and all(map(_UNIT.fullmatch, rows[start]))
    else:
        start = next((i for i in top if is_wide(rows[i]) or not any(map(is_word, rows[i]))), 0)
        header = start if _is_pandas_header(source, rows[start], sample) else -1
        start += header >= 0

    def is_remark(row: list[str]) -> bool:
        comment = row[0][:1] in ("#", "%") and is_word(row[0]) and not _SPOILT_VALUE.search(row[0])
        return comment or _is_labelled(row, _TOTAL) or (bool(named) and row == rows[header])

    def is_footnote(row: list[str]) -> bool:
        alone = width > 1 and is_word(row[0]) and not any(row[1:])
        return alone and (len(row) == 1 or 0 in numeric) and not _SPOILT_VALUE.search(row[0])

    data = [i for i in range(start, len(rows)) if not is_remark(rows[i])]
    # "SD" may be a strain and "max" a condition, so statistics count only once, at the end.
    labels = Counter(next(filter(None, rows[i]), "") for i in data)
    for place in range(max(1, len(data) - _MOST_BELOW), len(data)):
        below = [rows[i] for i in data[place:]]
        firsts = [next(filter(None, row), "") for row in below]
        if _is_labelled(below[0], _STATISTIC) and all(
            labels[x] == 1 and is_word(x) for x in firsts
        ):
            del data[place:]
            break
    while data and is_footnote(rows[data[-1]]):
        data.pop()
    require(data, f"{source} has a header and no rows")
    return header if header >= 0 else None, data


def is_row_of_ids(row: list[str], below: list[list[str]]) -> bool:
    """Tell whether distinct whole numbers are headings: beside a word, or above only fractions."""
    numbers = {column: cell for column, cell in enumerate(row) if is_number(cell)}
    if len({cell for cell in numbers.values() if cell.isdecimal()}) < max(2, len(numbers)):
        return False
    if is_word(row[0]):
        return mostly_numbers(other[0] for other in below)
    fractions = {c for other in below for c, cell in enumerate(other) if re.search(r"[.,]\d", cell)}
    return fractions >= numbers.keys()


def _is_labelled(row: list[str], label: re.Pattern[str]) -> bool:
    """Tell whether a row is this label and then numbers, as a header is not."""
    first, *rest = [cell for cell in row if not is_missing(cell)] or [""]
    return bool(label.fullmatch(first)) and any(map(is_number, rest))


def _is_units(row: list[str]) -> bool:
    return any(cell and (_UNIT.fullmatch(cell) or "/" in cell) for cell in row)


def _is_pandas_header(source: Path, row: list[str], sample: list[list[str]]) -> bool:
    """Tell whether a first row is the 0, 1, 2 that pandas gives to unnamed columns."""
    names = row[1:] if row[0] == "" else row
    if not names or names != [str(number) for number in range(len(names))]:
        return False
    require(
        row[0] == "" or not all(re.fullmatch(r"-?\d*", cell) for other in sample for cell in other),
        f"{source} starts with {','.join(row)}, which may be data or pandas' column names: "
        "give it a header row of words",
    )
    return True
