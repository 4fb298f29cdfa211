"""Finding the maps that some trials use."""

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from matplotlib.figure import Figure
from scipy import special
from scipy.sparse import csgraph

from remapjax._core import checks
from remapjax._core.checks import require
from remapjax._core.words import Rows, Summary, as_lines
from remapjax._core.writing import as_json
from remapjax.analysis.maps import changes, figures, grouping, splitting, text
from remapjax.analysis.maps.similarity import Similarity
from remapjax.analysis.maps.tally import Tally
from remapjax.contexts.proposals import in_order
from remapjax.fields.measures import mean
from remapjax.recordings.maps import MIN_SPEED
from remapjax.recordings.recording import Recording
from remapjax.recordings.trials import MAX_TRIALS, Trial, as_trial
from remapjax.space.tracks import Layout

_RESAMPLES, _MOST_MAPS_COMPARED = 100, 30
_FAINT_GROUP, _FAINT_TRIAL = 1 / 3, 0.5  # As shares of the median trial's reliability.
_RELATED = 0.5  # A lone trial that keeps this much with any other is no new map.
_TURNOVER_OVERNIGHT = 0.1  # The share of the cells that came or went.
_MOSTLY_RATES = 3  # Cells that only changed their rate, for each that moved.


class FoundMaps(NamedTuple):
    """The maps of some trials. Printing it gives the words of `remapjax maps`.

    Attributes:
        labels: Each trial's map, from 0 in order of appearance, or -1 if it cannot be placed.
        num_maps: How many maps there are.
        confidence: The share of resamples of the cells in which each trial fits its map best.
        similarity: The correlations between trials. The diagonal is each one's own reliability.
        summary: What `remapjax maps --json` prints.
        tally: The activity behind them.
    """

    labels: Int[np.ndarray, " trials"]
    num_maps: int
    confidence: Float[np.ndarray, " trials"]
    similarity: Float[np.ndarray, "trials trials"]
    summary: Summary
    tally: Tally

    def __str__(self) -> str:
        return "\n".join(as_lines(text.answer(self.summary)))

    def words(self) -> tuple[list[str | Rows], list[str | Rows]]:
        """Return the answer, and the further tables of its page."""
        return list(text.answer(self.summary)), list(text.details(self.summary))

    def tables(self) -> dict[str, list[Summary]]:
        """Return a row for each trial, and one for each pair of maps."""
        pairs = [x | {"maps": "{} and {}".format(*x["maps"])} for x in self.summary["pairs"]]
        return {"trials": text.trial_rows(self.summary)} | ({"pairs": pairs} if pairs else {})

    def figures(self) -> dict[str, Figure]:
        """Draw the trials' similarity above their maps, and example cells in each map."""
        return figures.draw(self.summary, self.similarity, self.tally)


def find_maps(
    trials: Sequence[Recording | Trial],
    *,
    labels: Sequence[Any] | None = None,
    method: grouping.Method = "linkage",
    bin_size: float | None = None,
    layout: Layout = "auto",
    min_speed: float = MIN_SPEED,
    report: Callable[[str], None] = lambda _: None,
) -> FoundMaps:
    """Find how many maps the cells use, and in which trials.

    Args:
        trials: In order, with positions in one frame. Cells are matched by name, and one that a
            trial lacks is missing there, not silent.
        labels: Your own name for each trial's map, to score against the answer.
        method: "linkage" joins trials while they are related, and then looks within each group
            for partial and rate remapping. "crp" uses the prior of Sanders et al., and is less
            accurate on real recordings.
        bin_size: In metres. By default 0.1, or 0.05 on a track, or more in a large place.
        layout: As for `space.fit_states`.
        min_speed: Samples slower than this, in m/s, are left out.
        report: Called with a line of progress.

    Examples:
        >>> from remapjax import analysis, recordings
        >>> trials = recordings.simulate_trials(maps=[0, 0, 1, 1, 0])
        >>> analysis.find_maps(trials).labels.tolist()
        [0, 0, 1, 1, 0]
    """
    require(
        not isinstance(trials, Recording | Trial),
        "trials must be a list: cut a recording with recordings.cut_into_laps or cut_into_windows",
    )
    given = [*map(as_trial, trials)]
    checks.count("the number of trials", len(given), least=2, most=MAX_TRIALS)
    require(method in ("linkage", "crp"), f'method must be "linkage" or "crp", got {method!r}')
    checks.non_negative("min_speed", min_speed)
    if labels is not None:
        require(len(labels) == len(given), f"labels must name each of the {len(given)} trials")
        given = [replace(x, label=str(label)) for x, label in zip(given, labels, strict=True)]

    tally = Tally.of(given, bin_size, layout, min_speed, report)
    report("comparing trials")
    similarity = Similarity.of(tally)
    correlations, reasons = similarity.correlations(), _unusable(similarity, tally)
    usable = np.flatnonzero(reasons == "")
    groups = _groups(correlations, similarity, usable, method)
    reasons[np.setdiff1d(usable, np.concatenate([[], *groups]))] = "in no clear map"
    days, found = _days(given, tally), np.full(len(given), -1)
    parts = [splitting.Part(group) for group in groups]
    if method == "linkage":
        parts = [x for group in groups for x in splitting.split(tally, correlations, days, group)]
    for number, part in enumerate(sorted(parts, key=lambda part: part.trials[0])):
        found[part.trials] = number

    report("resampling the cells")
    placed, fits, counts = np.flatnonzero(found >= 0), [], []
    for rng in np.random.default_rng(0).spawn(_RESAMPLES if len(placed) else 0):
        drawn = similarity.resampled(rng)
        fits.append(grouping.holds(drawn[np.ix_(placed, placed)], found[placed]))
        counts.append(len(_groups(drawn, similarity, usable, method)) + len(parts) - len(groups))
    confidence = np.full(len(given), np.nan)
    confidence[placed] = np.mean(fits, axis=0) if fits else []

    summary = {
        "num_maps": len(parts),
        "labels": found,
        "confidence": confidence,
        "num_maps_resampled": np.quantile(counts, [0.05, 0.95], method="nearest")
        if counts
        else None,
        "switches": _switches(found, given),
        "pairs": _pairs(tally, correlations, found),
        "uneven": [
            {"map": found[some[0]], "trials": some + 1, "similarity_kept": kept, "reason": reason}
            for some, kept, reason in filter(None, (part.uneven for part in parts))
        ],
        "recordings_share_no_map": _share_no_map(found, given),
        "your_labels": _scored(found, given),
        "trials": _trials(given, tally, correlations, reasons),
        "cells": len(tally.cell_names),
        "is_track": tally.states.is_track,
        "bin_size_m": tally.states.arena.bin_size,
        "method": method,
        "simulated": any(trial.recording.simulated for trial in given),
    }
    return FoundMaps(
        found, len(parts), confidence, correlations, json.loads(as_json(summary)), tally
    )


def adjusted_rand_index(
    first: Sequence[Any] | np.ndarray, second: Sequence[Any] | np.ndarray
) -> float:
    """Return how far two partitions agree: 1 if they are the same, and about 0 by chance."""
    rows, columns = in_order(first), in_order(second)
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(table, (rows, columns), 1)
    both, *each = (special.comb(x, 2).sum() for x in (table, table.sum(axis=0), table.sum(axis=1)))
    chance = np.prod(each) / max(special.comb(len(rows), 2), 1)
    return 1.0 if np.mean(each) == chance else float((both - chance) / (np.mean(each) - chance))


def _unusable(similarity: Similarity, tally: Tally) -> np.ndarray:
    """Return why each trial cannot be placed, or ""."""
    reasons = np.full(len(tally.present), "", object)
    reasons[~similarity.repeats & ~similarity.resembles.any(axis=1)] = "no map above chance"
    parts = csgraph.connected_components(similarity.comparable, directed=False)[1]
    apart, ran = parts != np.bincount(parts).argmax(), tally.seconds.any(axis=(1, 2))
    require(
        2 * (apart & ran).sum() < max(ran.sum(), 1),
        "most trials share too few cells or places to be compared: cells must have the same names "
        "in each, or a registration, and positions the same scale and origin",
    )
    reasons[apart] = "shares too few cells or places"
    reasons[~ran] = "no running"
    return reasons


def _groups(
    correlations: np.ndarray, similarity: Similarity, usable: np.ndarray, method: grouping.Method
) -> list[np.ndarray]:
    """Return the groups of related trials that are clear enough to count as maps."""
    own = correlations[np.ix_(usable, usable)]
    labels, quality, groups = grouping.group(own, method), grouping.quality(own), []
    for label in np.unique(labels):
        members = usable[labels == label]
        clarity = quality[labels == label].mean() / np.median(quality)
        if len(members) > 1:
            is_map = (
                clarity >= _FAINT_GROUP and similarity.resembles[np.ix_(members, members)].any()
            )
        else:
            is_related = (grouping.kept(own)[labels == label, labels != label] >= _RELATED).any()
            is_map = clarity >= _FAINT_TRIAL and similarity.repeats[members[0]] and not is_related
        if is_map:
            groups.append(members)
    return groups


def _days(trials: list[Trial], tally: Tally) -> np.ndarray:
    """Number the days: as given, or else by runs of trials with much the same cells."""
    if any(trial.day is not None for trial in trials):
        return in_order([str(trial.day) for trial in trials])
    turnover = np.diff(tally.present, axis=0).sum(axis=1) / tally.present[1:].sum(axis=1)
    runs = np.append(0, np.cumsum(turnover >= _TURNOVER_OVERNIGHT))
    # Cells that come and go with every trial say nothing of days.
    return runs if 2 * runs[-1] < len(runs) else 0 * runs


def _share_no_map(labels: np.ndarray, trials: list[Trial]) -> bool:
    """Tell whether each of several recordings has its own maps, as ill-matched cells give."""
    seen = {(x.recording.origin, n) for x, n in zip(trials, labels, strict=True) if n >= 0}
    return len({origin for origin, _ in seen}) > 1 and len(seen) == len({n for _, n in seen})


def _switches(labels: np.ndarray, trials: list[Trial]) -> list[Summary]:
    return [
        {"trial": b + 1, "start_s": trials[b].start, "from": labels[a], "to": labels[b]}
        for a, b in itertools.pairwise(np.flatnonzero(labels >= 0))
        if labels[a] != labels[b]
    ]


def _pairs(tally: Tally, correlations: np.ndarray, labels: np.ndarray) -> list[Summary]:
    """Say how each pair of maps differs."""
    members = [
        np.flatnonzero(labels == x) for x in range(min(labels.max() + 1, _MOST_MAPS_COMPARED))
    ]
    folds, rows = [changes.folds(tally, own) for own in members], []

    def alike(first: np.ndarray, second: np.ndarray) -> float:
        others = (first[:, None] != second) | (len(first) == 1)
        return float(mean(correlations[np.ix_(first, second)][others]))

    for (a, first), (b, second) in itertools.combinations(enumerate(members), 2):
        judged, moved, rate, switched = map(np.count_nonzero, changes.changes(folds[a], folds[b]))
        kept = alike(first, second) / np.sqrt(abs(alike(first, first) * alike(second, second)))
        kind = "rate" if rate > max(switched, _MOSTLY_RATES * moved) else "partial"
        rows.append(
            {
                "maps": [a, b],
                "remapping": "global" if kept < grouping.UNRELATED else kind if kept >= 0 else None,
                "similarity_kept": kept,
                "cells_judged": judged,
                "share_moved": moved / judged if judged else None,
                "share_changed_rate": rate / judged if judged else None,
                "share_switched": switched / judged if judged else None,
            }
        )
    return rows


def _scored(labels: np.ndarray, trials: list[Trial]) -> Summary | None:
    """Set the user's labels against the answer, over the trials that have both."""
    both = [
        (x.label, found) for x, found in zip(trials, labels, strict=True) if x.label is not None
    ]
    if not (placed := [pair for pair in both if pair[1] >= 0]):
        return None
    counts = {own: [0] * (labels.max() + 2) for own, _ in both}
    for own, found in both:
        counts[own][found] += 1  # Unassigned trials are counted last.
    return {
        "adjusted_rand_index": adjusted_rand_index(*zip(*placed, strict=True)),
        "counts": counts,
    }


def _trials(
    trials: list[Trial], tally: Tally, correlations: np.ndarray, reasons: np.ndarray
) -> list[Summary]:
    return [
        {
            "name": trial.name or str(number + 1),
            "label": trial.label,
            "day": trial.day,
            "start_s": trial.start,
            "end_s": trial.end,
            "running_s": tally.seconds[number].sum(),
            "cells": tally.present[number].sum(),
            "reliability": correlations[number, number],
            "unassigned_because": reasons[number] or None,
        }
        for number, trial in enumerate(trials)
    ]
