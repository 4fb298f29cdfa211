"""From a file's bytes to its lines."""

import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from remapjax._core.checks import InputError, require

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK, _LONGEST_LINE = 2**16, 2**23


def lines_of(file: Path) -> Iterator[str]:
    """Yield the lines of UTF-8, UTF-16 or Windows-1252 text, with accents composed."""
    refusal = f"{file} is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8"
    require(encoding := _encoding(file), refusal)
    try:
        with file.open(encoding=encoding) as stream:
            for line in iter(partial(stream.readline, _LONGEST_LINE), ""):
                if "\0" in line:
                    raise InputError(refusal)
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"{file} has a line of over {_LONGEST_LINE:,} characters")
                yield (
                    line if line.isascii() else unicodedata.normalize("NFC", line.lstrip("\ufeff"))
                )
    except UnicodeError:
        raise InputError(refusal) from None


def _encoding(file: Path) -> str | None:
    """Ask about the first block that is not ASCII, so that a large file need not be in memory."""
    from charset_normalizer import from_bytes

    with file.open("rb") as stream:
        while (block := stream.read(_BLOCK)) and block.isascii():
            pass
        block += stream.readline(_BLOCK) if b"\0" not in block else b""
    # Rows of numbers look like noise to its usual threshold.
    match = from_bytes(
        block, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False
    ).best()
    return match.encoding if match else None
