"""Kuo et al., Figures 1 and 3, on simulated sessions, beside their controls."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import recordings
from remapjax.experiments import _comparison, _effects
from remapjax.recordings.synthetic_study import draw_goals
from remapjax.sweeps import Experiment, Prepared, paired, parameter

VARIANTS = "", "other_goals_", "control_"


@dataclass(frozen=True, kw_only=True)
class Config(_comparison.ComparisonConfig):
    """Kuo et al., Figures 1 and 3: fields that move toward goals are better to learn from."""

    attraction: float = parameter(
        0.4, "Share of the way to a goal that the nearest fields move", static=True
    )
    num_sessions: int = parameter(13, "Simulated sessions")
    study_seed: int = parameter(0, "Decides the sessions; a run's seed decides only its learners")
    post_duration: float = parameter(1200.0, "Length of the post recording", "s", static=True)
    post_gain: float = parameter(1.0, "Factor on every rate after learning", static=True)


def prepare(config: Config) -> Prepared:
    """Simulate the study, and its control: the same paths and cells with no attraction."""
    names = "num_sessions", "post_duration", "post_gain"
    simulate_study = partial(
        recordings.simulate_study, config.study_seed, **{x: getattr(config, x) for x in names}
    )
    study = simulate_study(attraction=config.attraction)
    matched = list(map(config.match, study.sessions))
    control = list(map(config.match, simulate_study(attraction=0).sessions))
    goals = [session.goals for session in study.sessions]
    other = [draw_goals(rng) for rng in np.random.default_rng(config.study_seed).spawn(len(goals))]
    tasks = _comparison.stack(config, 2 * matched + control, goals + other + goals)
    context = _comparison.context(config, study, matched)
    context["other_goals"] = context["goals"].copy(data=other)
    context.attrs["figures"] = "learning_hypothesis"
    return Prepared((tasks,), context)


def simulate(key: PRNGKeyArray, config: Config, tasks: _comparison.Tasks) -> dict[str, Array]:
    """Run every session at its goals, at other goals, and with no attraction, on the same paths."""
    outputs = _comparison.compare(
        key, config, tasks._replace(number=tasks.number % config.num_sessions)
    )
    return {
        variant + name: part
        for name, values in outputs.items()
        for variant, part in zip(VARIANTS, jax.numpy.split(values, len(VARIANTS)), strict=True)
    }


def describe(dataset: xr.Dataset) -> dict[str, Any]:
    """Add the tests at other goals, and of the control."""
    return _effects.effects(dataset) | {
        f"{variant}error_drop": paired.tests(paired.over_learners(dataset, "error_drop", variant))
        for variant in VARIANTS[1:]
    }


EXPERIMENT = Experiment(
    simulate,
    Config(),
    {variant + name: dims for variant in VARIANTS for name, dims in _comparison.DIMS.items()},
    name="learning-hypothesis",
    prepare=prepare,
    shared=tuple(variant + name for variant in VARIANTS for name in _comparison.SHARED),
    summary=_effects.summary_of(describe, lambda one: {"sessions": _effects.session_rows(one)}),
    runs_per_core=256,
)
