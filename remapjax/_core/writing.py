"""Writing CSV that a spreadsheet opens safely, and JSON that any parser reads."""

import csv
import io
import json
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

    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(text := io.StringIO())
    writer.writerows(map(cell, line) for line in [names, *(map(row.get, names) for row in rows)])
    return text.getvalue()


def as_json(summary: Mapping[str, Any]) -> str:
    """Return strict JSON, with null for a number that is not finite."""
    loose = json.dumps(
        summary,
        default=lambda array: array.values.tolist() if hasattr(array, "dims") else array.tolist(),
    )
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=1)
