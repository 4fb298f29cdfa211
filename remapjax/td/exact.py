"""Where TD learning ends, and the best that any weights could do, without sampling."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float, Int

from remapjax.checks import ArrayLike
from remapjax.linalg import inverse_root, one_at_a_time, solve, solve_definite
from remapjax.numerics import dot
from remapjax.space.policy import Policy
from remapjax.td.inputs import as_features, as_task
from remapjax.td.values import solve_values


class Solution(NamedTuple):
    """Weights, and how well they estimate the true values.

    Attributes:
        weights: (cells,). A cell that is silent, or repeats earlier cells, gets 0.
        values: (bins,) the estimate. With overlapping fields it is more accurate than
            `features @ weights`, whose terms cancel.
        value_error: The plain sum of squares over bins (Kuo et al., Eq. 2).
        weighted_value_error: The same, with each bin weighted by its stationary probability.
        initial_error: The plain error at w = 0.
        independent_cells: How many cells the precision can tell apart; the rest get no weight.
            If it is below the number of distinct firing cells, float64 may find a lower error.
    """

    weights: Float[Array, " cells"]
    values: Float[Array, " bins"]
    value_error: Float[Array, ""]
    weighted_value_error: Float[Array, ""]
    initial_error: Float[Array, ""]
    independent_cells: Int[Array, ""]


def fixed_point(
    features: ArrayLike, policy: Policy, rewards: ArrayLike, *, discount: ArrayLike = 0.9
) -> Solution:
    """Return the weights at which the expected TD update is zero.

    They solve Psi' D (I - discount P) Psi w = Psi' D r, with D the stationary distribution. The
    result is differentiable. Arguments are as for `learn`.
    """
    rewards, discount = as_task(policy, rewards, discount)
    return _fixed_point(as_features(features, policy.num_bins), policy, rewards, discount)


def least_squares(
    features: ArrayLike, policy: Policy, rewards: ArrayLike, *, discount: ArrayLike = 0.9
) -> Solution:
    """Return the weights of least value error: the floor that no learner can pass."""
    rewards, discount = as_task(policy, rewards, discount)
    return _least_squares(as_features(features, policy.num_bins), policy, rewards, discount)


def expected_update(
    features: Float[Array, "bins cells"], policy: Policy, rewards: Array, discount: Array
) -> tuple[Float[Array, "cells cells"], Float[Array, " cells"]]:
    """Return A and b, where one step's expected term in Eq. 3 is b - A w."""
    weighted = features * jnp.asarray(policy.stationary, float)[:, None]
    change = features - jnp.reshape(discount, (-1, 1)) * policy.expect_next(features)
    # As a product, b would make vmap transpose the features.
    return dot(weighted.T, change), (rewards[:, None] * weighted).sum(axis=0)


def quick_fixed_point(
    features: Float[Array, "bins cells"], policy: Policy, rewards: Array, discount: Array
) -> Float[Array, " bins"]:
    """Return the fixed point's values for a search: `fixed_point` with Cholesky in place of QR.

    The basis is then only roughly orthonormal, which is enough to keep the digits that matter.
    """
    precision = np.finfo(features.dtype)
    rooted = lax.stop_gradient(features * jnp.sqrt(jnp.asarray(policy.stationary, float))[:, None])
    gram = dot(rooted.T, rooted)
    audible = jnp.diag(gram) > precision.tiny / precision.eps
    scales = jnp.where(audible, lax.rsqrt(jnp.diag(gram)), 0)
    shift = 2 * len(gram) * precision.eps * jnp.eye(len(gram))
    inverse = inverse_root(gram * scales[:, None] * scales[None] + shift)
    basis = dot(features, scales[:, None] * inverse)
    pull, push = expected_update(basis, policy, rewards, discount)
    return dot(basis, solve_definite(pull + precision.eps * jnp.eye(len(gram)), push))


@jax.jit
def _fixed_point(features: Array, policy: Policy, rewards: Array, discount: Array) -> Solution:
    basis, to_weights, ridge = _orthonormalise(features, policy.stationary)
    pull, push = expected_update(basis, policy, rewards, discount)
    solved = solve(pull + ridge, push)
    values = solve_values(policy, rewards, discount)
    return _score(solved, basis, to_weights, values, policy)


@jax.jit
def _least_squares(features: Array, policy: Policy, rewards: Array, discount: Array) -> Solution:
    basis, to_weights, ridge = _orthonormalise(features, jnp.ones_like(rewards))
    values = solve_values(policy, rewards, discount)
    solved = solve(dot(basis.T, basis) + ridge, dot(values, basis))
    return _score(solved, basis, to_weights, values, policy)


def _orthonormalise(
    features: Float[Array, "bins cells"], occupancy: Float[Array, " bins"]
) -> tuple[Float[Array, "bins cells"], Float[Array, "cells cells"], Float[Array, "cells cells"]]:
    """Return a basis of the features that is orthonormal under `occupancy`.

    Wide fields overlap so much that the normal equations lose every digit in float32. Also
    returned are the map from the basis's coordinates to weights, and a ridge just above rounding
    that takes up the directions which silent and duplicate cells leave empty.
    """
    # The solution is the same in any basis, so no gradient need flow through the choice of one.
    fixed = lax.stop_gradient(features)
    precision = np.finfo(features.dtype)
    peaks = jnp.abs(fixed).max(axis=0, keepdims=True)
    scales = jnp.where(peaks > jnp.sqrt(precision.tiny), 1 / peaks, 0)
    rooted = lax.stop_gradient(jnp.sqrt(occupancy))[:, None] * (fixed * scales)
    norms = jnp.linalg.norm(rooted, axis=0, keepdims=True)
    shrink = jnp.where(norms > 0, 1 / norms, 0)
    scales = scales * shrink

    inverse, ridge = _whiten(rooted * shrink)
    return dot(features * scales, inverse), scales.T * inverse, ridge


@one_at_a_time
def _whiten(columns: Array) -> tuple[Array, Array]:
    """Invert the R of unit columns stacked on a ridge, leaving out those that add nothing."""
    identity = jnp.eye(columns.shape[1])
    least = 3e-7 if columns.dtype == jnp.float32 else 1e-11

    def factorise(columns: Array) -> Array:
        return jnp.linalg.qr(jnp.vstack([columns, least * identity]), mode="r")

    # A duplicate leaves a direction of pure rounding, which would be fitted like one more cell.
    triangle = factorise(columns)
    useful = (jnp.abs(jnp.diag(triangle)) > 4 * least)[None]
    triangle = lax.cond(useful.all(), lambda: triangle, lambda: factorise(columns * useful))
    inverse = solve_triangular(triangle, identity)
    return inverse * useful, dot(least * inverse.T, least * inverse)


def _score(
    solved: Array, basis: Array, to_weights: Array, values: Array, policy: Policy
) -> Solution:
    estimate = dot(basis, solved)
    squares = (values - estimate) ** 2
    errors = squares.sum(), dot(policy.stationary, squares), dot(values, values)
    return Solution(dot(to_weights, solved), estimate, *errors, jnp.sum(jnp.diag(to_weights) != 0))
