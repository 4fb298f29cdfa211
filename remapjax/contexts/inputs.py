"""Conversion and checks of the arguments that the context functions share."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from remapjax import checks
from remapjax.checks import ArrayLike, require
from remapjax.contexts.likelihood import Prior
from remapjax.contexts.normal_gamma import NormalGamma

CONCENTRATION = 1e-3
MAX_OBSERVATIONS = 2**24 - 1  # Counts are floats, and float32 counts no further.


def as_cues(name: str, values: ArrayLike) -> Array:
    """Return cues in JAX's precision. NaN marks one that was not observed."""
    if checks.is_traced(values):
        return jnp.asarray(values, float)
    array = checks.host_array(name, values)
    checks.each(name, array, "finite, or NaN where not observed", lambda x: ~np.isinf(x))
    most = np.sqrt(np.finfo(jnp.result_type(float)).max) / 1e4  # They will be squared.
    checks.each(name, array, f"below {most:.0e} in size", lambda x: ~(np.abs(x) > most))
    return jnp.asarray(array, float)


def as_observations(observations: ArrayLike) -> Array:
    """Return (time, dimensions) observations. A bare (time,) is one cue."""
    array = as_cues("observations", observations)
    require(
        array.ndim in (1, 2) and array.size > 0,
        f"observations must be (time, dimensions) and not empty, got shape {array.shape}",
    )
    checks.count("the number of observations", len(array), most=MAX_OBSERVATIONS)
    return array.reshape(len(array), -1)


def as_prior(prior: Any, num_dimensions: int) -> Any:
    """Return a checked prior whose parameters are arrays; `NormalGamma()` for None."""
    prior = NormalGamma() if prior is None else prior
    require(
        isinstance(prior, Prior) and not isinstance(prior, type),
        f"prior must be such as NormalGamma(), VonMises() or Mixed(...), got {prior!r:.60}",
    )
    prior.check(num_dimensions)
    # A list or plain tuple is one parameter's values, not a branch of the tree.
    return jax.tree.map(
        lambda value: jnp.asarray(value, float), prior, is_leaf=lambda x: type(x) in (list, tuple)
    )


def as_log_concentration(concentration: ArrayLike, log_concentration: ArrayLike) -> Array:
    """Return the log of the CRP's concentration, given either form or neither."""
    require(
        concentration is None or log_concentration is None,
        "give concentration or log_concentration, not both",
    )
    if log_concentration is None:
        concentration = CONCENTRATION if concentration is None else concentration
        checks.positive("concentration", concentration)
        # On the host where possible: 1e-40 is 0 in float32, but its logarithm is not.
        log_concentration = (jnp if checks.is_traced(concentration) else np).log(concentration)
    checks.finite("log_concentration", log_concentration)
    array = jnp.asarray(log_concentration, float)
    require(array.ndim == 0, f"concentration must be one number, got shape {array.shape}")
    return array
