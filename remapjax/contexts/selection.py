"""Choosing each bank's particles from its candidates, without bias (Fearnhead 2004).

All banks are handled at once in long flat arrays: XLA does not vectorise a loop of 32 or fewer.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, UInt32

from remapjax.numerics import look_up, materialise


class Selection(NamedTuple):
    """The candidate in each slot of each bank.

    Attributes:
        rows: (particles,) its row among the bank's candidates.
        columns: (particles,) its column.
        log_shares: (particles,) its weight within the bank; -inf in a slot that stays empty.
        log_totals: (banks,) the weight of the whole bank.
    """

    rows: Array
    columns: Array
    log_shares: Array
    log_totals: Array


def select(
    words: UInt32[Array, " banks"], candidates: Float[Array, "banks rows slots"]
) -> Selection:
    """Keep in each bank as many candidates as it has columns, each at most once.

    With c such that the sum of min(1, w / c) is the number of slots, candidates above c keep
    their weight, and the rest are sampled systematically and given weight c.

    Args:
        words: One random draw for each bank.
        candidates: Log weights; -inf where there is none.
    """
    banks, rows, slots = candidates.shape
    candidates, precision = materialise(candidates.reshape(banks, -1)), np.finfo(candidates.dtype)
    top = candidates.max(axis=1, keepdims=True, initial=precision.min)
    # Lifted near the largest float, weights span 160 nats in float32 with no need for logs.
    lift = float(np.floor(np.log(precision.max / (2 * rows * slots))))
    weights = jnp.exp(candidates - top + lift)
    threshold = _threshold(weights, slots)

    # In fixed point a sure candidate spans exactly one stride, so rounding cannot drop it.
    stride = 1 << 30 - (slots - 1).bit_length()
    spans = jnp.where(weights > threshold, 1, weights / jnp.maximum(threshold, precision.tiny))
    spans = materialise((spans * stride).astype(jnp.int32))
    totals = sum(jnp.split(spans, rows, axis=1))
    ends = jnp.cumsum(totals, axis=1, dtype=jnp.int32)
    offsets = (words % stride).astype(jnp.int32)
    marks = jnp.arange(slots, dtype=jnp.int32)[None] * stride + offsets[:, None]
    starts, ends, marks = materialise((ends - totals, ends, marks))

    bank = np.repeat(np.arange(banks, dtype=np.int32), slots)
    column = materialise(_find(starts, marks.ravel(), bank))
    left = marks.ravel() - look_up(starts, bank * slots + column)
    first, row = bank * rows * slots + column, jnp.zeros_like(column)
    for earlier in range(rows - 1):
        left -= look_up(spans, first + earlier * slots)
        row += left >= 0
    row = materialise(row)

    own = look_up(weights, first + row * slots).reshape(banks, slots)
    kept = jnp.where(marks < ends[:, -1:], jnp.maximum(own, threshold), 0)
    total = kept.sum(axis=1, keepdims=True)
    part, whole = materialise((kept.ravel(), jnp.maximum(total, precision.tiny).repeat(slots)))
    # A share below 1e-38 is no float32; but a difference of logs would blur a share near 1.
    shares = jnp.where(part > 1e-30 * whole, jnp.log(part / whole), jnp.log(part) - jnp.log(whole))
    # The lift comes off as it was rounded, or every step would add the same small error.
    heaviest = jnp.maximum(weights.max(axis=1), precision.tiny)
    return Selection(row, column, materialise(shares), top[:, 0] + jnp.log(total[:, 0] / heaviest))


def _find(
    starts: Int[Array, "banks slots"], marks: Int[Array, " particles"], bank: np.ndarray
) -> Int[Array, " particles"]:
    """Return the last column of its bank that starts at or before each mark, by bisection."""
    slots, column = starts.shape[1], jnp.zeros_like(marks)
    for power in reversed(range((slots - 1).bit_length())):
        further = jnp.minimum(column + (1 << power), slots - 1)
        column = jnp.where(look_up(starts, bank * slots + further) <= marks, further, column)
    return column


def _threshold(weights: Float[Array, "banks candidates"], slots: int) -> Float[Array, "banks 1"]:
    """Find c by fixed-point iteration, which falls to it. It is 0 where every candidate fits.

    Stopping a little above c leaves a slot empty now and then, and adds no bias.
    """
    # A little high, so that rounding never asks for more slots than there are.
    margin = 1 + 16 * np.finfo(weights.dtype).eps
    one = jnp.ones((), weights.dtype)

    def split_at(level: Array) -> tuple[Array, Array]:
        parts = jnp.split(weights, 2 - weights.shape[1] % 2, axis=1)  # Halves what is stored.
        heavy = materialise(sum(jnp.where(part > level, one, 0) for part in parts))
        light = materialise(sum(jnp.where(part > level, 0, part) for part in parts))
        return heavy.sum(axis=1, keepdims=True), light.sum(axis=1, keepdims=True)

    def lower(state: Any) -> Any:
        level, _ = state
        heavy, light = split_at(level)
        following = jnp.minimum(margin * light / jnp.maximum(slots - heavy, 1), level)
        return following, (following < 0.7 * level).any()

    total = weights.sum(axis=1, keepdims=True)
    start = jnp.where(split_at(0 * one)[0] > slots, margin * total / slots, 0)
    return lax.while_loop(lambda state: state[1], lower, (start, True))[0]
