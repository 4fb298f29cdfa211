"""What a search returns, whichever way it searched."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from remapjax import checks
from remapjax.checks import require

MAX_ITERATIONS = 10_000_000


class Search(NamedTuple):
    """The course of a minimisation. Points have the structure of the start.

    Attributes:
        final: Where it ended: the last mean of a cross-entropy search, or the last step.
        best: The point of least cost that it evaluated, the start included.
        best_cost: That cost; infinity if nothing had a finite one.
        path: The start and each later mean or step, stacked on a leading axis.
        costs: (iterations + 1,) their costs. The last may be above the first.
        failures: How many evaluations were NaN or infinite.
        failed: Whether the search went nowhere, because all of its members failed, or it ended
            on a cost or gradient that was not finite.
    """

    final: Any
    best: Any
    best_cost: Array
    path: Any
    costs: Array
    failures: Array
    failed: Array


def flatten(start: Any) -> tuple[Array, Callable[[Array], Any]]:
    """Return a pytree of parameters as one vector of floats, and the way back."""
    leaves = jax.tree.map(lambda x: jnp.asarray(x, float), start, is_leaf=_is_numbers)
    for leaf in jax.tree.leaves(start):
        checks.finite("the start", leaf)
    vector, unravel = ravel_pytree(leaves)
    require(vector.size, "the start has no parameters")
    return vector, unravel


def like(name: str, value: Any, start: Any) -> Array:
    """Return one number, or a pytree that broadcasts to the start, as a vector of its length."""
    shaped = jax.tree.map(lambda x: jnp.asarray(x, float), start, is_leaf=_is_numbers)
    # A plain tuple may be one array, or one number for each array of the start.
    for is_leaf in _is_numbers, None:
        with contextlib.suppress(TypeError, ValueError):
            spread = jax.tree.map(
                lambda one, part: jax.tree.map(lambda x: jnp.broadcast_to(one, x.shape), part),
                jax.tree.map(lambda x: jnp.asarray(x, float), value, is_leaf=is_leaf),
                shaped,
            )
            return ravel_pytree(spread)[0]
    raise checks.InputError(f"{name} must be one number, or have the shape of the start")


def as_bounds(bounds: Any, start: Any) -> tuple[Array, Array]:
    """Return the least and greatest value of each parameter."""
    require(
        bounds is None or (hasattr(bounds, "__len__") and len(bounds) == 2),
        "bounds must be (lower, upper)",
    )
    limits = (-np.inf, np.inf) if bounds is None else bounds
    lower, upper = (like("a bound", limit, start) for limit in limits)
    vector, _ = flatten(start)
    if not checks.is_traced((lower, upper, vector)):
        require((lower <= upper).all(), "each lower bound must be a number, at most its upper one")
        require(
            ((lower <= vector) & (vector <= upper)).all(), "the start must be within the bounds"
        )
    return lower, upper


def scalar_cost(
    objective: Callable[..., Any], unravel: Callable[[Array], Any]
) -> Callable[..., Array]:
    """Return the objective as a function of a vector."""

    def cost(vector: Array, *key: Array) -> Array:
        try:
            value = jnp.asarray(objective(unravel(vector), *key), float)
        except jax.errors.TracerArrayConversionError as error:
            raise checks.InputError(
                "the objective must be written in JAX; for NumPy, use cross_entropy.ask and tell"
            ) from error
        require(value.shape == (), f"the objective must return one number, got shape {value.shape}")
        return value

    return cost


def warn_if_failed(search: Search, why: str) -> Search:
    """Say so where the flag is known; under `jit` it is left to the caller."""
    if not checks.is_traced(search.failed) and search.failed:
        warnings.warn(f"the search failed: {why}", RuntimeWarning, stacklevel=3)
    return search


def _is_numbers(value: Any) -> bool:
    """Tell a plain list of numbers, which is one array, from a branch of a pytree."""
    listed = type(value) in (list, tuple) and len(value) > 0
    return listed and all(isinstance(x, int | float | np.number) or _is_numbers(x) for x in value)
