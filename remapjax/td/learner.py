"""The TD learner of Kuo et al., Eq. 3: sampled, along a given path, or in expectation."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from remapjax import checks
from remapjax.checks import ArrayLike, require
from remapjax.numerics import compensated_add, dot, take
from remapjax.space.policy import Policy
from remapjax.space.walk import MAX_STEPS, start_walk, walk
from remapjax.td import inputs
from remapjax.td.exact import expected_update
from remapjax.td.inputs import Schedule
from remapjax.td.update import by_products, padded_cells, summed_update
from remapjax.td.values import ErrorMeter, error_over_bins, solve_values

DIVERGENCE_FACTOR = 100.0
MAX_STEPS_PER_UPDATE = 1_000_000
MAX_RECORDS = 50_000_000


class Learning(NamedTuple):
    """One learner's run.

    Attributes:
        weights: (cells,) after the last update.
        value_error: (records,) Eq. 2 after each update that `recorded_updates` lists.
        diverged: Whether an error was not finite, or over 100 times the error at w = 0.
        initial_error: Eq. 2 at w = 0.
        final_error: The mean of Eq. 2 over the last `average_last` updates, recorded or not.
        weighted_value_error: (records,) the error weighted by occupancy, or None if not asked for.
    """

    weights: Float[Array, " cells"]
    value_error: Float[Array, " records"]
    diverged: Bool[Array, ""]
    initial_error: Float[Array, ""]
    final_error: Float[Array, ""]
    weighted_value_error: Float[Array, " records"] | None

    @property
    def error_drop(self) -> Array:
        """The paper's drop proportion, (final - initial) / initial: negative if the error fell."""
        return (self.final_error - self.initial_error) / self.initial_error


class _Plan(NamedTuple):
    """What shapes a run, and so its compilation."""

    steps_per_update: int
    num_updates: int
    record_every: int | tuple[int, ...]
    average_last: int
    record_weighted: bool


def learn(
    key: PRNGKeyArray,
    features: ArrayLike,
    policy: Policy,
    rewards: ArrayLike,
    *,
    discount: ArrayLike = 0.9,
    learning_rate: ArrayLike | Schedule = 0.01,
    steps_per_update: int = 20,
    num_updates: int = 5000,
    record_every: int = 1,
    average_last: int = 1,
    record_weighted: bool = False,
    record_at: ArrayLike = None,
) -> Learning:
    """Learn values from w = 0 along a sampled path (Kuo et al., Eq. 3). `vmap` it for many.

    An update holds the weights fixed and sums its steps' terms. The path starts from the
    stationary distribution and runs on from one update to the next. The paper gives no
    parameters; the defaults are ours, and suit features from `fields.normalise`.

    Args:
        key: A JAX random key. It alone decides the path, which is `space.sample_path`'s.
        features: (bins, cells) firing of each cell in each bin, used as given.
        policy: How the animal moves.
        rewards: (bins,) paid on leaving each bin.
        discount: One number below 1, or (bins,) applied on leaving each bin. A 0 ends an episode.
        learning_rate: A number, or a function of the update's number such as an optax schedule.
        steps_per_update: The paper's T.
        num_updates: How many updates to make.
        record_every: Record the error after every so many updates, and after the last.
        average_last: How many of the last updates `final_error` averages; it takes no memory.
        record_weighted: Also record the error weighted by occupancy.
        record_at: Record after these updates instead: rising, and ending at `num_updates`.
    """
    checks.key(key)
    plan = _plan(steps_per_update, num_updates, record_every, average_last, record_weighted)
    if record_at is not None:
        plan = plan._replace(record_every=inputs.as_updates(record_at, plan.num_updates))
    task = inputs.as_task(policy, rewards, discount)
    features = inputs.as_features(features, policy.num_bins)
    return _learn(key, features, policy, *task, inputs.as_schedule(learning_rate), plan)


def learn_in_expectation(
    features: ArrayLike,
    policy: Policy,
    rewards: ArrayLike,
    *,
    discount: ArrayLike = 0.9,
    learning_rate: ArrayLike | Schedule = 0.01,
    steps_per_update: int = 20,
    num_updates: int = 5000,
    record_every: int = 1,
    average_last: int = 1,
    record_weighted: bool = False,
) -> Learning:
    """Follow the expected update, w += rate T (b - A w), with the arguments of `learn`.

    This is the noiseless learner. Sampled learners approach it as the rate falls; their mean
    error lies above its error by their own spread.
    """
    plan = _plan(steps_per_update, num_updates, record_every, average_last, record_weighted)
    task = inputs.as_task(policy, rewards, discount)
    features = inputs.as_features(features, policy.num_bins)
    return _learn_in_expectation(features, policy, *task, inputs.as_schedule(learning_rate), plan)


def learn_from_path(
    states: ArrayLike,
    features: ArrayLike,
    rewards: ArrayLike,
    *,
    discount: ArrayLike = 0.9,
    learning_rate: ArrayLike | Schedule = 0.01,
    steps_per_update: int = 20,
) -> Float[Array, "updates cells"]:
    """Return the weights after each update of Eq. 3 along a given path of bins, from w = 0.

    Update n uses `states[n * T : (n + 1) * T + 1]`; steps too few for a last update are unused.
    The other arguments are those of `learn`.
    """
    steps = checks.count("steps_per_update", steps_per_update, most=MAX_STEPS_PER_UPDATE)
    features = inputs.as_features(features)
    bins = len(features)
    checks.each(
        "states",
        states,
        f"bin numbers from 0 to {bins - 1}",
        lambda x: (x >= 0) & (x < bins) & (x == np.round(x)),
    )
    path = jnp.asarray(states).astype(jnp.int32)
    require(
        path.ndim == 1 and len(path) > steps,
        f"states must be (time,) and longer than steps_per_update, {steps}, got shape {path.shape}",
    )
    task = inputs.as_vector("rewards", rewards, bins, "bin"), inputs.as_discount(discount, bins)
    return _learn_from_path(path, features, *task, inputs.as_schedule(learning_rate), steps)


def recorded_updates(num_updates: int, record_every: int = 1) -> Int[np.ndarray, " records"]:
    """Return how many updates had been made at each entry of `Learning.value_error`."""
    checks.count("record_every", record_every)
    return np.minimum(np.arange(0, num_updates, record_every) + record_every, num_updates)


def _plan(steps: Any, updates: Any, every: Any, last: Any, weighted: Any) -> _Plan:
    steps = checks.count("steps_per_update", steps, most=MAX_STEPS_PER_UPDATE)
    updates = checks.count("num_updates", updates, most=MAX_STEPS // steps)
    every = min(checks.count("record_every", every), updates)
    require(
        updates // every <= MAX_RECORDS,
        f"{updates // every:,} records are past the limit of {MAX_RECORDS:,}: raise record_every",
    )
    last = checks.count("average_last", last, most=updates)
    return _Plan(steps, updates, every, last, bool(weighted))


@partial(jax.jit, static_argnames="plan")
def _learn(
    key: PRNGKeyArray,
    features: Float[Array, "bins cells"],
    policy: Policy,
    rewards: Float[Array, " bins"],
    discount: Array,
    rate: Partial,
    plan: _Plan,
) -> Learning:
    num_cells, steps = features.shape[1], plan.steps_per_update
    padded = jnp.pad(features, ((0, 0), (0, padded_cells(num_cells) - num_cells)))
    stream, start = start_walk(key, policy)

    def direction(update: Array, weights: Array, state: Array) -> tuple[Array, Array]:
        states = walk(stream, policy, state, update * steps, steps)
        return summed_update(padded, states, weights, rewards, discount), states[-1]

    values = solve_values(policy, rewards, discount)
    meters = [ErrorMeter.of(padded, values, shares) for shares in _weightings(policy, plan)]
    result = _run(direction, (jnp.zeros_like(padded[0]), start), meters, values, rate, plan)
    return result._replace(weights=result.weights[:num_cells])


@partial(jax.jit, static_argnames="plan")
def _learn_in_expectation(
    features: Float[Array, "bins cells"],
    policy: Policy,
    rewards: Float[Array, " bins"],
    discount: Array,
    rate: Partial,
    plan: _Plan,
) -> Learning:
    pull, push = (
        plan.steps_per_update * x for x in expected_update(features, policy, rewards, discount)
    )

    def direction(_update: Array, weights: Array, _state: None) -> tuple[Array, None]:
        return push - dot(pull, weights), None

    values = solve_values(policy, rewards, discount)
    meters = [partial(error_over_bins, features, values, s) for s in _weightings(policy, plan)]
    return _run(direction, (jnp.zeros_like(push), None), meters, values, rate, plan)


def _weightings(policy: Policy, plan: _Plan) -> list[Array | None]:
    """Return the weighting of each error to record: none for Eq. 2, then occupancy if asked for."""
    return [None, policy.stationary] if plan.record_weighted else [None]


def _run(
    direction: Callable[[Array, Array, Any], tuple[Array, Any]],
    start: tuple[Array, Any],
    meters: Sequence[Any],
    values: Float[Array, " bins"],
    rate: Partial,
    plan: _Plan,
) -> Learning:
    """Make the updates, and measure the error only where it is recorded or averaged."""

    def update(number: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        weights, state, tail = carry
        change, state = direction(number, weights, state)
        weights = weights + jnp.asarray(rate(number), weights.dtype) * change
        if plan.average_last > 1:
            tail = lax.cond(
                number >= plan.num_updates - plan.average_last,
                lambda: compensated_add(tail[0], tail[1], meters[0](weights) / plan.average_last),
                lambda: tail,
            )
        return weights, state, tail

    def record(carry: tuple[Any, ...], first: Array, length: int) -> tuple[Any, Any]:
        carry = lax.fori_loop(0, length, lambda i, carry: update(first + i, carry), carry)
        return carry, [measure(carry[0]) for measure in meters]

    zero = jnp.zeros((), values.dtype)
    carry = *start, (zero, zero)
    if isinstance(plan.record_every, tuple):
        carry, records = _record_at(plan.record_every, update, carry, meters)
    else:
        whole, rest = divmod(plan.num_updates, plan.record_every)
        firsts = plan.record_every * jnp.arange(whole, dtype=jnp.int32)
        carry, records = lax.scan(partial(record, length=plan.record_every), carry, firsts)
        if rest:
            carry, last = record(carry, jnp.int32(plan.num_updates - rest), rest)
            records = jax.tree.map(jnp.append, records, last)

    (weights, _, (tail_mean, _)), (errors, *weighted) = carry, records
    initial = dot(values, values)
    final = tail_mean if plan.average_last > 1 else errors[-1]
    # Written so that NaN counts as diverged.
    settled = (errors <= DIVERGENCE_FACTOR * initial).all() & (final <= DIVERGENCE_FACTOR * initial)
    return Learning(weights, errors, ~settled, initial, final, weighted[0] if weighted else None)


def _record_at(
    ends: tuple[int, ...], update: Callable[..., Any], carry: Any, meters: Sequence[Any]
) -> tuple[Any, list[Array]]:
    """Make the updates, and measure the weights after those listed."""

    def step(number: Array, state: Any) -> Any:
        carry, slot, records = state
        carry = update(number, carry)

        def record() -> Any:
            pairs = zip(records, meters, strict=True)
            return slot + 1, [table.at[slot].set(measure(carry[0])) for table, measure in pairs]

        due = number + 1 == take(jnp.array(ends), slot)
        return carry, *lax.cond(due, record, lambda: (slot, records))

    start = carry, jnp.int32(0), [jnp.zeros(len(ends)) for _ in meters]
    carry, _, records = lax.fori_loop(np.int32(0), np.int32(ends[-1]), step, start)
    return carry, records


@partial(jax.jit, static_argnames="steps")
def _learn_from_path(
    states: Int[Array, " time"],
    features: Float[Array, "bins cells"],
    rewards: Float[Array, " bins"],
    discount: Array,
    rate: Partial,
    steps: int,
) -> Float[Array, "updates cells"]:
    def update(weights: Array, number: Array) -> tuple[Array, Array]:
        window = lax.dynamic_slice_in_dim(states, number * steps, steps + 1)
        change = by_products(features, window, weights, rewards, discount)
        # A traced path cannot be refused, so a bin out of range spoils the weights instead.
        change = jnp.where(((window >= 0) & (window < len(features))).all(), change, jnp.nan)
        weights = weights + jnp.asarray(rate(number), weights.dtype) * change
        return weights, weights

    updates = jnp.arange((len(states) - 1) // steps, dtype=jnp.int32)
    return lax.scan(update, jnp.zeros_like(features[0]), updates)[1]
