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
from remapjax.sweeps import Claim, Prepared, Range, Survey, Trial, parameter

_PAPERS = "normal_gamma_split_probability"  # Stores of 0.2.0 have none.
_MODELS = {
    _PAPERS: "The paper's model: heading as a number",
    "split_probability": "Von Mises contexts",
    "gaussian_split_probability": "Gaussians on (cos, sin)",
}


@dataclass(frozen=True, kw_only=True)
class Config(shared.ObserverConfig):
    """Sanders et al.: direction remaps a track, where headings cluster, but not an open field."""

    sharpness: float = parameter(10.0, "Von Mises concentration of headings on the track")
    num_headings: int = parameter(100, "Headings observed")
    seam: float = parameter(
        90.0, "Angle from the track at which heading, as a number, wraps", "deg"
    )
    POSITIVE = "sharpness", "num_headings"


def prepare(config: Config) -> Prepared:
    """Label the arenas and observations."""
    observations = np.arange(1, config.num_headings + 1)
    return shared.with_labels(arena=["track", "field"], observation=observations)


def _headings(key: PRNGKeyArray, config: Config) -> tuple[PRNGKeyArray, Array]:
    """Return the filter's key, and the headings on a track and in a field."""
    end_key, track_key, field_key, filter_key = jax.random.split(key, 4)
    shape, grid = (config.num_headings,), jnp.linspace(-np.pi, np.pi, 2001)
    density = jnp.exp(config.sharpness * (jnp.cos(grid) - 1))
    shares = (jnp.cumsum(density) - density / 2) / density.sum()
    wobble = jnp.interp(jax.random.uniform(track_key, shape), shares, grid)
    track = np.pi * jax.random.bernoulli(end_key, shape=shape) + wobble
    return filter_key, jnp.stack([track, jax.random.uniform(field_key, shape, maxval=2 * np.pi)])


def as_the_paper_does(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Observe each heading as a plain number, under the Normal-Gamma prior."""
    filter_key, headings = _headings(key, config)
    numbers = (headings - jnp.radians(config.seam)) % (2 * np.pi) - np.pi

    def observe(seen: Array) -> Array:
        return shared.split_probability(
            contexts.particle_filter(filter_key, seen, **config.filter())
        )

    return {_PAPERS: jax.vmap(observe)(numbers)}


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Observe headings in that way; as angles; and as Gaussian (cos, sin) pairs."""
    filter_key, both = _headings(key, config)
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

    outputs = jax.vmap(observe)(both) | as_the_paper_does(key, config)
    return outputs | {"cap_reached": outputs["cap_reached"].any()}


def measure(dataset: xr.Dataset) -> Summary:
    """Say how often each arena ends split."""
    track, field = (dataset.sel(arena=name).isel(observation=-1) for name in ("track", "field"))
    papers = {
        f"share_of_{name}s_split_by_a_normal_gamma": share(arena[_PAPERS] > 0.5)
        for name, arena in [("track", track), ("field", field)]
        if _PAPERS in dataset
    }
    return papers | {
        "share_of_tracks_split": share(track["split_probability"] > 0.5),
        "share_of_fields_split": share(field["split_probability"] > 0.5),
        "share_of_fields_split_by_a_gaussian": share(field["gaussian_split_probability"] > 0.5),
    }


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the headings, and the belief in a split under each likelihood."""
    models = {name: title for name, title in _MODELS.items() if name in dataset}
    figure, (seen, *beliefs) = shared.panels(dataset, "Track and open field", 1 + len(models))
    for name, colour in ("field", CONTROL), ("track", EFFECT):
        arena = dataset.sel(arena=name)
        degrees = (np.degrees(arena["headings"][0]) + 90) % 360 - 90
        seen.hist(degrees, range(-90, 271, 15), color=colour, alpha=0.6, label=name)
        for panel, model in zip(beliefs, models, strict=True):
            draw_band(panel, arena[model], colour, name)
    seen.set(title="One animal's headings", xlabel="heading (degrees)", ylabel="observations")
    seen.legend()
    for panel, title in zip(beliefs, models.values(), strict=True):
        panel.set(title=title, ylabel="probability of more than one context")
    return {"track-and-field": figure}


def _trials(dataset: xr.Dataset) -> Iterator[Trial]:
    track, field = (dataset[_PAPERS].isel(observation=-1).sel(arena=x) for x in ("track", "field"))
    condition = f"after {dataset.sizes['observation']} headings"
    yield Trial(condition, track > 0.5, field > 0.5, (track + field).notnull())


EXPERIMENT = shared.experiment(
    simulate,
    Config(),
    dict.fromkeys(["headings", *_MODELS], ("arena", "observation")),
    name="track-and-field",
    prepare=prepare,
    measure=measure,
    figures=figures,
    survey=Survey(
        "Sanders et al., tracks and open fields",
        shared.PRIOR
        | {
            "sharpness": (Range(3, 30, log=True), "Headings with an sd of about 35 to 10 degrees"),
            "seam": (Range(0, 90), "A track may lie at any angle to where the compass wraps"),
        },
        outputs=[_PAPERS],
        simulate=as_the_paper_does,
        order=24,
    ),
    claims=[
        Claim(
            "Sanders et al., text",
            "Direction remaps a linear track, and not an open field.",
            "the share of tracks that split, under the paper's Normal-Gamma model of heading",
            "open fields",
            _trials,
            threshold=0.5,
            removed=shared.altered(_PAPERS, lambda x: x.sel(arena="track", drop=True)),
            planted=shared.altered(_PAPERS, lambda x: 1.0 * (x["arena"] == "track")),
        ),
    ],
)
