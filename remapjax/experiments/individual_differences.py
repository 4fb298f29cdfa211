"""Sanders et al.: animals with different concentrations remap at different times."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import checks, contexts
from remapjax.experiments import _contexts
from remapjax.experiments._contexts import first_pair, share, spread
from remapjax.sweeps import Experiment, Prepared, parameter
from remapjax.sweeps.summary import config_of


@dataclass(frozen=True, kw_only=True)
class Config(_contexts.TwoBoxConfig):
    """Sanders et al.: the same training remaps sooner in an animal of higher concentration."""

    num_pairs: int = parameter(50, "Pairs of visits, one to each enclosure")
    max_contexts: int = parameter(6, "Cap on the number of contexts")
    animals: tuple[float, ...] = parameter(
        (1000.0, 100.0, 1.0, 0.01, 1e-7), "Each animal's multiple of the concentration"
    )


def prepare(config: Config) -> Prepared:
    """Label the pairs and animals."""
    checks.positive("animals", config.animals)
    return _contexts.labelled(
        "individual_differences",
        enclosures=_contexts.ENCLOSURES,
        animal=np.array(config.animals, float, ndmin=1),
        pair=np.arange(1, config.num_pairs + 1),
    )


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Give every animal the same visits. One run of the filter serves them all."""
    cue_key, filter_key = jax.random.split(key)
    log_alphas = jnp.log(config.concentration) + np.log(np.ravel(config.animals))

    def observe(cues: Array) -> tuple[Array, ...]:
        posterior = contexts.particle_filter(filter_key, cues, **config.filter())
        prior = config.model()["prior"]

        def animal(log_alpha: Array) -> tuple[Array, ...]:
            belief = posterior.at_concentration(log_concentration=log_alpha)
            odds = _contexts.exact_log_odds(cues, prior=prior, log_concentration=log_alpha)
            return odds, _contexts.split_probability(belief)[1::2], belief.cap_reached

        return jax.vmap(animal)(log_alphas)

    odds, split, capped = jax.vmap(observe)(_contexts.two_boxes(cue_key, config))
    return {"log_odds": odds, "split_probability": split, "cap_reached": capped.any()}


def measure(dataset: xr.Dataset) -> dict[str, Any]:
    """Say when each animal's exact odds cross."""
    different, identical = (
        first_pair(odds > 0) for odds in dataset["log_odds"].transpose("enclosures", ...)
    )
    alpha = config_of(dataset)["concentration"]
    crossings = {
        f"crossing_pair_median_5_95_at_{alpha * animal:g}": spread(different.sel(animal=animal))
        for animal in dataset["animal"].values
    }
    return crossings | {"control_share_that_cross": share((identical < np.inf).any("animal"))}


EXPERIMENT = Experiment(
    simulate,
    Config(),
    dict.fromkeys(["log_odds", "split_probability"], ("enclosures", "animal", "pair")),
    name="individual-differences",
    prepare=prepare,
    summary=_contexts.summary_of(measure),
)
