"""Tables of millions of rows: the layout comes from their two ends, and pandas parses the rest."""

import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from remapjax._core.checks import InputError, require
from remapjax.readers.tables import cells
from remapjax.readers.tables.rows import text_rows
from remapjax.readers.tables.table import MAX_BYTES, SHEETS, Table, from_rows, read_table

MAX_LONG_BYTES = 4_000_000_000
_SHORT_BYTES = 100_000
_HEAD_LINES, _TAIL_LINES, _TAIL_BYTES, _CELLS_AT_ONCE = 150, 15, 500_000, 4_000_000


def read_long_table(source: Path, *, ids: bool = False) -> Table:
    """Return what `read_table` does, quickly if the rows between the ends are plain."""
    require(source.is_file(), f"{source}: no such file")
    size = source.stat().st_size
    require(size <= MAX_LONG_BYTES, f"{source} is over the limit of {MAX_LONG_BYTES:,} bytes")
    if size > _SHORT_BYTES and source.suffix.lower() not in SHEETS:
        try:
            return _in_bulk(source, ids)
        except (ValueError, Warning) as error:
            require(
                size <= MAX_BYTES,
                f"{source} is over {MAX_BYTES:,} bytes, so its rows must all be plain numbers "
                f"and labels: {str(error).strip()}",
            )
    return read_table(source, ids=ids)


def _in_bulk(source: Path, ids: bool) -> Table:
    import pandas as pd

    with source.open(encoding="utf-8-sig", errors="replace") as stream:
        head = list(itertools.islice(stream, _HEAD_LINES))
    with source.open("rb") as raw:
        raw.seek(max(0, source.stat().st_size - _TAIL_BYTES))
        tail = raw.read().decode(errors="replace").rstrip().splitlines()[1:][-_TAIL_LINES:]
    ends = from_rows(source, *text_rows(source, "".join(head) + "\n".join(tail)), ids)
    require(ends.lines[-1] == len(head) + len(tail), "its last rows are not data")
    require(ends.decimal_comma is not None, "its decimal mark is not clear")
    blank = [not any(column) for column in ends.columns]
    numeric = [none or ends.is_numeric(column) for column, none in enumerate(blank)]

    # In a column of labels, 1.10 is not 1.1.
    for column, texts in enumerate(ends.columns):
        spelled = {text for text in texts if re.fullmatch(r"\d+\.\d+", text)}
        named = re.search("cell|unit|clu|neuron", ends.names[column], re.I)
        numeric[column] &= not (named and spelled and not re.search(r"\d", ends.names[column]))

    pieces: list[list[Any]] = [[] for _ in numeric]
    with (
        warnings.catch_warnings(action="error"),  # pandas only warns of rows that are too long.
        pd.read_csv(
            source,
            sep=r"\s+" if ends.delimiter == " " else ends.delimiter,
            decimal="," if ends.decimal_comma else ".",
            names=range(len(numeric)),
            index_col=False,
            skiprows=ends.lines[0] - 1,
            dtype={i: float if number else str for i, number in enumerate(numeric)},
            na_values=[*cells.MISSING, "NaN", "NA", "N/A", "#N/A", "NULL", "None"],
            keep_default_na=False,
            skipinitialspace=True,
            encoding="utf-8-sig",
            encoding_errors="replace",
            chunksize=_CELLS_AT_ONCE // len(numeric),
        ) as chunks,
    ):
        for chunk in chunks:
            for parts, (_, values) in zip(pieces, chunk.dropna(how="all").items(), strict=True):
                is_number = values.dtype == float
                parts.append(_compact(values.to_numpy()) if is_number else pd.Categorical(values))

    columns: list[Any] = []
    for number in numeric:
        parts = pieces.pop(0)
        columns.append(np.concatenate(parts) if number else pd.api.types.union_categoricals(parts))
        if number and np.isnan(columns[-1]).all():
            columns[-1] = [""] * len(columns[-1])
        for label in () if number else columns[-1].categories:
            if label[:1] in "#%" or label != label.strip() or "total" in label.lower():
                raise InputError(f"a row holds {label!r}")
    notes = [note for note in ends.notes if "blank" not in note]
    lines = range(ends.lines[0], ends.lines[0] + len(columns[0]))
    return ends._replace(columns=columns, lines=lines, notes=notes)


def _compact(values: np.ndarray) -> np.ndarray:
    """Hold small counts in a byte each. A wide table of them is most of a recording's memory."""
    require(not np.isinf(values).any(), "a number is not finite")
    small = ((values >= 0) & (values <= 255) & (values % 1 == 0)).all()
    return values.astype(np.uint8 if small else float)
