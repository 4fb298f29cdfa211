"""Writing a table that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return rows as CSV, with NaN empty, and a quote before any text that looks like a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, float | np.floating):
            return f"{value:.7g}" if np.isfinite(value) else ""
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    writer = csv.writer(text := io.StringIO())
    writer.writerows([rows[0], *(map(cell, row.values()) for row in rows)])
    return text.getvalue()
