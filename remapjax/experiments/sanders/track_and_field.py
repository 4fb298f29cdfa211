"""Sanders et al.: heading splits a context on a linear track, and not in an open field."""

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
from remapjax.experiments.sanders import shared
from remapjax.experiments.sanders.shared import CONTROL, EFFECT, draw_band, share
from remapjax.sweeps import Claim, Prepared, Run, Trial, parameter


@dataclass(frozen=True, kw_only=True)
class Config(shared.ObserverConfig):
    """Sanders et al.: direction remaps a track, where headings cluster, but not an open field."""

    sharpness: float = parameter(10.0, "Von Mises concentration of headings on the track")
    num_headings: int = parameter(100, "Headings observed")
    POSITIVE = "sharpness", "num_headings"


def prepare(config: Config) -> Prepared:
    """Label the arenas and observations."""
    observations = np.arange(1, config.num_headings + 1)
    return shared.with_labels(arena=["track", "field"], observation=observations)


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Observe headings as angles and, to show that it matters, as Gaussian (cos, sin) pairs."""
    end_key, track_key, field_key, filter_key = jax.random.split(key, 4)
    shape, grid = (config.num_headings,), jnp.linspace(-np.pi, np.pi, 2001)
    density = jnp.exp(config.sharpness * (jnp.cos(grid) - 1))
    shares = (jnp.cumsum(density) - density / 2) / density.sum()
    wobble = jnp.interp(jax.random.uniform(track_key, shape), shares, grid)
    track = np.pi * jax.random.bernoulli(end_key, shape=shape) + wobble
    field = jax.random.uniform(field_key, shape, maxval=2 * np.pi)
    circular = config.filter()
    circular["prior"] = contexts.VonMises(config.prior_shape, config.prior_rate)

    def observe(headings: Array) -> dict[str, Array]:
        angles = contexts.particle_filter(filter_key, headings, **circular)
        pairs = jnp.stack([jnp.cos(headings), jnp.sin(headings)], axis=1)
        gaussian = contexts.particle_filter(filter_key, pairs, **config.filter())
        return {
            "headings": headings % (2 * np.pi),
            "split_probability": shared.split_probability(angles),
            "gaussian_split_probability": shared.split_probability(gaussian),
            "cap_reached": angles.cap_reached,
        }

    outputs = jax.vmap(observe)(jnp.stack([track, field]))
    return outputs | {"cap_reached": outputs["cap_reached"].any()}


def measure(dataset: xr.Dataset) -> Summary:
    """Say how often each arena ends split."""
    track, field = (dataset.sel(arena=name).isel(observation=-1) for name in ("track", "field"))
    return {
        "share_of_tracks_split": share(track["split_probability"] > 0.5),
        "share_of_fields_split": share(field["split_probability"] > 0.5),
        "share_of_fields_split_by_a_gaussian": share(field["gaussian_split_probability"] > 0.5),
    }


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the headings, and the belief in a split under each likelihood."""
    figure, (seen, circular, gaussian) = shared.panels(dataset, "Track and open field", 3)
    for name, colour in ("field", CONTROL), ("track", EFFECT):
        arena = dataset.sel(arena=name)
        degrees = (np.degrees(arena["headings"][0]) + 90) % 360 - 90
        seen.hist(degrees, range(-90, 271, 15), color=colour, alpha=0.6, label=name)
        draw_band(circular, arena["split_probability"], colour, name)
        draw_band(gaussian, arena["gaussian_split_probability"], colour, name)
    seen.set(title="One animal's headings", xlabel="heading (degrees)", ylabel="observations")
    seen.legend()
    for panel, title in (circular, "Von Mises contexts"), (gaussian, "Gaussians on (cos, sin)"):
        panel.set(title=title, ylabel="probability of more than one context")
    return {"track-and-field": figure}


def _trials(dataset: xr.Dataset) -> Iterator[Trial]:
    for prefix, condition in (
        ("", "a circular likelihood"),
        ("gaussian_", "Gaussians on (cos, sin)"),
    ):
        split = dataset[f"{prefix}split_probability"].isel(observation=-1) > 0.5
        condition = f"{dataset.sizes['observation']} headings, {condition}"
        yield Trial(condition, split.sel(arena="track"), split.sel(arena="field"))


EXPERIMENT = shared.experiment(
    simulate,
    Config(),
    dict.fromkeys(
        ["headings", "split_probability", "gaussian_split_probability"], ("arena", "observation")
    ),
    name="track-and-field",
    prepare=prepare,
    measure=measure,
    figures=figures,
    runs=[Run("Sanders et al., tracks and open fields", order=24)],
    claims=[
        Claim(
            "Sanders et al., text",
            "Direction remaps a linear track, and not an open field.",
            "Share of tracks that split",
            "Open fields",
            _trials,
            threshold=0.5,
        ),
    ],
)
