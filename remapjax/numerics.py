"""Small array operations that the kernels share."""

from typing import Any

import jax.numpy as jnp
from jax import Array

UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def take(table: Array, index: Any) -> Array:
    """Return `table[index]` for indices known to be in range, with no check or wrapping."""
    return table.at[index].get(**UNCHECKED)


def dot(left: Array, right: Array) -> Array:
    """Multiply matrices at full precision; a GPU would round float32 to ten bits by default."""
    return jnp.matmul(left, right, precision="highest")


def compensated_add(total: Array, lost: Array, term: Array) -> tuple[Array, Array]:
    """Add a term by Kahan's method, returning the new total and what rounding took from it."""
    term = term + lost
    larger = total + term
    return larger, term - (larger - total)


