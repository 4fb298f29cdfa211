"""Sanders et al., Figure 1B: with experience, a context takes the shape of its observations."""

from collections.abc import Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from remapjax import contexts
from remapjax._core.checks import require
from remapjax._core.words import Summary
from remapjax.drawing import style
from remapjax.experiments.sanders import shared
from remapjax.experiments.sanders.shared import CONTROL, EFFECT
from remapjax.sweeps import Claim, Prepared, Run, Trial, parameter
from remapjax.sweeps.summary import quantiles, spread

_FIRST = 1.6, -0.1
_MAP_AXIS, _LINE_AXIS = np.linspace(-4, 4, 33), np.linspace(-10, 10, 201)
_CONTOUR = 2.0  # Nats below the peak.


@dataclass(frozen=True, kw_only=True)
class Config(shared.ObserverConfig):
    """Sanders et al., Figure 1B: which new observations would join the first one's context."""

    wide: float = parameter(1.0, "Standard deviation of the first feature")
    narrow: float = parameter(0.2, "Standard deviation of the second")
    num_observations: int = parameter(20, "Observations by the second panel")
    POSITIVE = "wide", "narrow"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.num_observations >= 2, "num_observations must be >= 2")


def prepare(config: Config) -> Prepared:
    """Label the two stages, and the probes."""
    return shared.with_labels(
        after=[1, config.num_observations],
        spread=["unequal", "equal"],
        feature_1=_MAP_AXIS,
        feature_2=_MAP_AXIS,
    )


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Observe a flat Gaussian and, as the control, a round one."""
    cue_key, filter_key = jax.random.split(key)
    draws = jax.random.normal(cue_key, (config.num_observations, 2))
    probes = np.stack(np.meshgrid(_MAP_AXIS, _MAP_AXIS, indexing="ij"), axis=-1)

    def observe(cues: Array) -> tuple[Array, ...]:
        posterior = contexts.particle_filter(filter_key, cues, **config.filter())
        lines = cues.mean(axis=0)[None, None] + np.eye(2)[:, None] * _LINE_AXIS[:, None]
        first, second = jax.vmap(_width)(posterior.log_odds_same(lines))
        return posterior.log_odds_same(probes), first / second, posterior.cap_reached

    flat, round_ = (
        (draws * jnp.stack([config.wide, second])[None]).at[0].set(jnp.array(_FIRST))
        for second in (config.narrow, config.wide)
    )
    early, late, control = observe(flat[:1]), observe(flat), observe(round_)
    return {
        "cues": flat,
        "log_odds": jnp.stack([early[0], late[0]]),
        "width_ratio": jnp.array([[early[1], late[1]], [early[1], control[1]]]),
        "cap_reached": late[2] | control[2],
    }


def _width(log_odds: Array) -> Array:
    """Return the length of a line that lies within the contour, by linear interpolation."""
    height = log_odds - log_odds.max() + _CONTOUR
    low, high = jnp.minimum(height[:-1], height[1:]), jnp.maximum(height[:-1], height[1:])
    return jnp.where(low > 0, 1, jnp.maximum(high, 0) / jnp.maximum(high - low, 1e-30)).sum()


def measure(dataset: xr.Dataset) -> Summary:
    """Say how much wider the context is along the first feature than along the second."""
    ratio = dataset["width_ratio"]
    return {
        "first_width_ratio_median_5_95": spread(ratio[:, 0, 0]),
        "last_width_ratio_median_5_95": spread(ratio[:, 0, 1]),
        "control_last_width_ratio_median_5_95": spread(ratio[:, 1, 1]),
    }


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw one animal's log odds early and late, since the probability saturates."""
    figure, (*maps, ratios) = shared.panels(dataset, "Generalisation", 3)
    first = dataset.isel(seed=0)
    limits = Normalize(float(first["log_odds"].min()), float(first["log_odds"].max()))
    axes = first["feature_1"], first["feature_2"]
    for panel, odds in zip(maps, first["log_odds"], strict=True):
        count = int(odds["after"])
        image = panel.pcolormesh(
            *axes, odds.T, cmap=style.MAP_COLOURS, rasterized=True, norm=limits
        )
        panel.contour(*axes, odds.T, [float(odds.max()) - 2], colors="black", linewidths=0.7)
        panel.plot(*first["cues"].values[:count].T, "o", ms=3, color="cyan", mec="black", mew=0.3)
        title = f"One animal after {count} observation{'s' * (count > 1)}"
        panel.set(title=title, xlabel="feature 1", ylabel="feature 2")
    figure.colorbar(image, ax=maps, label="log odds of joining the first observation")

    for cloud, colour, words in (
        ("unequal", EFFECT, "flat cloud"),
        ("equal", CONTROL, "control: round cloud"),
    ):
        middle, low, high = quantiles(dataset["width_ratio"].sel(spread=cloud))
        margins = middle - low, high - middle
        ratios.errorbar(dataset["after"], middle, margins, fmt="o-", color=colour, label=words)
    ratios.set(
        title="Contour 2 nats below the peak", xlabel="observations", ylabel="width / height"
    )
    ratios.set_xticks(dataset["after"].values)
    ratios.legend(loc="upper left")
    return {"generalisation": figure}


def _trials(dataset: xr.Dataset) -> Iterator[Trial]:
    flat, round_ = dataset["width_ratio"].isel(after=-1).transpose("spread", "seed")
    yield Trial(f"after {dataset['after'].values[-1]} observations", flat, round_)


EXPERIMENT = shared.experiment(
    simulate,
    Config(),
    {
        "cues": ("visit", "feature"),
        "log_odds": ("after", "feature_1", "feature_2"),
        "width_ratio": ("spread", "after"),
    },
    name="generalisation",
    prepare=prepare,
    measure=measure,
    figures=figures,
    runs=[Run("Sanders et al., Figure 1B", order=21)],
    claims=[
        Claim(
            "Sanders et al., Figure 1B",
            "With experience, a context takes the shape of its observations.",
            "Width over height of the region that would join it, for a flat cloud",
            "A round cloud",
            _trials,
            threshold=1,
        ),
    ],
)
