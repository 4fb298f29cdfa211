"""What the experiments on Sanders et al. share."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from remapjax import contexts
from remapjax.checks import require
from remapjax.sweeps import Prepared, parameter
from remapjax.sweeps.summary import number

_LEAST_CONCENTRATION = 1e-37  # A traced float32 holds no less.


@dataclass(frozen=True, kw_only=True)
class ObserverConfig:
    """The animal's prior, and the size of its filter."""

    concentration: float = parameter(1e-3, "How readily a new context is inferred: alpha")
    prior_kappa: float = parameter(0.001, "Observations' worth of belief in the prior mean of 0")
    prior_shape: float = parameter(0.01, "Shape of the Gamma prior on precision")
    prior_rate: float = parameter(0.01, "Rate of the Gamma prior on precision")
    particles_per_count: int = parameter(32, "Particles for each number of contexts")
    max_contexts: int = parameter(4, "Cap on the number of contexts")

    def __post_init__(self) -> None:
        require(
            self.concentration >= _LEAST_CONCENTRATION,
            f"concentration must be > 0, and at least {_LEAST_CONCENTRATION:g}, "
            f"got {self.concentration}",
        )
        require(self.max_contexts >= 2, f"max_contexts must be >= 2, got {self.max_contexts}")
        self.require_positive("prior_kappa", "prior_shape", "prior_rate")

    def require_positive(self, *names: str) -> None:
        """Refuse any of these fields that is not above 0."""
        for name in names:
            require(getattr(self, name) > 0, f"{name} must be > 0, got {getattr(self, name)}")

    def model(self) -> dict[str, Any]:
        """Return the options of `contexts.log_joint`."""
        prior = contexts.NormalGamma(0.0, self.prior_kappa, self.prior_shape, self.prior_rate)
        return {"prior": prior, "concentration": self.concentration}

    def filter(self) -> dict[str, Any]:
        """Return the options of `contexts.particle_filter` and `contexts.init`."""
        size = {"particles_per_count": self.particles_per_count, "max_contexts": self.max_contexts}
        return self.model() | size


@dataclass(frozen=True, kw_only=True)
class TwoBoxConfig(ObserverConfig):
    """Alternating visits to a square and a circle, as in Lever et al. (2002)."""

    separation: float = parameter(1.0, "Distance between the two enclosures' cues")
    noise: float = parameter(0.15, "Standard deviation of the cue")
    num_pairs: int = parameter(30, "Pairs of visits, one to each enclosure")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("noise", "num_pairs")


ENCLOSURES = ["different", "identical"]


def two_boxes(key: PRNGKeyArray, config: TwoBoxConfig) -> Float[Array, "enclosures time 1"]:
    """Return the cues of different enclosures and, as the control, of identical ones."""
    in_circle = jnp.arange(2 * config.num_pairs) % 2
    jitter = config.noise * jax.random.normal(key, in_circle.shape)
    return jnp.stack([config.separation * (in_circle - 0.5) + jitter, jitter])[..., None]


def exact_log_odds(cues: Float[Array, "time 1"], **model: Any) -> Float[Array, " pairs"]:
    """Return the log odds of two alternating contexts over one, after each pair of visits."""
    return contexts.log_odds(cues, np.arange(len(cues)) % 2, running=True, **model)[1::2]


def split_probability(posterior: contexts.Posterior) -> Float[Array, " time"]:
    """Return the probability of more than one context, after each visit."""
    return posterior.num_contexts[:, 1:].sum(axis=1)


def labelled(figures: str, **coords: Any) -> Prepared:
    """Return the context of a simulated experiment: its labels, and its module of `plots`."""
    return Prepared((), xr.Dataset(coords=coords, attrs={"data": "simulated", "figures": figures}))


def first_pair(holds: xr.DataArray) -> xr.DataArray:
    """Return the first pair at which something holds, or infinity if it never does."""
    return holds.idxmax("pair").where(holds.any("pair"), np.inf)


def spread(values: xr.DataArray) -> list[float | None]:
    """Return the median, 5% and 95% points over seeds. None stands for never."""
    return [number(x) for x in np.quantile(values, [0.5, 0.05, 0.95], method="inverted_cdf")]


def share(holds: xr.DataArray) -> float:
    """Return the share of seeds in which something holds."""
    return float(holds.mean())


def summary_of(measure: Any) -> Any:
    """Make a summary that counts capped runs and, for a single setting, adds `measure`'s."""

    def summary(dataset: xr.Dataset) -> dict[str, Any]:
        if "finished" in dataset and dataset["finished"].ndim == 1:
            dataset = dataset.isel(seed=dataset["finished"].values)
        capped = {
            "simulated": True,
            "runs_at_the_cap_on_contexts": int(dataset["cap_reached"].sum()),
        }
        return capped | (measure(dataset) if dataset["cap_reached"].dims == ("seed",) else {})

    return summary
