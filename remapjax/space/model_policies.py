"""Policies that need no data: a random walk, and one drawn to goals."""

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse import csgraph

from remapjax._core import checks
from remapjax._core.checks import ArrayLike
from remapjax.space.arena import Arena
from remapjax.space.policy import Policy


def random_walk(arena: Arena) -> Policy:
    """Step to one of the four neighbouring bins at random; a step into a wall stays put.

    The stationary distribution is uniform.

    Examples:
        >>> from remapjax import space
        >>> policy = space.random_walk(space.Arena.box(1.0, bin_size=0.5))
        >>> policy.to_matrix()[0].tolist()
        [0.5, 0.25, 0.25, 0.0]
    """
    return _stay_otherwise(_moves(arena))


def goal_seeking(arena: Arena, goals: ArrayLike, *, reach: float = 0.2) -> Policy:
    """Walk at random, but be slow to step away from the nearest goal (a Metropolis walk).

    Time in a bin is proportional to exp(-distance / reach), where distance is the length of the
    shortest four-neighbour route to a goal, round any walls.

    Args:
        arena: Where the animal walks.
        goals: (goals, xy) in metres.
        reach: In metres. A short reach keeps the animal close to the goals.
    """
    points: Float[np.ndarray, "goals xy"] = checks.points(
        "goals", checks.host_array("goals", goals)
    )
    arena.require_inside("goal", points)
    checks.positive("reach", reach)
    goal_bins = np.linalg.norm(arena.centres[:, None] - points, axis=-1).argmin(axis=0)
    moves = _moves(arena)
    steps = csgraph.dijkstra(moves, indices=goal_bins, unweighted=True, min_only=True)
    away = steps[moves.col] > steps[moves.row]
    moves.data[away] *= np.exp(-arena.bin_size / reach)
    return _stay_otherwise(moves)


def _moves(arena: Arena) -> sparse.coo_array:
    """Give a quarter to each move between neighbouring floor bins."""
    numbers = arena.numbers.astype(np.int32)
    low = np.concatenate([numbers[:-1].ravel(), numbers[:, :-1].ravel()])
    high = np.concatenate([numbers[1:].ravel(), numbers[:, 1:].ravel()])
    pairs = np.stack([low, high])[:, (low >= 0) & (high >= 0)]
    sources, targets = np.hstack([pairs, pairs[::-1]])
    shape = arena.num_bins, arena.num_bins
    return sparse.coo_array((np.full(len(sources), 0.25), (sources, targets)), shape=shape)


def _stay_otherwise(moves: sparse.coo_array) -> Policy:
    return Policy.from_matrix(moves + sparse.diags_array(1 - moves.sum(axis=1)))
