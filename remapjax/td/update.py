"""The sum in Eq. 3 of Kuo et al., written twice: the faster form depends on what `vmap` shares.

Learners that share a path and features (one seed at many rates) share one gathered block, and
their updates are matrix products. Learners on paths of their own would each copy a block to
memory and read it twice, so they read the feature table in place instead.
"""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jaxtyping import Float, Int

from remapjax.numerics import dot, take

_LANES = 8  # float32 values in an AVX2 register.
_LEAST_SLICES = 6  # With fewer, LLVM unrolls the loop over lanes instead of vectorising it.
_MOST_SLICES = 12
_MOST_UNROLLED_STEPS = 40


def by_products(
    features: Float[Array, "bins cells"],
    states: Int[Array, " time"],
    weights: Float[Array, " cells"],
    rewards: Float[Array, " bins"],
    discount: Float[Array, "..."],
) -> Float[Array, " cells"]:
    """Return the sum over steps of TD error x features, from one gathered block."""
    block, left = take(features, states), states[:-1]
    values = dot(weights, block.T)
    errors = take(rewards, left) + _discount_at(discount, left) * values[1:] - values[:-1]
    return dot(jnp.pad(errors, (0, 1)), block)  # Padding is free; slicing the block copies it.


def in_place(
    features: Float[Array, "bins cells"],
    states: Int[Array, " time"],
    weights: Float[Array, " cells"],
    rewards: Float[Array, " bins"],
    discount: Float[Array, "..."],
) -> Float[Array, " cells"]:
    """Return the same sum with no gathered block.

    XLA fuses a gather into elementwise work but not into a product or a reduction. So both sums
    are spelled out term by term, and each becomes one vectorised loop over the feature table.
    """
    width = _slice_width(len(weights))
    slices = [slice(first, first + width) for first in range(0, len(weights), width)]
    if len(slices) < _LEAST_SLICES:
        return by_products(features, states, weights, rewards, discount)
    left, entered = states[:-1], states[1:]
    discounts = jnp.reshape(_discount_at(discount, left), (-1, 1))
    partial_sums = _add(
        (discounts * take(features[:, part], entered) - take(features[:, part], left))
        * weights[None, part]
        for part in slices
    )
    errors = take(rewards, left) + dot(partial_sums, jnp.ones(width))

    def weigh(errors: Array, states: Array) -> Array:
        return _add(errors[t] * take(features, states[t]) for t in range(len(states)))

    blocks = -(-len(left) // _MOST_UNROLLED_STEPS)
    if blocks == 1:
        return weigh(errors, left)
    steps = [jnp.pad(x, (0, -len(left) % blocks)).reshape(blocks, -1) for x in (errors, left)]
    return lax.scan(lambda total, x: (total + weigh(*x), None), jnp.zeros_like(weights), steps)[0]


def padded_cells(num_cells: int) -> int:
    """Return the number of cells that `in_place` needs: silent ones fill its last slice."""
    if num_cells > 4 * _LANES:  # From here on, `in_place` gains more than the padding costs.
        num_cells = max(num_cells, _LEAST_SLICES * _LANES)
    return num_cells + -num_cells % _slice_width(num_cells)


def _slice_width(num_cells: int) -> int:
    return _LANES * -(-num_cells // (_LANES * _MOST_SLICES))


def _discount_at(discount: Array, states: Array) -> Array:
    return take(discount, states) if discount.ndim else discount


def _add(terms: Iterable[Array]) -> Array:
    """Add in pairs, so that the processor can work on several sums at once."""
    first, *rest = terms = list(terms)
    half = len(terms) // 2
    return _add(terms[:half]) + _add(terms[half:]) if rest else first


def _choose(
    products: Callable[..., Array], direct: Callable[..., Array], paths: int, sharing: int
) -> Callable[..., Array]:
    """Return the form that suits `paths` separate paths with `sharing` learners on each."""
    chosen = custom_vmap(direct if paths > 1 and sharing == 1 else products)

    @chosen.def_vmap
    def add_axis(size: int, batched: Any, *arguments: Array) -> tuple[Array, bool]:
        axes = [0 if is_batched else None for is_batched in batched]
        separate = batched[0] or batched[1]
        counts = (paths * size, sharing) if separate else (paths, sharing * size)
        wider = _choose(jax.vmap(products, axes), jax.vmap(direct, axes), *counts)
        return wider(*arguments), True

    return chosen


summed_update = _choose(by_products, in_place, paths=1, sharing=1)
"""The sum in Eq. 3, in whichever form is faster under the `vmap`s around it."""
