"""Sanders et al.: a map takes time to stabilise, while its context's parameters are learned."""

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
    """Sanders et al.: predictions in one unchanging enclosure settle with experience."""

    noise: float = parameter(0.15, "Standard deviation of the cue")
    num_visits: int = parameter(40, "Visits to the enclosure")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("noise", "num_visits")


def prepare(config: Config) -> Prepared:
    """Label the visits."""
    return _contexts.labelled("stabilisation", visit=np.arange(1, config.num_visits + 1))


def simulate(key: PRNGKeyArray, config: Config) -> dict[str, Array]:
    """Follow an animal that accumulates its visits and, as the control, one that keeps the last."""
    cue_key, filter_key = jax.random.split(key)
    cues = config.noise * jax.random.normal(cue_key, (config.num_visits, 1))
    nodes, weights = np.polynomial.hermite_e.hermegauss(32)
    entropy = jnp.log(config.noise) + np.log(2 * np.pi * np.e) / 2
    naive = contexts.init(1, **config.filter())

    def divergence(state: contexts.State) -> Array:
        """Return the KL divergence from the true density to the predictive, by quadrature."""
        log_densities = jax.vmap(state.log_predictive)(config.noise * jnp.asarray(nodes))
        return -entropy - jnp.sum(log_densities * (weights / weights.sum()))

    def visit(state: contexts.State, cue: Array) -> tuple[contexts.State, Any]:
        state, _ = contexts.step(filter_key, state, cue)
        forgetful, _ = contexts.step(filter_key, naive, cue)
        return state, (divergence(state), divergence(forgetful), jnp.exp(state.log_num_contexts()))

    _, (learned, control, counts) = jax.lax.scan(visit, naive, cues)
    return {
        "divergence": learned,
        "control_divergence": control,
        "split_probability": counts[:, 1:].sum(axis=1),
        "cap_reached": contexts.binds(counts),
    }


def measure(dataset: xr.Dataset) -> dict[str, Any]:
    """Give the mean divergence early and late."""
    means = dataset.mean("seed")
    visits = sorted({1, 5, 20, dataset.sizes["visit"]} & {*dataset["visit"].values.tolist()})
    return {
        **{f"divergence_after_{n}": float(means["divergence"].sel(visit=n)) for n in visits},
        "control_final_divergence": float(means["control_divergence"][-1]),
    }


EXPERIMENT = Experiment(
    simulate,
    Config(),
    dict.fromkeys(["divergence", "control_divergence", "split_probability"], ("visit",)),
    name="stabilisation",
    prepare=prepare,
    summary=_contexts.summary_of(measure),
)
