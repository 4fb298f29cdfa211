"""Sanders et al.: heading splits a context on a linear track, and not in an open field."""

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


@dataclass(frozen=True, kw_only=True)
class Config(_contexts.ObserverConfig):
    """Sanders et al.: direction remaps a track, where headings cluster, but not an open field."""

    sharpness: float = parameter(10.0, "Von Mises concentration of headings on the track")
    num_headings: int = parameter(100, "Headings observed")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("sharpness", "num_headings")


def prepare(config: Config) -> Prepared:
    """Label the arenas and observations."""
    observations = np.arange(1, config.num_headings + 1)
    return _contexts.labelled("track_and_field", arena=["track", "field"], observation=observations)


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
            "split_probability": _contexts.split_probability(angles),
            "gaussian_split_probability": _contexts.split_probability(gaussian),
            "cap_reached": angles.cap_reached,
        }

    outputs = jax.vmap(observe)(jnp.stack([track, field]))
    return outputs | {"cap_reached": outputs["cap_reached"].any()}


def measure(dataset: xr.Dataset) -> dict[str, Any]:
    """Say how often each arena ends split."""
    track, field = (dataset.sel(arena=name).isel(observation=-1) for name in ("track", "field"))
    return {
        "share_of_tracks_split": _contexts.share(track["split_probability"] > 0.5),
        "share_of_fields_split": _contexts.share(field["split_probability"] > 0.5),
        "share_of_fields_split_by_a_gaussian": _contexts.share(
            field["gaussian_split_probability"] > 0.5
        ),
    }


EXPERIMENT = Experiment(
    simulate,
    Config(),
    dict.fromkeys(
        ["headings", "split_probability", "gaussian_split_probability"], ("arena", "observation")
    ),
    name="track-and-field",
    prepare=prepare,
    summary=_contexts.summary_of(measure),
)
