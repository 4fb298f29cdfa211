"""Sanders et al.'s prediction: a change remaps less along a cue that varied in training."""

from collections.abc import Iterator
from dataclasses import dataclass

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
from remapjax.sweeps import Claim, Prepared, Run, Trial, parameter
from remapjax.sweeps.summary import config_of, spread

_PROBES = np.arange(-24, 25) / 4


@dataclass(frozen=True, kw_only=True)
class Config(shared.ObserverConfig):
    """Sanders et al.'s prediction: a far probe can keep the map while a near one remaps it."""

    wide: float = parameter(2.0, "Standard deviation of the cue that varies")
    narrow: float = parameter(0.1, "Standard deviation of the other")
    far_centre: float = parameter(-5.0, "Mean of the probed cue where it varies; elsewhere 0")
    num_visits: int = parameter(20, "Visits in training")
    POSITIVE = "wide", "narrow", "num_visits"


def prepare(config: Config) -> Prepared:
    """Label the trainings by how the probed cue behaved, and the probes by its value."""
    return shared.with_labels(training=["varied", "steady"], probe=_PROBES)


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


def measure(dataset: xr.Dataset) -> Summary:
    """Give the log odds of keeping the map at two probes: the sign is not the same at both."""
    result: Summary = {}
    for probe in 1, 2:
        varied, steady = dataset["log_odds"].sel(probe=probe).transpose("training", ...)
        result |= {
            f"at_probe_{probe}_varied_log_odds_median_5_95": spread(varied),
            f"at_probe_{probe}_steady_log_odds_median_5_95": spread(steady),
            f"at_probe_{probe}_share_kept_only_if_varied": share((varied > 0) & (steady < 0)),
        }
    return result


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the two trainings, and the odds over a range of probes."""
    figure, (seen, odds) = shared.panels(dataset, "Training variance", 2)
    for name, colour in ("steady", CONTROL), ("varied", EFFECT):
        training = dataset.sel(training=name)
        seen.plot(*training["cues"].values[0].T, "o", ms=3, color=colour, label=f"cue 1 {name}")
        draw_band(odds, training["log_odds"], colour)
    seen.plot(dataset["probe"][[0, -1]], [0, 0], ":", color=style.VERMILION, label="probes")
    seen.set(title="One animal's training", xlabel="cue 1", ylabel="cue 2")
    seen.legend(loc="upper left")
    odds.axhline(0, color="black", lw=0.6)
    odds.set(
        title="Below 0, the probe remaps",
        xlabel="probe's cue 1",
        ylabel="log odds of keeping the map",
    )
    return {"training-variance": figure}


def _trials(dataset: xr.Dataset) -> Iterator[Trial]:
    config = config_of(dataset)
    wide, narrow, centre = (config[name] for name in ("wide", "narrow", "far_centre"))
    cue = f"sd {wide:g} about {centre:g}, against {narrow:g} about 0"
    for probe in 1, 2:
        kept = dataset["log_odds"].sel(probe=probe) > 0
        yield Trial(
            f"a probe at {probe}, after {cue}",
            kept.sel(training="varied"),
            kept.sel(training="steady"),
        )


EXPERIMENT = shared.experiment(
    simulate,
    Config(),
    {"cues": ("training", "visit", "cue"), "log_odds": ("training", "probe")},
    name="training-variance",
    prepare=prepare,
    measure=measure,
    figures=figures,
    runs=[Run("Sanders et al., variance in training", order=27)],
    claims=[
        Claim(
            "Sanders et al., prediction",
            "Variance in training controls later remapping.",
            "Share of animals that keep their map after varied training",
            "Steady training",
            _trials,
            threshold=0.5,
        ),
    ],
)
