"""What is written beside a store: its figures, its tables, and its summary in JSON and in words."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from remapjax import experiments, plots
from remapjax._core.checks import InputError, require
from remapjax._core.words import Rows, Summary, as_lines, brief, columns, interval, pairs
from remapjax._core.writing import as_csv, as_json
from remapjax.report import page
from remapjax.sweeps import Experiment, summarise
from remapjax.sweeps.store import Store
from remapjax.sweeps.summary import finished_seeds

_MOST_ROWS = 40


def write_results(
    dataset: xr.Dataset,
    folder: str | Path,
    experiment: Experiment | None = None,
    *,
    keep_summary: bool = False,
) -> Summary:
    """Write each figure as PNG and PDF, each table as CSV, `summary.json` and `summary.txt`.

    Args:
        dataset: From `sweep` or `load`.
        folder: Where to write.
        experiment: The one that made it. A built-in experiment is found without being given.
        keep_summary: If the folder has a summary of as many runs, write over nothing in it.

    Returns:
        The summary, with the paths of the `figures` and of any `tables`.
    """
    return publish(dataset, Path(folder), experiment, keep_summary)[0]


def publish(
    dataset: xr.Dataset, folder: Path, experiment: Experiment | None, keep_summary: bool
) -> tuple[Summary, list[str]]:
    """Do as `write_results`, and return the summary in words too."""
    experiment = experiment or experiments.built_in(dataset)
    require(isinstance(experiment, Experiment | None), "give the experiment, and not its summary")
    store, overview, done = Store(folder), summarise(dataset), finished_seeds(dataset)
    own = experiment.summary(done) if experiment and experiment.summary else {}
    tables = experiment.tables(done) if experiment and experiment.tables else {}
    require(isinstance(own, dict), f"summary must return a dict, got {own!r:.60}")
    try:
        contents = as_json(overview | own)
    except (TypeError, AttributeError):
        raise InputError(
            "summary must return only numbers, text, arrays, lists and dicts"
        ) from None
    figures = plots.figures(dataset, experiment)
    for name in *figures, *tables:
        require(re.fullmatch(r"\w[^/\\]*", str(name)), f"{name!r} cannot name a figure or table")

    for name, rows in tables.items():
        fits = isinstance(rows, list | tuple) and all(isinstance(row, dict) for row in rows)
        require(fits, f"the table {name} must be a list of dicts, one for each row")
    blocks, details = _in_words(overview, own, experiment), experiment and experiment.details
    lines, more = [*as_lines(blocks), ""], _blocks("details", details(own)) if details else []

    keep = keep_summary and _is_summarised(store, overview)
    for name, figure in figures.items():
        save_figure(store, name, figure, keep=keep)
    for name, rows in tables.items():
        store.write(f"{name}.csv", as_csv(rows).encode("utf-8-sig"), exclusive=keep)
    files = {"figures": [str(folder / f"{name}.png") for name in figures]}
    if tables:
        files["tables"] = [str(folder / f"{name}.csv") for name in tables]
    if experiment and details:
        pictures = {name: store.folder / f"{name}.png" for name in figures}
        title = (experiment.config.__doc__ or experiment.name).splitlines()[0]
        versions = ", ".join(map(" ".join, json.loads(dataset.attrs["versions"]).items()))
        parts = pictures, page.parameters_of(experiment, dataset), f"Made with {versions}."
        store.write("report.html", page.of_results(title, blocks, more, *parts).encode())
        store.note_derived(["report.html"])
        files["report"] = [str(folder / "report.html")]
    lines += pairs({"Results": folder} | {x.title(): paths or None for x, paths in files.items()})
    written = [f"{name}.{kind}" for name in figures for kind in ("png", "pdf")]
    store.note_derived(
        [*written, *(f"{name}.csv" for name in tables), "summary.json", "summary.txt"]
    )
    store.write("summary.json", contents.encode(), exclusive=keep)
    store.write("summary.txt", "\n".join([*lines, ""]).encode(), exclusive=keep)
    return overview | own | files, lines


def write_page(
    folder: Path,
    question: str,
    answer: Sequence[str | Rows],
    details: Sequence[str | Rows],
    figures: Mapping[str, Figure],
    tables: Mapping[str, list[Summary]],
) -> None:
    """Write an answer that has no store: its figures, its tables, its words and their page."""
    store = Store(folder)
    for name, figure in figures.items():
        save_figure(store, name, figure)
    for name, rows in tables.items():
        store.write(f"{name}.csv", as_csv(rows).encode("utf-8-sig"))
    store.write("summary.txt", "\n".join([*as_lines(answer), ""]).encode())
    pictures = {name: store.folder / f"{name}.png" for name in figures}
    footer = f"Made with remapjax {metadata.version('remapjax')}."
    store.write(
        "report.html", page.of_results(question, answer, details, pictures, (), footer).encode()
    )


def save_figure(store: Store, name: str, figure: Figure, *, keep: bool = False) -> None:
    """Write a figure as PNG and PDF; with `keep`, only where there is none."""
    for kind in "png", "pdf":
        figure.savefig(picture := io.BytesIO(), format=kind)
        store.write(f"{name}.{kind}", picture.getvalue(), exclusive=keep)
        figure.set_layout_engine("none")  # The layout is half of the time, and is done now.


def _is_summarised(store: Store, overview: Summary) -> bool:
    try:
        stored = json.loads((store.folder / "summary.json").read_bytes())
        return all(stored[count] == overview[count] for count in ("runs", "missing_runs"))
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _in_words(overview: Summary, own: Summary, experiment: Experiment | None) -> list[str | Rows]:
    data = " on simulated data" if (overview | own).get("simulated") else ""
    missing = f", {overview['missing_runs']:,} missing" if overview["missing_runs"] else ""
    runs = (
        f"{overview['experiment']}{data}: {overview['runs']:,} runs in {overview['precision']}, "
        f"{overview['diverged_runs']:,} diverged{missing}"
    )
    text = experiment.text if experiment else None
    # An experiment's own words on one setting say more than the means of its outputs.
    means = list(_means(overview)) if overview["grid_points"] > 1 or not text else []
    blocks = [*means, *_blocks("text", (text or pairs)(own))]
    if overview["diverged_runs"]:
        blocks.append("Diverged runs, and searches that failed, are left out of all means.")
    if experiment and experiment.details:  # Its words open with the answer.
        return [*(["These data are simulated."] if data else []), *blocks, "", runs]
    return [runs, *blocks]


def _blocks(name: str, given: object) -> list[str | Rows]:
    if not isinstance(given, Iterable):
        raise InputError(f"{name} must return a string or lines, got {given!r:.60}")
    parts = [given] if isinstance(given, str | Rows) else given
    return [part if isinstance(part, Rows) else str(part) for part in parts]


def _means(overview: Summary) -> Iterator[str]:
    points = overview["points"][:_MOST_ROWS]
    if not points[0]["outputs"]:
        return
    rows = [(*points[0]["at"], *points[0]["outputs"], "diverged")]
    for point in points:
        means = [
            interval(output["mean"], output["low"], output["high"])
            + (f" of {output['count']:,}" if 0 < output["count"] < overview["seeds"] else "")
            for output in point["outputs"].values()
        ]
        rows.append((*map(brief, point["at"].values()), *means, f"{point['diverged_runs']:,}"))
    yield f"Means over {overview['seeds']:,} seeds, with 95% intervals:"
    yield from columns(rows)
    if more := overview["grid_points"] - len(points):
        yield f"... and {more:,} more settings: see summary.json, or remapjax.load"
