"""`remapjax contexts`."""

import io
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from remapjax.checks import require
from remapjax.cli import text
from remapjax.cli.options import Json, Whole
from remapjax.tables import as_json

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
    from remapjax import plots, recordings
    from remapjax.contexts import infer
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
    cells = visits.table.columns
    found = infer(
        visits.observations,
        angles=visits.angles,
        concentration=concentration,
        proposals={name: cells[visits.table.find(name)] for name in names(proposal)},
        seed=seed,
        report=lambda line: print(f"{line} ...", file=sys.stderr),
    )
    summary = _summary(visits, found) | {"concentration": concentration, "seed": seed}
    written = as_json(summary).encode()
    folder = _free_folder(out, table, written)

    store = Store(folder)
    store.write("summary.json", written)
    rows = zip(itertools.count(1), visits.table.lines, found.labels)
    lines = ["visit,line,context", *(",".join(map(str, row)) for row in rows), ""]
    store.write("labels.csv", "\n".join(lines).encode())
    figure = plots.figures(_dataset(visits, found))["contexts"]
    for kind in "png", "pdf":
        figure.savefig(picture := io.BytesIO(), format=kind)
        store.write(f"contexts.{kind}", picture.getvalue())
    text.show(summary | {"out": str(folder)}, _in_words, json)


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


def _settled(holds: np.ndarray) -> int | None:
    """Return the visit, from 1, from which something holds to the end."""
    return len(holds) - int(np.logical_and.accumulate(holds[::-1]).sum()) + 1 if holds[-1] else None


def _summary(visits: Any, found: Any) -> dict[str, Any]:
    count, chances = int(found.labels.max()) + 1, found.num_contexts
    described = []
    for context in range(count):
        members = found.labels == context
        centre = {}
        for name, unit, cue in zip(
            visits.cues, visits.units, visits.observations[members].T, strict=True
        ):
            seen = cue[np.isfinite(cue)]
            mean = np.angle(np.exp(1j * seen).sum()) if unit else seen.sum() / max(len(seen), 1)
            centre[name] = (
                float(np.degrees(mean) % 360 if unit == "degrees" else mean) if len(seen) else None
            )
        entry = {
            "visits": int(members.sum()),
            "first_visit": int(members.argmax()) + 1,
            "centre": centre,
        }
        if found.separations:
            nearest, odds = found.separations[context]
            apart = {"nearest": nearest, "log_odds": odds[-1], "from_visit": _settled(odds > 0)}
            entry["apart"] = apart
        described.append(entry)
    splits = None
    if chances is not None:
        at_least = np.cumsum(chances[:, ::-1], axis=1)[:, ::-1]
        splits = [
            {
                "contexts": k + 1,
                "from_visit": _settled(at_least[:, k] > 0.5),
                "probability": at_least[-1, k],
            }
            for k in range(1, count)
        ]
    return {
        "num_contexts": count,
        "labels": found.labels,
        "probability_of_count": None if chances is None else chances[-1, count - 1],
        "count_probabilities": None if chances is None else chances[-1],
        "probabilities_withheld": found.withheld or None,
        "log_odds_against_one_context": found.log_odds_against_one,
        "contexts": described,
        "splits": splits,
        "proposal_log_odds": found.proposals,
        "cues": [
            {
                "name": name,
                "angle": unit or None,
                "used": bool(cue.scale),
                "prior_mean": cue.centre,
                "prior_sd": None if unit else cue.scale,
                "outlier_lines": [visits.table.lines[visit] for visit in cue.outliers],
                "rounded_to": cue.rounded_to or None,
                "distinct_values": cue.levels,
            }
            for name, unit, cue in zip(visits.cues, visits.units, found.cues, strict=True)
        ],
        "empty_cells": int(np.isnan(visits.observations).sum()),
        "unused_columns": visits.unused,
        "notes": visits.table.notes,
        "particles_per_count": found.particles_per_count,
        "max_contexts": found.max_contexts,
    }


def _dataset(visits: Any, found: Any) -> Any:
    import xarray as xr

    in_degrees = np.array(visits.units) == "degrees"
    values = np.where(in_degrees, np.degrees(visits.observations), visits.observations)
    names = [
        f"{name} ({unit})" if unit else name
        for name, unit in zip(visits.cues, visits.units, strict=True)
    ]
    dataset = xr.Dataset(
        {"observations": (("visit", "cue"), values), "labels": ("visit", found.labels)},
        coords={"visit": np.arange(1, len(values) + 1), "cue": names},
        attrs={"figures": "visits", "table": visits.table.source.name},
    )
    if found.num_contexts is not None:
        dataset["num_contexts"] = ("visit", "count"), found.num_contexts
    if found.separations:
        dataset["log_odds"] = ("context", "visit"), [apart.log_odds for apart in found.separations]
    return dataset


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    def cue(entry: dict[str, Any]) -> str:
        if not entry["used"]:
            return "never varies, so it is not used"
        if entry["angle"]:
            return f"an angle in {entry['angle']}"
        words = f"prior set to its mean, {entry['prior_mean']:.4g}, and sd, {entry['prior_sd']:.4g}"
        if lines := entry["outlier_lines"]:
            words += f", without {len(lines):,} far values (the first on line {lines[0]})"
        if entry["rounded_to"]:
            return f"{words}; taken as rounded to {entry['rounded_to']:.4g}"
        if entry["distinct_values"] <= len(summary["labels"]) / 10:
            return f"{words}; each of its {entry['distinct_values']} values may make a context"
        return words

    notes = summary["notes"]
    notes = notes if len(notes) <= 10 else [*notes[:9], f"and {len(notes) - 9:,} more"]
    yield from text.columns(
        [
            ("Visits", f"{len(summary['labels']):,}, with {summary['empty_cells']:,} empty cells"),
            *(("Cue", f"{entry['name']}: {cue(entry)}") for entry in summary["cues"]),
            *(("Not a cue", f"{name}: {why}") for name, why in summary["unused_columns"].items()),
            *(("Note", note) for note in notes),
        ]
    )
    count = summary["num_contexts"]
    answer = (
        f"\n{count} context{'s' * (count > 1)} at a concentration of {summary['concentration']:g}."
    )
    if summary["probabilities_withheld"]:
        yield f"{answer} The filter's probabilities are withheld:"
        yield f"{summary['probabilities_withheld']}. The odds below are exact."
    else:
        yield f"{answer} The probability of that count is {summary['probability_of_count']:.3f}."
    for split in summary["splits"] or []:
        since = (
            f"more likely than not from visit {split['from_visit']}"
            if split["from_visit"]
            else "less likely than not"
        )
        yield f"  {split['contexts']} or more: {since}; {split['probability']:.3f} at the end"

    shown = [entry["name"] for entry in summary["cues"]][:6]
    rows = [
        ["context", "visits", "first", *shown, "against merging with its nearest" * (count > 1)]
    ]
    for number, entry in enumerate(summary["contexts"]):
        cells = [
            number,
            entry["visits"],
            entry["first_visit"],
            *(entry["centre"][n] for n in shown),
        ]
        apart = entry.get("apart")
        odds = apart and (
            f"{apart['nearest']}: log odds {apart['log_odds']:.1f}, "
            f"ahead from visit {apart['from_visit']}"
        )
        rows.append([*map(text.number, cells), odds or ""])
    yield ""
    yield from text.columns(rows)
    for name, odds in summary["proposal_log_odds"].items():
        yield f"Your labels in {name} have log odds {odds:.1f} against these."
    yield f"\nThe figure, and each visit's context, are in {summary['out']}"
