"""The remapping measures of a session and of a study, each beside its null."""

import numpy as np
import xarray as xr

from remapjax import fields, recordings
from remapjax._core.words import Summary
from remapjax.analysis.conditions import ComparisonConfig, draw_decoys
from remapjax.analysis.effects import ALPHA, against_null
from remapjax.fields.measures import mean
from remapjax.recordings import shuffles
from remapjax.recordings.activity import Maps
from remapjax.recordings.study import PHASES
from remapjax.sweeps import summary

SIMILARITIES = {
    "spatial_correlation": (fields.spatial_correlation, "cell"),
    "population_vector_correlation": (fields.population_vector_correlation, "bin"),
    "rate_overlap": (fields.rate_overlap, "cell"),
}
TUNING = "spatial_information", "grid_score"
_POOLED_GRID_SCORES = 400


def measure(
    config: ComparisonConfig, session: recordings.Session, matched: recordings.Matched, number: int
) -> xr.Dataset:
    """Measure one session's maps, made of all the samples in the shared bins."""
    draws = config.num_decoys
    rates = np.stack([phase.rates for phase in matched.whole])
    found = xr.Dataset()
    for name, (similarity, along) in SIMILARITIES.items():
        found[name] = along, similarity(*rates)
        null = fields.identity_null(similarity, rates[0], rates[1], shuffles=draws, seed=number)
        found[f"{name}_null"] = "decoy", null.shuffled

    by_phase = [
        _tuning(config, recording, matched, maps, number)
        for recording, maps in zip((session.pre, session.post), matched.whole, strict=True)
    ]
    found.update({key: (("phase", "cell"), [one[key] for one in by_phase]) for key in by_phase[0]})

    # A map of noise has fields too, so only cells with spatial information are followed.
    tuned = ~(found["spatial_information_p"].values > ALPHA).any(axis=0)
    counts, closer = shifts(config, session, matched, number)
    closer = np.where(tuned, closer, np.nan)
    return found.assign(
        num_fields=(("phase", "cell"), counts),
        shift_toward_goals=("cell", closer[0], {"units": "m"}),
        shift_toward_goals_null=("decoy", mean(closer[1:]), {"units": "m"}),
    )


def over_sessions(dataset: xr.Dataset, name: str) -> fields.Null:
    """Return the mean of the sessions' means of a measure, beside the same under its null."""
    null = mean(dataset[f"{name}_null"].values, axis=0)
    return fields.Null(mean(mean(dataset[name].values)), null)


def above_chance(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """Mark the cells whose tuning beats their shuffles, by session and phase."""
    return dataset[f"{name}_p"] <= ALPHA


def of_study(dataset: xr.Dataset) -> Summary:
    """Return every measure over a study's sessions."""
    names = *SIMILARITIES, "shift_toward_goals"
    measures = {name: against_null(over_sessions(dataset, name)) for name in names}
    for name in TUNING:
        above = above_chance(dataset, name).sum(["session", "cell"]).values
        tested = dataset[f"{name}_p"].notnull().sum(["session", "cell"]).values
        means = mean(mean(dataset[name].values), axis=0)
        measures[name] = {
            phase: {
                "mean": summary.number(x),
                "cells_above_chance": int(count),
                "cells_tested": int(total),
            }
            for phase, x, count, total in zip(PHASES, means, above, tested, strict=True)
        }
    return measures


def shifts(
    config: ComparisonConfig, session: recordings.Session, matched: recordings.Matched, number: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's number of fields, and their shift toward the goals and then each decoy.

    A field's centre leans toward well-sampled places, so this uses the matched maps.
    """
    before, after = (fields.find_fields(maps, matched.arena) for maps in matched.rates)
    goals = np.concatenate(
        [[session.goals], draw_decoys(config, matched.arena, session.goals, number)]
    )
    parts = np.array_split(goals, -(-len(goals) * before.centres.size // 2**20))
    closer = [fields.shift_toward_goals(before, after, part) for part in parts if len(part)]
    return np.stack([before.number, after.number]), np.concatenate(closer)


def _tuning(
    config: ComparisonConfig,
    recording: recordings.Recording,
    matched: recordings.Matched,
    maps: recordings.RateMaps,
    seed: int,
) -> dict[str, np.ndarray]:
    """Return one phase's spatial information and grid scores, with p from shifts in time."""
    information = fields.spatial_information(maps.rates, maps.occupancy)
    scores = fields.grid_score(maps.rates, matched.arena)
    shuffled, pooled = np.full((1, len(scores)), np.nan), np.full(1, np.nan)
    if not isinstance(recording.activity, Maps):
        options = config.num_decoys, seed, config.smoothing, config.min_speed
        # Grid scores are slow, so the cells share one null, as is usual.
        each, parts = -(-_POOLED_GRID_SCORES // len(scores)), []
        for block in shuffles.in_blocks(recording, matched.arena, *options):
            chance = fields.grid_score(block[:each], matched.arena).ravel()
            parts.append((fields.spatial_information(block, maps.occupancy), chance))
        shuffled, pooled = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return {
        "spatial_information": information,
        "spatial_information_p": fields.Null(information, shuffled).p_value,
        "grid_score": scores,
        "grid_score_p": fields.Null(scores, pooled[:, None]).p_value,
    }
