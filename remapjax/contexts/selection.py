"""Choosing a bank's particles from its candidates, optimally and without bias (Fearnhead 2004)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, UInt32

from remapjax.numerics import take


def select(
    word: UInt32[Array, ""], candidates: Float[Array, "rows slots"]
) -> tuple[Int[Array, " slots"], Int[Array, " slots"], Float[Array, " slots"], Float[Array, ""]]:
    """Keep as many candidates as there are columns, each at most once.

    With c such that the sum of min(1, w / c) is the number of slots, candidates above c keep
    their weight, and the rest are sampled systematically and given weight c.

    Args:
        word: The one random draw.
        candidates: Log weights; -inf where there is none.

    Returns:
        Each slot's row, column and log weight (-inf if it stays empty), normalised over the
        bank; and the log of the candidates' total weight.
    """
    rows, slots = candidates.shape
    precision = np.finfo(candidates.dtype)
    top = candidates.max()
    top = jnp.where(jnp.isneginf(top), 0, top)
    # Lifted near the largest float, weights span 160 nats in float32 with no need for logs.
    lift = float(np.floor(np.log(precision.max / (2 * rows * slots))))
    weights = jnp.exp(candidates - top + lift)
    threshold = _threshold(weights, slots)

    # In fixed point a sure candidate spans exactly one stride, so rounding cannot drop it.
    stride = 1 << 30 - (slots - 1).bit_length()
    chances = jnp.where(weights > threshold, 1, weights / jnp.maximum(threshold, precision.tiny))
    spans = (chances * stride).astype(jnp.int32)
    totals = spans.sum(axis=0, dtype=jnp.int32)
    ends = jnp.cumsum(totals, dtype=jnp.int32)
    marks = jnp.arange(slots, dtype=jnp.int32) * stride + (word % stride).astype(jnp.int32)
    method = "compare_all" if slots <= 64 else "scan_unrolled"
    column = jnp.minimum(jnp.searchsorted(ends, marks, side="right", method=method), slots - 1)
    left, row = marks - take(ends - totals, column), jnp.zeros(slots, jnp.int32)
    for earlier in spans[:-1]:
        left -= take(earlier, column)
        row += left >= 0

    own = take(candidates.ravel(), row * slots + column) - top
    kept = jnp.maximum(own, jnp.log(threshold * np.exp(-lift / 2)) - lift / 2)
    kept = jnp.where(marks < ends[-1], kept, -jnp.inf)
    log_total = jnp.log(jnp.exp(kept).sum())
    return row, column, kept - jnp.where(ends[-1] > 0, log_total, 0), top + log_total


def _threshold(weights: Float[Array, "rows slots"], slots: int) -> Float[Array, ""]:
    """Find c by fixed-point iteration, which falls to it. It is 0 if every candidate fits."""

    def lower(state: Any) -> Any:
        threshold, heavy, _ = state
        light = weights <= threshold
        now_heavy = jnp.sum(~light, dtype=weights.dtype)
        share = jnp.sum(weights, where=light) / jnp.maximum(slots - now_heavy, 1)
        # A little high, so that rounding never asks for more slots than there are.
        share *= 1 + 16 * np.finfo(weights.dtype).eps
        return jnp.minimum(share, threshold), now_heavy, now_heavy > heavy

    crowded = jnp.sum(weights > 0) > slots
    start = jnp.where(crowded, jnp.inf, 0).astype(weights.dtype), -jnp.ones((), weights.dtype), crowded
    return lax.while_loop(lambda state: state[2], lower, start)[0]
