"""Sanders et al.'s prediction: how a morph remaps depends on the amount of pretraining."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray
from matplotlib.figure import Figure

from remapjax import contexts
from remapjax._core.words import Summary
from remapjax.drawing import style
from remapjax.experiments.sanders import shared
from remapjax.experiments.sanders.shared import CONTROL, EFFECT, draw_band, share
from remapjax.sweeps import Claim, Prepared, Run, Trial
from remapjax.sweeps.summary import spread

_MORPHS = np.arange(11) / 10
_LOW, _HIGH = 0.05, 0.95


@dataclass(frozen=True, kw_only=True)
class Config(shared.TwoBoxConfig):
    """Sanders et al.'s prediction: probes from square to circle, after each amount of training."""


def prepare(config: Config) -> Prepared:
    """Label the pretraining, and the probes from 0 (square) to 1 (circle)."""
    pairs = np.arange(1, config.num_pairs + 1)
    return shared.with_labels(enclosures=shared.ENCLOSURES, pair=pairs, morph=_MORPHS)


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

    same, capped = jax.vmap(observe)(shared.two_boxes(cue_key, config))
    contrast = same[..., 0] - same[..., -1]
    return {"same_as_square": same, "contrast": contrast, "cap_reached": capped.any()}


def measure(dataset: xr.Dataset) -> Summary:
    """Say how the two ends differ after little and much pretraining."""
    contrast, control = (dataset["contrast"].sel(enclosures=name) for name in shared.ENCLOSURES)
    few, many = (min(pairs, dataset.sizes["pair"]) for pairs in (5, 25))
    graded = ((contrast >= _LOW) & (contrast <= _HIGH)).sum("pair")
    return {
        f"share_below_{_LOW}_after_{few}_pairs": share(contrast.sel(pair=few) < _LOW),
        f"share_above_{_HIGH}_after_{many}_pairs": share(contrast.sel(pair=many) > _HIGH),
        f"control_share_above_{_HIGH}": share(control.sel(pair=many) > _HIGH),
        "pairs_with_a_contrast_between_median_5_95": spread(graded),
    }


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the morph at three stages, and the contrast between its ends at every stage."""
    figure, (morphs, contrast) = shared.panels(dataset, "Morph", 2)
    different, identical = (dataset.isel(enclosures=i) for i in range(2))
    halfway = int(np.abs(different["contrast"].median("seed").values - 0.5).argmin()) + 1
    stages = sorted({min(pairs, dataset.sizes["pair"]) for pairs in (5, halfway, 25)})
    for pairs, colour in zip(stages, style.PALETTE[1:], strict=False):
        draw_band(morphs, different["same_as_square"].sel(pair=pairs), colour, f"{pairs} pairs")
    morphs.set(
        xlabel="morph, from square (0) to circle (1)", ylabel="probability of the square's map"
    )
    morphs.legend(title="pretraining", loc="lower left")
    draw_band(contrast, identical["contrast"], CONTROL, "control: identical boxes")
    draw_band(contrast, different["contrast"], EFFECT, "square and circle")
    contrast.set(
        xlabel="pairs of visits in pretraining", ylabel="contrast between the morph's ends"
    )
    figure.legend(*contrast.get_legend_handles_labels(), loc="outside lower right", ncols=2)
    return {"morph": figure}


def _trials(dataset: xr.Dataset) -> Iterator[Trial]:
    contrast, (few, many) = dataset["contrast"], (min(n, dataset.sizes["pair"]) for n in (5, 25))
    growth = contrast.sel(pair=many) - contrast.sel(pair=few)
    if many > few:
        yield Trial(
            f"{many} pairs of visits against {few}", *growth.transpose("enclosures", "seed")
        )


EXPERIMENT = shared.experiment(
    simulate,
    Config(),
    {"same_as_square": ("enclosures", "pair", "morph"), "contrast": ("enclosures", "pair")},
    name="morph",
    prepare=prepare,
    measure=measure,
    figures=figures,
    runs=[Run("Sanders et al., morphs", order=26)],
    claims=[
        Claim(
            "Sanders et al., prediction",
            "How a morph remaps depends on the amount of pretraining.",
            "Growth in the contrast between the morph's two ends",
            "Identical boxes",
            _trials,
        ),
    ],
)
