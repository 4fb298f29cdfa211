"""Partial remapping: place cells that express a belief in contexts (Sanders et al., Fig. 2A)."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from remapjax._core import checks
from remapjax._core.checks import ArrayLike, require
from remapjax.space import Arena


def remap(
    key: PRNGKeyArray, arena: Arena, centres: ArrayLike, probability: ArrayLike
) -> Float[Array, "cells xy"]:
    """Move each field to a random bin with this probability: that of a different context.

    One key gives each cell one threshold and one new place, so as the probability rises, cells
    remap one by one and stay remapped. The paper proposes the link but gives no model of it.

    Args:
        key: A JAX random key.
        arena: Where fields can move to.
        centres: (cells, xy) in metres.
        probability: From 0 to 1, such as `1 - posterior.same_context(probe, visit)`.
    """
    old = jnp.asarray(checks.points("centres", centres))
    checks.each("probability", probability, "from 0 to 1", lambda x: (x >= 0) & (x <= 1))
    checks.one_or_each("probability", probability, len(old), "cells")
    threshold_key, place_key = jax.random.split(key)
    moves = jax.random.uniform(threshold_key, (len(old),)) < jnp.asarray(probability)
    new = jax.random.choice(place_key, jnp.asarray(arena.centres), (len(old),))
    return jnp.where(moves[:, None], new, old)


def field_divergence(
    before: ArrayLike, after: ArrayLike, *, threshold: ArrayLike = 0.5
) -> Float[Array, ""]:
    """Return the share of cells whose two (bins, cells) maps correlate below `threshold`.

    Bins that are NaN in either map are skipped. A cell that is flat in just one map has diverged,
    and one that is flat in both is not counted. A field can move to where it was, so complete
    remapping scores a little under 1.
    """
    first, second = (jnp.asarray(maps, float) for maps in (before, after))
    require(
        first.ndim == 2 and first.shape == second.shape,
        f"the maps must both be (bins, cells), got shapes {first.shape} and {second.shape}",
    )
    shared = jnp.isfinite(first) & jnp.isfinite(second)

    def centred(maps: Array) -> Array:
        # From the peak first, so that a flat map gives exact zeros.
        maps -= jnp.max(maps, axis=0, where=shared, initial=-jnp.inf, keepdims=True)
        return jnp.where(shared, maps - jnp.mean(maps, axis=0, where=shared, keepdims=True), 0)

    first, second = centred(first), centred(second)
    sizes = jnp.linalg.norm(first, axis=0), jnp.linalg.norm(second, axis=0)
    kept = (first * second).sum(axis=0) > threshold * sizes[0] * sizes[1]
    return jnp.mean(~kept, where=(sizes[0] > 0) | (sizes[1] > 0), dtype=float)
