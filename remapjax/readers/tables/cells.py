"""What one cell's text means."""

import re
from collections.abc import Iterable

MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "<missing>", "-", "\u2013"}


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+"
    decimal = rf"(?:{whole})(?:[{point}]\d*)?|[{point}]\d+"
    return re.compile(rf"[+-]?(?:(?:{decimal})(?:e[+-]?\d+)?%?|inf(?:inity)?)", re.I)


_BY_COMMA = {False: _pattern(".", ","), True: _pattern(",", ".")}


def is_missing(cell: str) -> bool:
    """Tell whether a cell says that it has no value."""
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return bool(_BY_COMMA[False].fullmatch(cell) or _BY_COMMA[True].fullmatch(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cell holds anything else."""
    return not (is_missing(cell) or is_number(cell))


def mostly_numbers(cells: Iterable[str]) -> bool:
    """Tell whether at least half of the values given are numbers."""
    given = [cell for cell in cells if not is_missing(cell)]
    return bool(given) and 2 * sum(map(is_number, given)) >= len(given)


def decimal_comma(cells: Iterable[str]) -> bool | None:
    """Tell the decimal mark from the first number that reads only one way; None if none does."""
    for cell in cells:
        point, comma = (bool(pattern.fullmatch(cell)) for pattern in _BY_COMMA.values())
        if point != comma:
            return comma
    return None


def value(cell: str, *, comma: bool) -> float | None:
    """Return a cell's number, or None if it is not one with this decimal mark."""
    if not _BY_COMMA[comma].fullmatch(cell):
        return None
    mark = "," if comma else "."
    digits = re.sub(rf"[^\w+{mark}-]", "", cell).replace(mark, ".")
    return float(digits) / (100 if cell.endswith("%") else 1)
