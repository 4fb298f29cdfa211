"""Sanders et al.'s prediction: a change remaps less along a cue that varied in training."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import contexts
from remapjax.experiments import _contexts
from remapjax.sweeps import Experiment, Prepared, parameter

_PROBES = np.arange(-24, 25) / 4


@dataclass(frozen=True, kw_only=True)
class Config(_contexts.ObserverConfig):
    """Sanders et al.'s prediction: a far probe can keep the map while a near one remaps it."""

    wide: float = parameter(2.0, "Standard deviation of the cue that varies")
    narrow: float = parameter(0.1, "Standard deviation of the other")
    far_centre: float = parameter(-5.0, "Mean of the probed cue where it varies; elsewhere 0")
    num_visits: int = parameter(20, "Visits in training")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("wide", "narrow", "num_visits")


def prepare(config: Config) -> Prepared:
    """Label the trainings by how the probed cue behaved, and the probes by its value."""
    return _contexts.labelled("training_variance", training=["varied", "steady"], probe=_PROBES)


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Train with the first cue varied or steady, then probe along it."""
    cue_key, filter_key = jax.random.split(key)
    draws = jax.random.normal(cue_key, (1, config.num_visits, 2))
    spreads = jnp.array([[config.wide, config.narrow], [config.narrow, config.wide]])
    cues = (draws * spreads[:, None]).at[0, :, 0].add(config.far_centre)

    def observe(cues: Array) -> tuple[Array, Array]:
        posterior = contexts.particle_filter(filter_key, cues, **config.filter())
        return posterior.log_odds_same(
            np.column_stack([_PROBES, 0 * _PROBES])
        ), posterior.cap_reached

    odds, capped = jax.vmap(observe)(cues)
    return {"cues": cues, "log_odds": odds, "cap_reached": capped.any()}


def measure(dataset: xr.Dataset) -> dict[str, Any]:
    """Give the log odds of keeping the map at two probes: the sign is not the same at both."""
    result: dict[str, Any] = {}
    for probe in 1, 2:
        varied, steady = dataset["log_odds"].sel(probe=probe).transpose("training", ...)
        result |= {
            f"at_probe_{probe}_varied_log_odds_median_5_95": _contexts.spread(varied),
            f"at_probe_{probe}_steady_log_odds_median_5_95": _contexts.spread(steady),
            f"at_probe_{probe}_share_kept_only_if_varied": _contexts.share(
                (varied > 0) & (steady < 0)
            ),
        }
    return result


EXPERIMENT = Experiment(
    simulate,
    Config(),
    {"cues": ("training", "visit", "cue"), "log_odds": ("training", "probe")},
    name="training-variance",
    prepare=prepare,
    summary=_contexts.summary_of(measure),
)
