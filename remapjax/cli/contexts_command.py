"""`remapjax contexts`."""

import itertools
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from remapjax._core.checks import require
from remapjax._core.writing import as_json
from remapjax.cli import text
from remapjax.cli.options import Json, Whole

Names = Annotated[list[str] | None, Parameter(json_list=False)]


def contexts(
    table: Path,
    /,
    *,
    columns: Names = None,
    degrees: Names = None,
    radians: Names = None,
    proposal: Names = None,
    concentration: float = 0.001,
    seed: Whole = 0,
    out: Path | None = None,
    json: Json = False,
) -> None:
    """Find the contexts in a table with a row for each visit and a column for each cue.

    Args:
        table: A text table or an Excel file, in the order of the visits. An empty cell is a cue
            that was not observed.
        columns: The cues, as names or numbers from 1, with commas. By default, every column of
            numbers that is not a counter or a date.
        degrees: Cues that are angles in degrees. By default none.
        radians: Cues that are angles in radians. By default none.
        proposal: Columns of your own context labels, to score against the answer. By default none.
        concentration: How readily a new context is inferred: the paper's alpha.
        seed: Of the particle filter.
        out: The folder for the figure and labels. By default a new one here, named for the table.
        json: Print the summary as JSON, and nothing else.
    """
    from remapjax.cli.sweep_commands import use_this_machine

    use_this_machine()
    from remapjax import analysis, recordings
    from remapjax.report.results import save_figure
    from remapjax.sweeps.store import Store

    def names(items: list[str] | None) -> list[str]:
        return [name for item in items or [] for name in item.split(",")]

    visits = recordings.read_visits(
        table,
        columns=names(columns),
        degrees=names(degrees),
        radians=names(radians),
        labels=names(proposal),
    )
    found = analysis.find_contexts(
        visits,
        proposals=names(proposal),
        concentration=concentration,
        seed=seed,
        report=lambda line: print(f"{line} ...", file=sys.stderr),
    )
    written = as_json(found.summary).encode()
    folder = _free_folder(out, table, written)

    store = Store(folder)
    store.write("summary.json", written)
    rows = zip(itertools.count(1), visits.table.lines.tolist(), found.inference.labels)
    lines = ["visit,line,context", *(",".join(map(str, row)) for row in rows), ""]
    store.write("labels.csv", "\n".join(lines).encode())
    save_figure(store, "contexts", found.figure())
    where = f"\nThe figure, and each visit's context, are in {folder}"
    text.show(found.summary | {"out": str(folder)}, lambda _: [str(found), where], json)


def _free_folder(out: Path | None, table: Path, summary: bytes) -> Path:
    """Return a folder that is new, empty, or already holds this very result."""

    def free(folder: Path) -> bool:
        stored = folder / "summary.json"
        if stored.is_file():
            return stored.read_bytes() == summary
        return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))

    if out is None:
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        return next(filter(free, (Path(f"{table.stem}-contexts{end}") for end in endings)))
    require(free(out), f"{out} holds other files or results: choose a new or empty folder")
    return out
