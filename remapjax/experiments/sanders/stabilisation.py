"""Sanders et al.: a map takes time to stabilise, while its context's parameters are learned."""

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
from remapjax.experiments.sanders import shared
from remapjax.experiments.sanders.shared import CONTROL, EFFECT, draw_band
from remapjax.sweeps import Claim, Prepared, Run, parameter


@dataclass(frozen=True, kw_only=True)
class Config(shared.ObserverConfig):
    """Sanders et al.: predictions in one unchanging enclosure settle with experience."""

    noise: float = parameter(0.15, "Standard deviation of the cue")
    num_visits: int = parameter(40, "Visits to the enclosure")
    POSITIVE = "noise", "num_visits"


def prepare(config: Config) -> Prepared:
    """Label the visits."""
    return shared.with_labels(visit=np.arange(1, config.num_visits + 1))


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


def measure(dataset: xr.Dataset) -> Summary:
    """Give the mean divergence early and late."""
    means = dataset.mean("seed")
    visits = sorted({1, 5, 20, dataset.sizes["visit"]} & {*dataset["visit"].values.tolist()})
    return {
        **{f"divergence_after_{n}": float(means["divergence"].sel(visit=n)) for n in visits},
        "control_final_divergence": float(means["control_divergence"][-1]),
    }


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the divergence, beside the probability of a split, which does not fall."""
    figure, (error, split) = shared.panels(dataset, "Stabilisation", 2)
    draw_band(error, dataset["control_divergence"], CONTROL, "control: only the last visit")
    draw_band(error, dataset["divergence"], EFFECT, "all visits so far")
    error.set(title="Predictions settle", ylabel="KL from truth to prediction (nats)", yscale="log")
    error.legend(loc="lower left")
    draw_band(split, dataset["split_probability"], EFFECT)
    split.set(title="Doubt about the count", ylabel="probability of more than one context")
    return {"stabilisation": figure}


EXPERIMENT = shared.experiment(
    simulate,
    Config(),
    dict.fromkeys(["divergence", "control_divergence", "split_probability"], ("visit",)),
    name="stabilisation",
    prepare=prepare,
    measure=measure,
    figures=figures,
    runs=[Run("Sanders et al., maps stabilise", order=23)],
    claims=[
        Claim(
            "Sanders et al., text",
            "A map takes time to stabilise.",
            "Fall in the divergence from truth to prediction (nats)",
            "Only the last visit is kept",
            shared.beside_control(
                "divergence", lambda divergence: divergence[:, 0] - divergence[:, -1]
            ),
        ),
    ],
)
