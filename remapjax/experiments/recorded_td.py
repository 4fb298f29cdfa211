"""TD learners on a recording's own cells and movements: the experiment behind `remapjax learn`."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import checks, fields, recordings, space
from remapjax._core.precision import keep_digits
from remapjax.checks import require
from remapjax.experiments import _learners
from remapjax.space import kde
from remapjax.sweeps import Experiment, Prepared, parameter
from remapjax.sweeps.summary import grid_axes, number

_MOST_PATH_POINTS = 8000


@dataclass(frozen=True, kw_only=True)
class Config(_learners.RecordingConfig, _learners.OneLearnerConfig):
    """TD learners on a recording's own cells and movements, or on a simulated rat's."""

    goals: tuple[tuple[float, float], ...] = parameter(
        (), "Rewarded places; a recording needs at least one", "m"
    )


def prepare(config: Config, recording: recordings.Recording | None = None) -> Prepared:
    """Turn a recording into features, a policy and rewards. With none, simulate a rat."""
    goals = config.goals
    if recording is None:
        recording, goals = recordings.simulate(0), goals if len(goals) else _learners.BOX_GOALS
    require(
        isinstance(recording, recordings.Recording),
        f"the input must be a recordings.Recording, got {type(recording).__name__}",
    )
    require(len(goals), "a recording needs at least one goal: give --goal X,Y in metres")
    goals, path = checks.points("goals", goals), recording.path

    visited = space.Arena.fit(path.positions, bin_size=config.bin_size)
    maps = recordings.rate_maps(
        recording, visited, smoothing=config.smoothing, min_speed=config.min_speed
    )
    half_width = config.kernel_width * config.bin_size
    fitted = space.kde_policy(
        visited, path, step=config.step, half_width=half_width, allowed=maps.visited
    )
    rates = maps.rates[fitted.kept]
    require(rates.any(), "no cell fires while the animal runs, so there is nothing to learn from")
    features = fields.normalise(rates)
    visited.require_inside("goal", goals)
    try:
        fitted.arena.require_inside("goal", goals)
    except checks.InputError as error:
        raise checks.InputError(
            f"{error}. The animal went there, but the bins were dropped: it never ran through "
            f"them at min_speed, {config.min_speed:g} m/s, or never both reached and left them"
        ) from None
    rewards = space.gaussian_rewards(fitted.arena, goals, width=config.reward_width)
    starts, ends = path.spans()

    numbers: dict[str, Any] = {
        "bins": fitted.arena.num_bins,
        "bins_never_run_through": int((~maps.visited).sum()),
        "bins_not_connected": int((maps.visited & ~fitted.kept).sum()),
        "seconds_in_dropped_bins": (ends - starts)[fitted.arena.locate(path.positions) < 0].sum(),
        "one_way_s": kde.one_way_seconds(visited, path),
        "spikes_in_dropped_bins": maps.counts[~fitted.kept].sum(),
        "slow_s": maps.dropped["slow_s"],
        "slow_spikes": maps.dropped["slow_spikes"],
        "silent_cells": int((~rates.any(axis=0)).sum()),
        **space.compare_movement(fitted, path, step=config.step),
    }
    context = _learners.task_context(config, fitted.arena, goals, simulated=recording.simulated)
    context = context.assign(
        rate_maps=(("bin", "cell"), rates, {"units": "Hz"}),
        features=(("bin", "cell"), np.asarray(features)),
        occupancy=("bin", maps.occupancy[fitted.kept], {"units": "s"}),
        path=(("sample", "xy"), _outline(path), {"units": "m"}),
    )
    context.update({name: np.nan if value is None else value for name, value in numbers.items()})
    context.coords["cell"] = list(recording.cell_names)
    context.attrs |= {
        "recording": json.dumps(recording.summary()),
        "preparation": json.dumps(list(numbers)),
    }
    return Prepared((keep_digits(rates), fitted.policy, rewards), context)


def simulate(key: PRNGKeyArray, config: Config, rates: Any, *task: Any) -> dict[str, Array]:
    """Run one learner."""
    return _learners.run_learner(key, config, fields.normalise, (rates,), *task)


def _outline(path: space.TrackedPath) -> np.ndarray:
    """Thin a path for drawing, with NaN at each break so that no line spans one."""
    every = -(-len(path.times) // _MOST_PATH_POINTS)
    stretch = np.append(0, np.cumsum(~path.joined))[::every]
    breaks = np.flatnonzero(np.diff(stretch)) + 1
    return np.insert(path.positions[::every], breaks, np.nan, axis=0).astype(np.float32)


def summary(dataset: xr.Dataset) -> dict[str, Any]:
    """Add what was read, and what was dropped on the way to features and a policy."""
    result = _learners.summary(dataset)
    result["recording"] = json.loads(dataset.attrs["recording"])
    result["cells"] = result["recording"]["cells"]
    if not grid_axes(dataset):
        names = json.loads(dataset.attrs["preparation"])
        result["preparation"] = {name: number(dataset[name]) for name in names}
    return result


EXPERIMENT = Experiment(
    simulate,
    Config(),
    _learners.DIMS,
    name="recorded-td",
    prepare=prepare,
    shared=_learners.SHARED,
    summary=summary,
)
