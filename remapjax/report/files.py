"""What is written beside a store: its figures, tables and summary."""

import io
from pathlib import Path
from typing import Any

import xarray as xr

from remapjax import plots, tables
from remapjax.sweeps import summarise
from remapjax.sweeps.store import Store


def write_results(
    dataset: xr.Dataset, folder: Path, add_summary: Any = None, *, keep_summary: bool = False
) -> dict[str, Any]:
    """Write each figure as PNG and PDF, each table as CSV, and `summary.json`.

    Args:
        dataset: From `sweep` or `load`.
        folder: Where to write.
        add_summary: The experiment's `summary`. Its entry `tables` holds lists of rows by name.
        keep_summary: Leave a `summary.json` that is already there.

    Returns:
        The summary, with the paths of the `figures` and of any `tables`.
    """
    store, written = Store(folder), dict[str, list[str]](figures=[])
    summary = summarise(dataset) | (add_summary(dataset) if add_summary else {})
    for name, figure in plots.figures(dataset).items():
        for kind in "png", "pdf":
            figure.savefig(picture := io.BytesIO(), format=kind)
            store.write(f"{name}.{kind}", picture.getvalue())
            figure.set_layout_engine("none")  # The layout is half of the time, and is done now.
        written["figures"].append(str(folder / f"{name}.png"))
    for name, rows in summary.pop("tables", {}).items():
        store.write(f"{name}.csv", tables.as_csv(rows).encode("utf-8-sig"))
        written.setdefault("tables", []).append(str(folder / f"{name}.csv"))
    store.write("summary.json", tables.as_json(summary).encode(), exclusive=keep_summary)
    return summary | written
