"""What one cell's text means."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

TEXT = np.dtypes.StringDType()
MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "<missing>", "-", "\u2013"}


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019\xa0\u202f]\d{{3}})+"
    decimal = rf"(?:{whole})(?:[{point}]\d*)?|[{point}]\d+"
    usual = rf"[+-]?(?:(?:{decimal})(?:e[+-]?\d+)?%?|inf(?:inity)?)"
    return re.compile(rf"{usual}|\((?:{decimal})\)|(?:{decimal})-", re.I)  # An accountant's minus.


_BY_COMMA = {False: _pattern(".", ","), True: _pattern(",", ".")}


_ELAPSED = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_LOGICALS = {"true": 1.0, "false": 0.0}


def tidy(cell: str) -> str:
    """Return a cell without the spaces around it, and with one spelling of minus and accents."""
    cell = cell.strip().rstrip("\x1a")
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell).replace("\u2212", "-")


def is_plain(texts: np.ndarray, mark: str = ".") -> np.ndarray:
    """Mark the texts that have a digit, and nothing that a plain number would not have."""
    others = np.strings.strip(texts, f"0123456789+-eE{mark}")
    return (others == "") & (np.strings.strip(texts, f"+-eE{mark}") != "")


def plain_values(texts: np.ndarray, *, comma: bool) -> np.ndarray:
    """Do as `value` quickly, for the texts that are plain. The rest are NaN."""
    values = np.full(len(texts), np.nan)
    places = np.flatnonzero(is_plain(texts, "," if comma else "."))
    for part in np.array_split(places, len(places) // 10_000 + 1):
        # A date such as 2024-01-02 fails here, and leaves its part to `value`.
        with contextlib.suppress(ValueError), np.errstate(over="ignore"):
            values[part] = (
                np.strings.replace(texts[part], ",", ".") if comma else texts[part]
            ).astype(float)
    return values


def is_elapsed(cell: str) -> bool:
    """Tell whether a cell is h:mm:ss or m:ss."""
    return bool(_ELAPSED.fullmatch(cell))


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


def value(cell: str, *, comma: bool, clock: bool = False) -> float | None:
    """Return a cell's number with this decimal mark, or None. A `clock` may be h:mm:ss."""
    if clock and (parts := _ELAPSED.fullmatch(cell)):
        return 3600 * int(parts[1] or 0) + 60 * int(parts[2]) + float(parts[3].replace(",", "."))
    if not _BY_COMMA[comma].fullmatch(cell):
        return _LOGICALS.get(cell.lower())
    mark = "," if comma else "."
    signed = f"-{cell[:-1]}" if cell.endswith((")", "-")) else cell
    digits = re.sub(rf"[^\w+{mark}-]", "", signed).replace(mark, ".")
    return float(digits) / (100 if cell.endswith("%") else 1)
