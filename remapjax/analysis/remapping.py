"""The remapping measures of a session and of a study, each beside its null."""

import numpy as np
import xarray as xr
from scipy import stats

from remapjax import fields, recordings
from remapjax._core.words import Estimate, Summary
from remapjax.analysis.conditions import ComparisonConfig, draw_decoys
from remapjax.analysis.effects import ALPHA, against_null
from remapjax.fields.measures import mean
from remapjax.recordings import shuffles
from remapjax.recordings.activity import Maps
from remapjax.recordings.maps import sample_bins
from remapjax.recordings.passes import Totals
from remapjax.recordings.study import PHASES
from remapjax.sweeps import summary

SIMILARITIES = {
    "spatial_correlation": (fields.spatial_correlation, "cell"),
    "population_vector_correlation": (fields.population_vector_correlation, "bin"),
    "rate_overlap": (fields.rate_overlap, "cell"),
}
TUNING = "spatial_information", "grid_score"
REMAPPED_BELOW = 0.75
"""Maps count as remapped if they surely keep less than this of their halves' similarity."""
_POOLED_GRID_SCORES, _DRAWS_FOR_SHIFTS = 400, 8
_SWITCHED = 0.1  # A cell is off in a phase if its rate is below this share of the other's.
_FEWEST_EVENTS, _FEWEST_CELLS, _LEAST_HALF_SECONDS = 10, 3, 0.1


def similarities(config: ComparisonConfig, matched: recordings.Matched) -> xr.Dataset:
    """Compare one session's maps, made of all the samples in the shared bins."""
    rates = np.stack([phase.rates for phase in matched.whole])
    events, seconds = _events(matched), np.array([x.occupancy.sum() for x in matched.whole])
    active, per_second = events >= config.min_spikes, events / seconds[:, None]
    quiet = per_second < _SWITCHED * per_second[::-1]
    found = xr.Dataset(
        {
            "spikes_in_maps": (("phase", "cell"), np.where(np.isfinite(events), events, np.nan)),
            "switched": ("cell", 1.0 * (active[1] & quiet[0]) - (active[0] & quiet[1])),
            "map_covariance": (("across", "cell"), map_covariances(matched)),
        }
    )
    for name, (similarity, along) in SIMILARITIES.items():
        found[name] = along, similarity(*np.where(_entering(name, active), rates, np.nan))
    return found


def measure(config: ComparisonConfig, matched: recordings.Matched) -> xr.Dataset:
    """Add to `similarities` their nulls, and each cell's tuning in each phase."""
    found, rates = similarities(config, matched), np.stack([x.rates for x in matched.whole])
    for name, (similarity, _) in SIMILARITIES.items():
        cells = _entering(name, _events(matched) >= config.min_spikes)
        null = np.full(config.num_decoys, np.nan)
        if cells.any():
            null = fields.identity_null(similarity, *rates[..., cells], shuffles=len(null)).shuffled
        found[f"{name}_null"] = "decoy", null
    by_phase = [_tuning(config, matched, phase) for phase in range(2)]
    found.update({key: (("phase", "cell"), [one[key] for one in by_phase]) for key in by_phase[0]})
    return found


def field_shifts(
    config: ComparisonConfig,
    matched: recordings.Matched,
    draws: np.ndarray,
    goals: np.ndarray,
    number: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's number of fields, and their shift toward the goals and then each decoy.

    A field's centre leans toward the noisier side, so each shift is between equally noisy maps:
    those of one matched draw.
    """
    states, counts, closer = matched.states, 0, []
    places = np.concatenate([[goals], draw_decoys(config, states.floor, goals, number)])
    for lane in np.unique(states.directions):
        inside = states.directions == lane
        floor = states.restrict(inside).floor
        for draw in draws[:_DRAWS_FOR_SHIFTS]:
            before, after = (fields.find_fields(maps[inside], floor) for maps in draw)
            parts = np.array_split(places, -(-len(places) * before.centres.size // 2**20))
            shifts = [fields.shift_toward_goals(before, after, x) for x in parts if len(x)]
            closer.append(np.concatenate(shifts))
        counts += np.stack(
            [fields.find_fields(x.rates[inside], floor).number for x in matched.whole]
        )
    return np.asarray(counts), mean(np.stack(closer), axis=0)


def with_shifts(found: xr.Dataset, counts: np.ndarray, closer: np.ndarray) -> xr.Dataset:
    """Add `field_shifts`. A map of noise has fields too, so only tuned cells are followed."""
    closer = np.where((found["spatial_information_p"].values > ALPHA).any(axis=0), np.nan, closer)
    return found.assign(
        num_fields=(("phase", "cell"), counts),
        shift_toward_goals=("cell", closer[0], {"units": "m"}),
        shift_toward_goals_null=("decoy", mean(closer[1:]), {"units": "m"}),
    )


def similarity_kept(covariances: np.ndarray) -> Estimate:
    """Return how much of their halves' similarity two phases' maps keep.

    Noise adds nothing to a covariance between separate times, so this is 1 for unchanged maps
    however little data they have. It has no value unless the halves themselves agree. The interval
    is a jackknife over cells.
    """
    between, within = covariances[:, np.isfinite(covariances).all(axis=0)]
    cells = len(within)
    if cells < _FEWEST_CELLS or within.mean() <= 2 * stats.sem(within):
        return Estimate(None, None, None)
    kept, without_each = (
        between.sum() / within.sum(),
        (between.sum() - between) / (within.sum() - within),
    )
    margin = stats.t.ppf(0.975, cells - 1) * np.sqrt(cells - 1) * without_each.std()
    return Estimate(float(kept), float(kept - margin), float(kept + margin))


def verdict(session: xr.Dataset) -> Summary:
    """Say whether one session's cells remapped: True, False, or None if its maps cannot tell."""
    kept = similarity_kept(session["map_covariance"].transpose("across", "cell").values)
    return {
        "similarity_kept": kept,
        "remapped": None if kept.high is None else kept.high < REMAPPED_BELOW,
        "cells_correlated": int(session["spatial_correlation"].count()),
        "cells_switched_on": int((session["switched"] > 0).sum()),
        "cells_switched_off": int((session["switched"] < 0).sum()),
    }


def over_sessions(dataset: xr.Dataset, name: str) -> fields.Null:
    """Return the mean of the sessions' means of a measure, beside the same under its null."""
    null = mean(dataset[f"{name}_null"].values, axis=0)
    return fields.Null(mean(mean(dataset[name].values)), null)


def above_chance(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """Mark the cells whose tuning beats their shuffles, by session and phase."""
    return dataset[f"{name}_p"] <= ALPHA


def of_study(dataset: xr.Dataset) -> Summary:
    """Return every measure over a study's sessions."""
    names = [name for name in (*SIMILARITIES, "shift_toward_goals") if name in dataset]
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


def _entering(name: str, active: np.ndarray) -> np.ndarray:
    """Mark the cells of a measure. A nearly silent cell's map is noise, and would pull it to 0."""
    needs = {"spatial_correlation": active.all(axis=0), "rate_overlap": active.any(axis=0)}
    return np.asarray(needs.get(name, np.ones(active.shape[1], bool)))


def _events(matched: recordings.Matched) -> np.ndarray:
    """Return the (phase, cells) events behind the maps. A ready-made map has enough."""
    counts = np.stack(
        [(x.activity if x.events is None else x.events).sum(axis=0) for x in matched.passes]
    )
    ready_made = np.array([isinstance(phase.activity, Maps) for phase in matched.phases])
    return np.where(ready_made[:, None] & (counts > 0), np.inf, counts)


def map_covariances(matched: recordings.Matched) -> np.ndarray:
    """Return each cell's covariance between the phases, and within them, over its variance."""
    events = _events(matched)
    if np.isinf(events).any():
        return np.full(events.shape, np.nan)
    smoother, size = matched.smoother, matched.arena.num_bins
    halves = [
        Totals.of(passes, np.flatnonzero(passes.blocks % 2 == half), size)
        for passes in matched.passes
        for half in range(2)
    ]
    bins = np.all([smoother.has(half.seconds, _LEAST_HALF_SECONDS) for half in halves], axis=0)
    if bins.sum() < _FEWEST_CELLS:
        return np.full(events.shape, np.nan)
    maps = np.stack([smoother.rates(half.activity, half.seconds)[bins] for half in halves])
    # A change of gain in all cells at once, as between two days of imaging, is no remapping.
    pre, post = maps.reshape(2, -1, maps.shape[-1]).mean(axis=1)
    both = (events >= _FEWEST_EVENTS).all(axis=0) & (pre > 0) & (post > 0)
    maps[2:] *= np.median(pre[both] / post[both]) if both.sum() >= _FEWEST_CELLS else 1
    maps -= maps.mean(axis=1, keepdims=True)
    products = np.einsum("ibc,jbc->ijc", maps, maps)
    variance = np.where(events.max(axis=0) >= _FEWEST_EVENTS, np.trace(products) / 4, 0)
    found = np.stack([products[:2, 2:].mean(axis=(0, 1)), (products[0, 1] + products[2, 3]) / 2])
    return found / np.where(variance > 0, variance, np.nan)


def _tuning(
    config: ComparisonConfig, matched: recordings.Matched, phase: int
) -> dict[str, np.ndarray]:
    """Return one phase's spatial information and grid scores, with p from shifts in time."""
    recording, maps, arena = matched.phases[phase], matched.whole[phase], matched.arena

    def grid_scores(rates: np.ndarray) -> np.ndarray:
        is_track = matched.states.is_track
        return (
            np.full(rates[..., 0, :].shape, np.nan) if is_track else fields.grid_score(rates, arena)
        )

    information, scores = (
        fields.spatial_information(maps.rates, maps.occupancy),
        grid_scores(maps.rates),
    )
    shuffled, pooled = np.full((1, len(scores)), np.nan), np.full(1, np.nan)
    if not isinstance(recording.activity, Maps):
        bins = sample_bins(recording, arena, config.min_speed)
        # Grid scores are slow, so the cells share one null, as is usual.
        each, parts = -(-_POOLED_GRID_SCORES // len(scores)), []
        for shifted in shuffles.shifted_counts(
            recording, bins, arena.num_bins, config.num_decoys, 0, wander=matched.states.is_track
        ):
            block = np.stack([*map(matched.smoother.rates, *shifted)])
            chance = grid_scores(block[:each]).ravel()
            parts.append((fields.spatial_information(block, maps.occupancy), chance))
        shuffled, pooled = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return {
        "spatial_information": information,
        "spatial_information_p": fields.Null(information, shuffled).p_value,
        "grid_score": scores,
        "grid_score_p": fields.Null(scores, pooled[:, None]).p_value,
    }
