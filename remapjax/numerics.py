"""Small array operations that the kernels share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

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


@custom_vmap
def look_up(table: Array, index: Array) -> Array:
    """Return `table.ravel()[index]`, and stay one flat gather under `vmap`.

    On a CPU that is several times faster than the batched gather that `vmap` would make.
    """
    return take(table.ravel(), index)


@look_up.def_vmap
def _look_up_in_each(size: int, batched: Any, table: Array, index: Array) -> tuple[Array, bool]:
    if batched[0]:
        starts = jnp.arange(size, dtype=index.dtype) * (table.size // size)
        index = index if batched[1] else index[None]
        index = index + starts.reshape(-1, *[1] * (index.ndim - 1))
    return look_up(table, index), True


def materialise(arrays: Any) -> Any:
    """Make XLA compute these once and store them.

    On a CPU it ignores `optimization_barrier` when fusing, and repeats cheap work in every
    consumer, often in a form that it then cannot vectorise. It cannot fuse across a branch.
    """
    return lax.cond(lax.optimization_barrier(True), lax.optimization_barrier, lambda x: x, arrays)


def batch_last(kernel: Callable[..., Any], shared: int) -> Callable[..., Any]:
    """Turn a kernel for a batch on the last axis into a function of one item, for `vmap`.

    `vmap` puts the batch first, which leaves short inner loops that a CPU does not vectorise. The
    first `shared` arguments have no batch axis, and cannot be given one.
    """
    batch = custom_vmap(kernel)

    @batch.def_vmap
    def add_axis(size: int, batched: Any, *arguments: Any) -> tuple[Any, Any]:
        def merge(array: Array, has_axis: bool) -> Array:
            array = array if has_axis else jnp.broadcast_to(array, (size, *array.shape))
            return jnp.moveaxis(array, 0, -2).reshape(*array.shape[1:-1], -1)

        own = jax.tree.map(merge, arguments[shared:], tuple(batched[shared:]))
        results = jax.tree.map(
            lambda array: jnp.moveaxis(array.reshape(*array.shape[:-1], size, -1), -2, 0),
            batch(*arguments[:shared], *own),
        )
        return results, jax.tree.map(lambda _: True, results)

    def one(*arguments: Any) -> Any:
        own = jax.tree.map(lambda array: array[..., None], arguments[shared:])
        return jax.tree.map(lambda array: array[..., 0], batch(*arguments[:shared], *own))

    return one
