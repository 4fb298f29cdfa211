"""Sanders et al., Figure 2: a distinction between two enclosures is learned, not given."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import contexts, fields, space
from remapjax.experiments import _contexts
from remapjax.experiments._contexts import first_pair, share, spread
from remapjax.sweeps import Experiment, Prepared, parameter


@dataclass(frozen=True, kw_only=True)
class Config(_contexts.TwoBoxConfig):
    """Sanders et al., Figure 2: remapping between a square and a circle grows with experience."""

    num_cells: int = parameter(50, "Place cells that express the belief")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("num_cells")


def prepare(config: Config) -> Prepared:
    """Label the pairs and visits."""
    pairs, visits = np.arange(1, config.num_pairs + 1), np.arange(1, 2 * config.num_pairs + 1)
    return _contexts.labelled("lever", pair=pairs, visit=visits)


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Run one animal through different enclosures and, as the control, identical ones."""
    cue_key, filter_key, field_key, remap_key = jax.random.split(key, 4)
    arena = space.Arena.box(bin_size=0.1)
    centres = jax.random.uniform(field_key, (config.num_cells, 2))

    def divergence(probability: Array) -> Array:
        moved = contexts.remap(remap_key, arena, centres, probability)
        maps = (fields.place_cells(arena.centres, at) for at in (centres, moved))
        return contexts.field_divergence(*maps)

    def observe(cues: Array) -> dict[str, Array]:
        posterior = contexts.particle_filter(filter_key, cues, record="weights", **config.filter())
        apart = 1 - posterior.same_as_previous()[1::2]
        return {
            "log_odds": _contexts.exact_log_odds(cues, **config.model()),
            "split_probability": _contexts.split_probability(posterior)[1::2],
            "field_divergence": jax.lax.map(divergence, jnp.clip(apart, 0, 1)),
            "cap_reached": posterior.cap_reached,
        }

    cues = _contexts.two_boxes(cue_key, config)
    both = jax.vmap(observe)(cues)
    outputs = {"cues": cues[0, :, 0], "cap_reached": both.pop("cap_reached").any()}
    for name, (effect, control) in both.items():
        outputs |= {name: effect, f"control_{name}": control}
    return outputs


def measure(dataset: xr.Dataset) -> dict[str, Any]:
    """Say when the exact odds cross, and how closely the filter follows."""
    exact, found = (
        first_pair(dataset["log_odds"] > 0),
        first_pair(dataset["split_probability"] > 0.5),
    )
    last = dataset.isel(pair=-1)
    return {
        "exact_crossing_pair_median_5_95": spread(exact),
        "filter_crossing_pair_median_5_95": spread(found),
        "share_of_filters_that_split": share(found < np.inf),
        "share_within_one_pair_of_exact": share((exact <= found + 1) & (found <= exact + 1)),
        "control_share_that_split": share((dataset["control_split_probability"] > 0.5).any("pair")),
        "final_field_divergence": float(last["field_divergence"].mean()),
        "control_final_field_divergence": float(last["control_field_divergence"].mean()),
    }


_CURVES = "log_odds", "split_probability", "field_divergence"
EXPERIMENT = Experiment(
    simulate,
    Config(),
    {"cues": ("visit",)} | {f"{p}{name}": ("pair",) for name in _CURVES for p in ("", "control_")},
    name="lever",
    prepare=prepare,
    summary=_contexts.summary_of(measure),
)
