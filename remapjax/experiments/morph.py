"""Sanders et al.'s prediction: how a morph remaps depends on the amount of pretraining."""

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
from remapjax.sweeps import Experiment, Prepared

_MORPHS = np.arange(11) / 10
_LOW, _HIGH = 0.05, 0.95


@dataclass(frozen=True, kw_only=True)
class Config(_contexts.TwoBoxConfig):
    """Sanders et al.'s prediction: probes from square to circle, after each amount of training."""


def prepare(config: Config) -> Prepared:
    """Label the pretraining, and the probes from 0 (square) to 1 (circle)."""
    pairs = np.arange(1, config.num_pairs + 1)
    return _contexts.labelled("morph", enclosures=_contexts.ENCLOSURES, pair=pairs, morph=_MORPHS)


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Probe after every pair of visits, learning nothing from the probes."""
    cue_key, filter_key = jax.random.split(key)
    probes = config.separation * (jnp.asarray(_MORPHS) - 0.5)

    def train(state: contexts.State, cue: Array) -> tuple[contexts.State, Array]:
        state, _ = contexts.step(filter_key, state, cue)
        return state, jnp.exp(state.log_num_contexts())

    def train_and_probe(state: contexts.State, pair: Array) -> tuple[contexts.State, Any]:
        state, counts = jax.lax.scan(train, state, pair)
        # The first visit was to the square.
        return state, (jax.nn.sigmoid(jax.vmap(state.log_odds_same)(probes)), counts)

    def observe(cues: Array) -> tuple[Array, Array]:
        naive = contexts.init(1, **config.filter())
        _, (same, counts) = jax.lax.scan(train_and_probe, naive, cues.reshape(-1, 2, 1))
        return same, contexts.binds(counts.reshape(len(cues), -1))

    same, capped = jax.vmap(observe)(_contexts.two_boxes(cue_key, config))
    contrast = same[..., 0] - same[..., -1]
    return {"same_as_square": same, "contrast": contrast, "cap_reached": capped.any()}


def measure(dataset: xr.Dataset) -> dict[str, Any]:
    """Say how the two ends differ after little and much pretraining."""
    contrast, control = (dataset["contrast"].sel(enclosures=name) for name in _contexts.ENCLOSURES)
    few, many = (min(pairs, dataset.sizes["pair"]) for pairs in (5, 25))
    graded = ((contrast >= _LOW) & (contrast <= _HIGH)).sum("pair")
    return {
        f"share_below_{_LOW}_after_{few}_pairs": _contexts.share(contrast.sel(pair=few) < _LOW),
        f"share_above_{_HIGH}_after_{many}_pairs": _contexts.share(contrast.sel(pair=many) > _HIGH),
        f"control_share_above_{_HIGH}": _contexts.share(control.sel(pair=many) > _HIGH),
        "pairs_with_a_contrast_between_median_5_95": _contexts.spread(graded),
    }


EXPERIMENT = Experiment(
    simulate,
    Config(),
    {"same_as_square": ("enclosures", "pair", "morph"), "contrast": ("enclosures", "pair")},
    name="morph",
    prepare=prepare,
    summary=_contexts.summary_of(measure),
)
