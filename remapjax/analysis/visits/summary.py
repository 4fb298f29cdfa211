"""Finding the contexts in a table of visits, and what can be said of them."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from remapjax._core.checks import require
from remapjax._core.words import Summary
from remapjax._core.writing import as_json
from remapjax.analysis.visits import figure, text
from remapjax.contexts import Inference, infer
from remapjax.contexts.inputs import CONCENTRATION
from remapjax.contexts.models import Model
from remapjax.readers.visits import Visits


class FoundContexts(NamedTuple):
    """The contexts in a table of visits. Printing it gives the words of `remapjax contexts`.

    Attributes:
        visits: The table, as it was read.
        inference: What `contexts.infer` found.
        summary: What `remapjax contexts --json` prints.
    """

    visits: Visits
    inference: Inference
    summary: Summary

    def __str__(self) -> str:
        return "\n".join(text.in_words(self.summary))

    def figure(self) -> Figure:
        """Draw each cue by visit and context, above how the belief in those contexts grew."""
        return figure.draw(self.visits, self.inference)


def find_contexts(
    visits: Visits,
    *,
    proposals: Sequence[str] = (),
    model: Model = "table",
    concentration: float = CONCENTRATION,
    seed: int = 0,
    report: Callable[[str], None] = lambda _: None,
) -> FoundContexts:
    """Find the contexts in a table, when they split, and how surely.

    Args:
        visits: From `recordings.read_visits`.
        proposals: Columns of your own labels, to score against the answer.
        model: As for `contexts.infer`.
        concentration: The CRP's alpha.
        seed: Of the filter's draws.
        report: Called with a line of progress.
    """
    require(isinstance(visits, Visits), "visits must come from recordings.read_visits")
    proposals = [proposals] if isinstance(proposals, str) else proposals
    own = {name: visits.table.texts(visits.table.find(name)).tolist() for name in proposals}
    if model == "paper":
        visits = _without_text(visits)
    found = infer(
        visits.observations,
        angles=visits.angles,
        categories=tuple(visits.levels),
        model=model,
        concentration=concentration,
        proposals=own,
        seed=seed,
        report=report,
    )
    summary = _summary(visits, found) | {
        "model": model,
        "concentration": concentration,
        "seed": seed,
    }
    return FoundContexts(visits, found, json.loads(as_json(summary)))


def _without_text(visits: Visits) -> Visits:
    kept = [cue for cue in range(len(visits.cues)) if cue not in visits.levels]
    require(kept, "every cue is text, and the paper's model takes only numbers")
    unused = visits.unused | {visits.cues[cue]: "text" for cue in visits.levels}
    names, units = ([values[cue] for cue in kept] for values in (visits.cues, visits.units))
    return Visits(visits.observations[:, kept], names, units, unused, visits.table)


def _centre(visits: Visits, cue: int, members: np.ndarray) -> float | str | None:
    """Return a cue's mean in one context, or its commonest text."""
    seen, unit = visits.observations[members, cue], visits.units[cue]
    if not len(seen := seen[np.isfinite(seen)]):
        return None
    if cue in visits.levels:
        return visits.levels[cue][np.bincount(seen.astype(int)).argmax()]
    mean = np.angle(np.exp(1j * seen).sum()) if unit else seen.mean()
    return float(np.degrees(mean) % 360 if unit == "degrees" else mean)


def _settled(holds: np.ndarray) -> int | None:
    """Return the visit, from 1, from which something holds to the end."""
    return len(holds) - int(np.logical_and.accumulate(holds[::-1]).sum()) + 1 if holds[-1] else None


def _summary(visits: Visits, found: Inference) -> Summary:
    count, chances = int(found.labels.max()) + 1, found.num_contexts
    described = []
    for context in range(count):
        members = found.labels == context
        centre = {name: _centre(visits, cue, members) for cue, name in enumerate(visits.cues)}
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
                "kind": cue.kind,
                "angle": unit or None,
                "used": bool(cue.scale),
                "prior_mean": cue.centre,
                "prior_sd": cue.scale if cue.kind in ("number", "scale") else None,
                "outlier_lines": [int(visits.table.lines[visit]) for visit in cue.outliers],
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
