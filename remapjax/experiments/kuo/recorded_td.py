"""TD learners on a recording's own cells and movements: the experiment behind `remapjax learn`."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import fields, recordings, space
from remapjax._core import checks
from remapjax._core.checks import require
from remapjax._core.precision import Float64, in_current_precision, keep_digits
from remapjax._core.words import Summary
from remapjax.analysis import controls, learners
from remapjax.analysis.returns import Route, variance_explained
from remapjax.experiments.kuo import learning, recorded_text
from remapjax.recordings.activity import Maps
from remapjax.recordings.maps import Smoother, sample_bins, well_visited
from remapjax.space import kde
from remapjax.space.rewards import bumps
from remapjax.sweeps import Experiment, Prepared, parameter
from remapjax.sweeps.summary import described, grid_axes, number

_MOST_PATH_POINTS, _MOST_SIMULATED_CELLS = 8000, 400
_GOAL_SLACK = 0.06  # m. Finer bins have holes, which say nothing about a goal.
_CONTROLS = "noiseless_error", "constant_error", "returns_explained", "held_out_error"


@dataclass(frozen=True, kw_only=True)
class Config(learners.RecordingConfig, learners.OneLearnerConfig):
    """TD learners on a recording's own cells and movements, or on a simulated rat's."""

    goals: tuple[tuple[float, float], ...] = parameter(
        (), "Rewarded places; a recording needs at least one", "m"
    )
    field_width: float = parameter(
        0.1, "Standard deviation of the cells simulated for tracking alone", "m", static=True
    )


def prepare(config: Config, recording: recordings.Recording | None = None) -> Prepared:
    """Turn a recording into features, a policy and rewards. With none, simulate a rat."""
    goals = config.goals
    if recording is None:
        recording, goals = recordings.simulate(0), goals if len(goals) else learners.BOX_GOALS
    require(
        isinstance(recording, recordings.Recording),
        f"the input must be a recordings.Recording, got {type(recording).__name__}",
    )
    require(len(goals), "a recording needs at least one goal: give --goal X,Y in metres")
    goals, has_cells = checks.points("goals", goals), bool(recording.cell_names)
    layout = "arena" if isinstance(recording.activity, Maps) else config.layout
    entered, (path,) = space.fit_states([recording.path], bin_size=config.bin_size, layout=layout)
    coarse = space.Arena.fit(recording.path.positions, bin_size=max(config.bin_size, _GOAL_SLACK))
    coarse.require_inside("goal", goals)
    laid = replace(recording, path=path)

    criteria = config.smoothing, config.min_speed, config.min_occupancy
    allowed = np.ones(entered.arena.num_bins, bool)
    allowed = well_visited(laid, entered.arena, *criteria) if has_cells else allowed
    half_width = config.kernel_width * config.bin_size or entered.half_width
    fitted = space.kde_policy(
        entered.arena, path, step=config.step, half_width=half_width, allowed=allowed
    )
    states = entered.restrict(fitted.kept)
    _require_goals(config, states, goals)

    starts, ends = path.spans()
    bins = sample_bins(laid, states.arena, config.min_speed if has_cells else 0)
    seconds = np.bincount(bins, ends - starts, states.arena.num_bins + 2)
    numbers: Summary = {
        "bins": states.arena.num_bins,
        "bins_never_run_through": int((~allowed).sum()),
        "bins_not_connected": int((allowed & ~fitted.kept).sum()),
        "seconds_in_dropped_bins": seconds[-1],
        "one_way_s": kde.one_way_seconds(entered.arena, path),
        "restarts": int(path.with_restarts().joined.sum() - path.joined.sum()),
        **space.compare_movement(fitted, path, step=config.step, centres=states.centres),
    }
    if has_cells:
        options = dict(zip(("smoothing", "min_speed", "min_occupancy"), criteria, strict=True))
        maps = recordings.rate_maps(laid, entered.arena, samples=None, **options)
        rates, names = maps.rates[fitted.kept], list(recording.cell_names)
        require(
            rates.any(), "no cell fires while the animal runs, so there is nothing to learn from"
        )
        numbers |= {name: maps.dropped[name] for name in ("slow_s", "slow_spikes")}
        numbers["spikes_in_dropped_bins"] = maps.counts[~fitted.kept].sum()
        smoother = Smoother.of(states.arena, config.smoothing)
        halves = controls.halves(laid, states.arena, smoother, config.min_speed)
    else:
        rates = _place_cells(states, config.field_width)
        names = [f"simulated {cell + 1}" for cell in range(rates.shape[1])]
        halves = controls.no_halves(*rates.shape)
    numbers["silent_cells"] = int((~rates.any(axis=0)).sum())

    context = learners.task_context(
        config, states.arena, goals, simulated=recording.simulated
    ).assign(
        bin_centres=(("bin", "xy"), states.centres),
        direction=("bin", states.directions),
        rate_maps=(("bin", "cell"), rates, {"units": "Hz"}),
        features=(("bin", "cell"), np.asarray(fields.normalise(rates))),
        occupancy=("bin", seconds[:-2], {"units": "s"}),
        path=(("sample", "xy"), _outline(recording.path), {"units": "m"}),
    )
    context.update({name: np.nan if value is None else value for name, value in numbers.items()})
    context.coords["cell"] = names
    context.attrs["recording"] = recording.summary()
    route = Route.of(path, states.arena, config.step)
    task = keep_digits(rates), fitted.policy, states.squared_distances(goals)
    return Prepared((*task, halves, route), context)


def simulate(
    key: PRNGKeyArray,
    config: Config,
    rates: Array | Float64,
    policy: space.Policy,
    to_goals: Array,
    halves: Array,
    route: Route,
) -> dict[str, Array]:
    """Run one learner, beside the noiseless learner's controls."""
    rewards = bumps(to_goals, config.reward_width)
    scorer, maps = (
        controls.Scorer.of(config, policy, rewards),
        jnp.asarray(in_current_precision(rates)),
    )
    drops = scorer.drops(jnp.stack([maps, maps]), halves)
    return learners.run_learner(key, config, fields.normalise, (rates,), policy, rewards) | {
        "noiseless_error": 1 + drops.plain[0],
        "constant_error": 1 + drops.constant[0],
        "held_out_error": 1 + drops.held_out,
        "returns_explained": variance_explained(route, rewards, scorer.values, config.discount),
    }


def _require_goals(config: Config, states: space.States, goals: np.ndarray) -> None:
    try:
        states.floor.require_inside("goal", goals)
    except checks.InputError as error:
        raise checks.InputError(
            f"{error}. The animal went there, but the bins were dropped: it ran in them for under "
            f"min_occupancy, {config.min_occupancy:g} s, or never both reached and left them"
        ) from None


def _place_cells(states: space.States, width: float) -> np.ndarray:
    """Add fields, each far from the others, until every state is within a width of one."""
    checks.positive("field_width", width)
    chosen, gaps = [0], np.full(states.arena.num_bins, np.inf)
    while len(chosen) <= _MOST_SIMULATED_CELLS:
        places = states.arena.centres  # The lanes of a track lie far apart here.
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
        if gaps.max() <= width:
            break
        chosen.append(int(gaps.argmax()))
    same_way = states.directions[:, None] == states.directions[chosen]
    return same_way * np.exp(-0.5 * states.squared_distances(states.centres[chosen]) / width**2)


def _outline(path: space.TrackedPath) -> np.ndarray:
    """Thin a path for drawing, with NaN at each break so that no line spans one."""
    every = -(-len(path.times) // _MOST_PATH_POINTS)
    stretch = np.append(0, np.cumsum(~path.joined))[::every]
    breaks = np.flatnonzero(np.diff(stretch)) + 1
    return np.insert(path.positions[::every], breaks, np.nan, axis=0).astype(np.float32)


def summary(dataset: xr.Dataset) -> Summary:
    """Add the controls, what was read, and what was dropped on the way to features and a policy."""
    read = described(dataset, "recording")
    result = learning.summary(dataset) | {"recording": read, "cells": dataset.sizes["cell"]}
    result["simulated_cells"] = not read["cells"]
    if grid_axes(dataset):
        return result
    if "held_out_error" in dataset:  # Stores of 0.2.0 have none.
        result |= {name: number(dataset[name]) for name in _CONTROLS[:-1]}
        result["against_shuffles"] = controls.shuffle_test(dataset["held_out_error"].values - 1)
        result["is_track"] = bool(dataset["direction"].any())
    # These are the numbers that `prepare` gives: all that are not outputs of the learner.
    made = [name for name, x in dataset.items() if not x.ndim and name not in (*result, "finished")]
    return result | {"preparation": {name: number(dataset[name]) for name in made}}


EXPERIMENT = Experiment(
    simulate,
    Config(),
    learners.DIMS | {"held_out_error": ("shuffle",)},
    name="recorded-td",
    prepare=prepare,
    shared=(*learners.SHARED, *_CONTROLS),
    skipped_for_points=(*learners.THEORY, "held_out_error"),
    summary=summary,
    text=recorded_text.answer,
    details=recorded_text.details,
    figures=learning.figures,
)
