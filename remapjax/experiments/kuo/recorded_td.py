"""TD learners on a recording's own cells and movements: the experiment behind `remapjax learn`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import fields, recordings, space
from remapjax._core import checks
from remapjax._core.checks import require
from remapjax._core.precision import Float64, keep_digits
from remapjax._core.words import Summary, brief, columns
from remapjax.analysis import learners
from remapjax.experiments.kuo import learning
from remapjax.recordings.text import in_words
from remapjax.space import kde
from remapjax.space.rewards import bumps, squared_distances
from remapjax.sweeps import Experiment, Prepared, parameter
from remapjax.sweeps.summary import described, grid_axes, number

_MOST_PATH_POINTS = 8000


@dataclass(frozen=True, kw_only=True)
class Config(learners.RecordingConfig, learners.OneLearnerConfig):
    """TD learners on a recording's own cells and movements, or on a simulated rat's."""

    goals: tuple[tuple[float, float], ...] = parameter(
        (), "Rewarded places; a recording needs at least one", "m"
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
    starts, ends = path.spans()

    numbers: Summary = {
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
    context = learners.task_context(config, fitted.arena, goals, simulated=recording.simulated)
    context = context.assign(
        rate_maps=(("bin", "cell"), rates, {"units": "Hz"}),
        features=(("bin", "cell"), np.asarray(features)),
        occupancy=("bin", maps.occupancy[fitted.kept], {"units": "s"}),
        path=(("sample", "xy"), _outline(path), {"units": "m"}),
    )
    context.update({name: np.nan if value is None else value for name, value in numbers.items()})
    context.coords["cell"] = list(recording.cell_names)
    context.attrs["recording"] = recording.summary()
    return Prepared(
        (keep_digits(rates), fitted.policy, squared_distances(fitted.arena, goals)), context
    )


def simulate(
    key: PRNGKeyArray, config: Config, rates: Array | Float64, policy: space.Policy, to_goals: Array
) -> dict[str, Array]:
    """Run one learner."""
    rewards = bumps(to_goals, config.reward_width)
    return learners.run_learner(key, config, fields.normalise, (rates,), policy, rewards)


def _outline(path: space.TrackedPath) -> np.ndarray:
    """Thin a path for drawing, with NaN at each break so that no line spans one."""
    every = -(-len(path.times) // _MOST_PATH_POINTS)
    stretch = np.append(0, np.cumsum(~path.joined))[::every]
    breaks = np.flatnonzero(np.diff(stretch)) + 1
    return np.insert(path.positions[::every], breaks, np.nan, axis=0).astype(np.float32)


def summary(dataset: xr.Dataset) -> Summary:
    """Add what was read, and what was dropped on the way to features and a policy."""
    read = described(dataset, "recording")
    result = learning.summary(dataset) | {"recording": read, "cells": read["cells"]}
    if not grid_axes(dataset):
        # These are the numbers that `prepare` gives: all that are not outputs of the learner.
        made = [
            name for name, x in dataset.items() if not x.ndim and name not in (*result, "finished")
        ]
        result["preparation"] = {name: number(dataset[name]) for name in made}
    return result


def text(summary: Summary) -> Iterator[str]:
    """Spell `summary`."""
    yield from in_words(summary["recording"])
    if "preparation" in summary:
        yield from _preparation(summary["preparation"])
        yield ""
    yield from learning.text(summary)


def _preparation(made: Summary) -> Iterator[str]:
    def squares(steps: int) -> str:
        chain, animal = (made[f"{who}_squared_displacement_{steps}"] for who in ("chain", "animal"))
        return f"{brief(chain)} against {brief(animal)} m²"

    rows = [
        ("Speed filter", f"left out {made['slow_s']:,.1f} s and {made['slow_spikes']:,} spikes"),
        (
            "Bins",
            f"{made['bins']:,} kept; dropped {made['bins_never_run_through']:,} never run through "
            f"and {made['bins_not_connected']:,} not connected "
            f"({made['seconds_in_dropped_bins']:,.1f} s, "
            f"{made['spikes_in_dropped_bins']:,} spikes)",
        ),
        ("Empty maps", f"{made['silent_cells']:,} cells"),
        (
            "Policy",
            f"shares {made['occupancy_overlap']:.0%} of the animal's occupancy; left out "
            f"{made['one_way_s']:,.1f} s in places never left or never reached",
        ),
        ("", f"squared displacement, against the animal's, after 1 step: {squares(1)}"),
        ("", f"after 20 steps: {squares(20)}"),
    ]
    return columns(rows, first_width=14)


EXPERIMENT = Experiment(
    simulate,
    Config(),
    learners.DIMS,
    name="recorded-td",
    prepare=prepare,
    shared=learners.SHARED,
    skipped_for_points=learners.THEORY,
    summary=summary,
    text=text,
    figures=learning.figures,
)
