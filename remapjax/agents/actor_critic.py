"""An actor-critic whose place fields learn from the TD error.

    V = w . psi(s),   pi = softmax(U psi(s)),   delta = r + discount (1 - done) V(s') - V(s)
    loss = -stop_gradient(delta) (V(s) + log pi(a | s))

Kuo et al. name the lack of policy improvement as their first limitation. Kumar, Bordelon,
Zavatone-Veth and Pehlevan (2025) study a model of this kind.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from remapjax import checks
from remapjax.agents import maze
from remapjax.checks import ArrayLike, require
from remapjax.numerics import batch_last, dot, materialise, take
from remapjax.space import Arena
from remapjax.space.walk import random_words

MAX_CELLS = 10_000
_MOST_UNROLLED_CELLS = 64


class Agent(NamedTuple):
    """What an agent learns.

    Attributes:
        critic: (cells,) w.
        actor: (4, cells) U, for steps along +x, -x, +y and -y.
        centres: (xy, cells) in metres.
        log_widths: (cells,) the log of each field's standard deviation in metres.
    """

    critic: Any
    actor: Any
    centres: Any
    log_widths: Any


class Outcome(NamedTuple):
    """One agent's run.

    Attributes:
        goals_reached: (records,) how many in each equal part of the run.
        centres: (cells, xy) at the end, in metres.
        widths: (cells,) at the end, in metres.
        policy: (bins, 4) the final chance of a step along +x, -x, +y and -y.
        values: (bins,) the critic's final estimate.
        path_over_shortest: The final policy's exact steps for each goal, over the least possible.
        success: Its exact chance of reaching the goal within `max_episode_steps`.
        collapsed: Whether that chance is under 90%, or the parameters are not finite.
    """

    goals_reached: Int[Array, " records"]
    centres: Float[Array, "cells xy"]
    widths: Float[Array, " cells"]
    policy: Float[Array, "bins 4"]
    values: Float[Array, " bins"]
    path_over_shortest: Float[Array, ""]
    success: Float[Array, ""]
    collapsed: Bool[Array, ""]


class _Plan(NamedTuple):
    """What shapes a run, and so its compilation."""

    optimiser: Callable[[Any], Any]
    records: int
    steps_per_record: int
    max_episode_steps: int


class _Floor(NamedTuple):
    """What all agents share."""

    places: Any
    moves: Any
    walls: maze.Walls | None


def actor_critic(
    key: PRNGKeyArray,
    arena: Arena,
    goal: ArrayLike,
    centres: ArrayLike,
    *,
    width: ArrayLike = 0.2,
    discount: ArrayLike = 0.9,
    critic_rate: ArrayLike = 0.1,
    actor_rate: ArrayLike = 0.3,
    centre_rate: ArrayLike = 0.003,
    width_rate: ArrayLike = 0.1,
    random_sign: ArrayLike = False,
    optimiser: Callable[[Any], Any] = optax.sgd,
    num_steps: int = 40_000,
    num_records: int = 40,
    max_episode_steps: int = 200,
) -> Outcome:
    """Learn to reach a goal, with one optimiser step for each move. `vmap` it for many agents.

    The goal's bin pays 1 and ends an episode. Episodes start anywhere else, and one key gives the
    same starts at any setting. Rates of 0 for the centres and widths freeze the fields.

    Args:
        key: A JAX random key.
        arena: Any connected floor. A field's distances go round its walls.
        goal: (xy,) in metres.
        centres: (cells, xy) where the fields start, in metres.
        width: Their first standard deviation, in metres: one number, or one for each cell.
        discount: For each step.
        critic_rate: Learning rate of w.
        actor_rate: Learning rate of U.
        centre_rate: Learning rate of the centres.
        width_rate: Learning rate of the log widths.
        random_sign: The control: at each step, flip the fields' gradient or not, at random.
        optimiser: Makes an optax optimiser from a rate, as `optax.sgd` and `optax.adam` do.
        num_steps: Moves in all.
        num_records: Parts in which goals are counted. It must divide `num_steps`.
        max_episode_steps: An episode starts again after so many moves.
    """
    checks.key(key)
    start = jnp.asarray(checks.points("centres", centres), float)
    cells = checks.count("the number of cells", len(start), most=MAX_CELLS)
    checks.positive("width", width)
    checks.one_or_each("width", width, cells, "cells")
    checks.each("discount", discount, "from 0 to 1", lambda x: (x >= 0) & (x <= 1))
    rates = {
        "critic_rate": critic_rate,
        "actor_rate": actor_rate,
        "centre_rate": centre_rate,
        "width_rate": width_rate,
    }
    for name, value in (rates | {"discount": discount, "random_sign": random_sign}).items():
        checks.non_negative(name, value)
        require(np.ndim(value) == 0, f"{name} must be one number: use jax.vmap for several")
    steps, records = checks.count("num_steps", num_steps), checks.count("num_records", num_records)
    require(steps % records == 0, f"num_records, {records}, must divide num_steps, {steps}")
    limit = checks.count("max_episode_steps", max_episode_steps, most=1_000_000)

    target = maze.goal_bin(arena, goal, limit)
    size = np.hypot(*arena.mask.shape) * arena.bin_size
    near = "in metres, within the arena's size of its middle"
    checks.each("centres", centres, near, lambda x: np.abs(x - arena.centres.mean(axis=0)) < size)
    require(
        callable(optimiser), "optimiser must make one from a rate: optax.adam, not optax.adam(0.01)"
    )

    log_widths = jnp.log(jnp.broadcast_to(jnp.asarray(width, float), cells))
    agent = Agent(jnp.zeros(cells), jnp.zeros((4, cells)), start.T, log_widths)
    settings = Agent(*(jnp.asarray(x, float) for x in rates.values())), jnp.asarray(discount, float)
    task = target, jnp.asarray(random_sign, bool), *settings
    plan = _Plan(optimiser, records, steps // records, limit)
    return _run(key, agent, task, _Floor(arena.centres, maze.moves(arena), maze.walls(arena)), plan)


@partial(jax.jit, static_argnames="plan")
def _run(key: PRNGKeyArray, agent: Agent, task: Any, floor: _Floor, plan: _Plan) -> Outcome:
    streams, goal, moves = jax.random.bits(key, (2, 2), jnp.uint32), task[0], floor.moves
    agent, goals = batch_last(partial(_learn, plan), shared=1)(floor, streams, agent, task)
    widths, everywhere = jnp.exp(agent.log_widths), jnp.arange(len(moves), dtype=jnp.int32)
    firing = _fire(jax.tree.map(lambda x: x[..., None], agent), floor, everywhere)[0].T
    policy = jax.nn.softmax(dot(firing, agent.actor.T))
    length, success = maze.evaluate(policy, moves, goal, plan.max_episode_steps)
    success = jnp.where(goal < 0, jnp.nan, success)
    ratio = length / success / (maze.shortest_paths(moves, goal).sum() / (len(moves) - 1))
    values = dot(firing, agent.critic)
    return Outcome(
        goals, agent.centres.T, widths, policy, values, ratio, success, ~(success >= 0.9)
    )


def _learn(
    plan: _Plan, floor: _Floor, streams: Array, agent: Agent, task: Any
) -> tuple[Agent, Array]:
    """Run agents that lie along the last axis of every array but the floor's."""
    goal, random_sign, rates, discount = task

    def each(method: str) -> Callable[..., Any]:
        def apply(rate: Array, *arguments: Any) -> Any:
            return getattr(plan.optimiser(rate), method)(*arguments)

        return jax.vmap(apply, -1, -1)

    def restart(episode: Array) -> Array:
        start = (random_words(streams[0], episode) % (len(floor.moves) - 1)).astype(jnp.int32)
        return start + (start >= goal)

    def step(time: Array, carry: Any) -> Any:
        agent, states, here, episode, age, reached = carry
        word = materialise(random_words(streams[1], jnp.full_like(episode, time)))
        gradient, there = _gradient(agent, floor, here, word, goal, discount)
        sign = materialise(jnp.where(random_sign & (word & 1 == 1), -1.0, 1.0))
        gradient = gradient._replace(
            centres=gradient.centres * sign[None, None], log_widths=gradient.log_widths * sign[None]
        )
        changes, states = zip(*map(each("update"), rates, gradient, states, agent), strict=True)
        agent = optax.apply_updates(agent, Agent(*changes))
        over = (there == goal) | (age + 1 >= plan.max_episode_steps)
        episode, age = episode + over, jnp.where(over, 0, age + 1)
        here = jnp.where(over, restart(episode), there)
        return agent, states, here, episode, age, reached + (there == goal)

    def record(carry: Any, first: Array) -> Any:
        *carry, reached = lax.fori_loop(
            0, plan.steps_per_record, lambda i, carry: step(first + i, carry), (*carry, zeros)
        )
        return tuple(carry), reached

    zeros, episode = jnp.zeros_like(goal), jnp.zeros_like(goal, jnp.uint32)
    start: Any = agent, tuple(map(each("init"), rates, agent)), restart(episode), episode, zeros
    firsts = plan.steps_per_record * jnp.arange(plan.records, dtype=jnp.int32)
    (agent, *_), reached = lax.scan(record, start, firsts)
    return agent, reached


def _fire(agent: Agent, floor: _Floor, bins: Array) -> tuple[Array, Array, Array]:
    """Return the firing, the offsets from the centres, and the squared distances in widths."""
    x, y = materialise([take(floor.places[:, axis], bins) for axis in range(2)])
    offsets = x[None] - agent.centres[0], y[None] - agent.centres[1]
    squares = offsets[0] ** 2 + offsets[1] ** 2
    if floor.walls is not None:
        squares += materialise(floor.walls.added(bins[None], *agent.centres))
    squares *= jnp.exp(-2 * agent.log_widths)
    return jnp.exp(-0.5 * squares), jnp.stack(offsets), squares


def _gradient(
    agent: Agent, floor: _Floor, here: Array, word: Array, goal: Array, discount: Array
) -> tuple[Agent, Array]:
    """Choose a move, and return the gradient of the loss, written out, and the next bin."""
    precision = jnp.exp(-2 * agent.log_widths)
    firing, offsets, squares = _fire(agent, floor, here)
    logits = _weigh(agent.actor, firing[None])
    chances = jnp.exp(logits - reduce(jnp.maximum, logits)[None])
    chances = chances / reduce(jnp.add, chances)[None]
    draw = (word >> 8).astype(chances.dtype) / 2**24
    below = chances[0], chances[0] + chances[1], chances[0] + chances[1] + chances[2]
    action = reduce(jnp.add, [(draw >= total).astype(jnp.int32) for total in below])
    there = take(floor.moves.ravel(), 4 * here + action)
    ahead = discount * _weigh(agent.critic, _fire(agent, floor, there)[0])
    error = jnp.where(there == goal, 1, ahead) - _weigh(agent.critic, firing)

    # The loss's derivatives by the value, by the logits, and by each cell's log firing.
    by_value = -error[None]
    by_logit = by_value * ((jnp.arange(4)[:, None] == action[None]) - chances)
    by_value, by_logit = materialise((by_value, by_logit))
    by_cell = firing * (
        by_value * agent.critic + sum(by_logit[a, None] * agent.actor[a] for a in range(4))
    )
    by_cell, by_value, by_logit = materialise((by_cell, by_value, by_logit))
    actor = by_logit[:, None] * firing[None]
    return Agent(
        by_value * firing, actor, (by_cell * precision)[None] * offsets, by_cell * squares
    ), there


def _weigh(weights: Array, firing: Array) -> Array:
    """Sum over cells, the last axis but one. Spelled out, it is one vectorised loop on a CPU."""
    cells = weights.shape[-2]
    if cells > _MOST_UNROLLED_CELLS:
        return (weights * firing).sum(axis=-2)
    return materialise(sum(weights[..., cell, :] * firing[..., cell, :] for cell in range(cells)))
