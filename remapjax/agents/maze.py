"""An arena as four moves from each bin, and how well a policy finds a goal in it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import ConvexHull

from remapjax._core import checks
from remapjax._core.checks import ArrayLike, require
from remapjax._core.numerics import take
from remapjax.space import Arena

MAX_WALLED_BINS = 5000
STEPS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
"""The four actions, in bins along x and y."""


def moves(arena: Arena) -> Int[np.ndarray, "bins 4"]:
    """Return where each action leads. A step into a wall stays put."""
    x, y = np.moveaxis(np.argwhere(arena.mask)[:, None] + STEPS + 1, -1, 0)
    reached = np.pad(arena.numbers, 1, constant_values=-1)[x, y]
    return np.where(reached < 0, np.arange(arena.num_bins)[:, None], reached).astype(np.int32)


def goal_bin(arena: Arena, goal: ArrayLike, limit: int) -> Int[Array, ""]:
    """Return the goal's bin, refusing one that some start cannot reach within `limit` steps.

    A traced goal cannot be refused, so one that is off the floor gives -1.
    """
    require(isinstance(arena, Arena), f"arena must be a space.Arena, got {type(arena).__name__}")
    point = checks.points("goal", goal)
    require(len(point) == 1, f"there must be one goal, got {len(point)}")
    require(arena.num_bins > 1, "the arena needs a bin to start from besides the goal")
    require_connected(arena)
    if checks.is_traced(point):
        gaps = jnp.abs(jnp.asarray(arena.centres) - point).max(axis=1)
        return jnp.where(gaps.min() < 0.501 * arena.bin_size, gaps.argmin(), -1).astype(jnp.int32)
    (x, y), target = point[0], int(arena.locate(point[0]))
    require(target >= 0, f"the goal ({x:g}, {y:g}) is in a wall, or outside the arena")
    steps = csgraph.dijkstra(_graph(moves(arena)), indices=target, unweighted=True).max()
    require(
        steps <= limit,
        f"the goal is up to {steps:.0f} steps from a start, and max_episode_steps is {limit}",
    )
    return jnp.int32(target)


def _graph(moves: np.ndarray) -> sparse.csr_array:
    sources, shape = np.arange(len(moves), dtype=np.int32).repeat(4), (len(moves),) * 2
    return sparse.csr_array((np.ones(moves.size), (sources, moves.ravel())), shape=shape)


def require_connected(arena: Arena) -> None:
    """Refuse an arena that walls cut into parts: episodes start anywhere."""
    labels, parts = ndimage.label(arena.mask)
    sizes = np.bincount(labels[arena.mask])[1:]
    x, y = arena.centres[labels[arena.mask] == sizes.argmin() + 1][0]
    require(
        parts == 1,
        f"a goal cannot be reached from every start: walls cut the arena into {parts} parts, the "
        f"smallest of {sizes.min()} bins at ({x:.3g}, {y:.3g}). Open a gap, or wall that part in",
    )


class Walls(NamedTuple):
    """What stops a field from reaching through a wall.

    Attributes:
        detours: (bins, bins) how much the walls add to the squared distance, in square metres.
        nearest: (columns, rows) the floor bin nearest to each square of the grid.
        origin: The grid's corner, in metres.
        bin_size: In metres.
    """

    detours: Any
    nearest: Any
    origin: Any
    bin_size: Any

    def added(self, bins: Array, x: Array, y: Array) -> Array:
        """Return the detour from bins to the bins that hold these centres."""
        column, row = (
            jnp.clip(((place - corner) / self.bin_size).astype(jnp.int32), 0, size - 1)
            for place, corner, size in zip((x, y), self.origin, self.nearest.shape, strict=True)
        )
        home = take(self.nearest.ravel(), column * self.nearest.shape[1] + row)
        return take(self.detours.ravel(), bins * len(self.detours) + home)


def walls(arena: Arena) -> Walls | None:
    """Measure the routes round an arena's walls, or return None if nothing is in the way."""
    squares = np.argwhere(np.ones_like(arena.mask))
    corners = np.argwhere(arena.mask & ~ndimage.binary_erosion(arena.mask))[:, None] + 0.1 * STEPS
    sides = ConvexHull(corners.reshape(-1, 2)).equations
    if arena.mask.ravel()[(squares @ sides[:, :2].T + sides[:, 2] < -0.5).all(axis=1)].all():
        return None
    checks.count("the bins of an arena with inner walls", arena.num_bins, most=MAX_WALLED_BINS)
    reached, graph = moves(arena), _graph(moves(arena)).tolil()
    for first, second in (0, 2), (0, 3):  # Diagonal steps, where both ways round are open.
        one, other = reached[reached[:, first], second], reached[reached[:, second], first]
        both = (one == other) & (one != reached[:, first]) & (one != reached[:, second])
        graph[np.flatnonzero(both), one[both]] = np.sqrt(2)
    routes = csgraph.dijkstra(graph.tocsr(), directed=False)
    # Taking off the same routes with no walls leaves exactly 0 between bins in plain sight.
    x, y = (np.abs(axis[:, None] - axis) for axis in np.argwhere(arena.mask).T)
    direct = np.maximum(x, y) + (np.sqrt(2) - 1) * np.minimum(x, y)
    nearest = ndimage.distance_transform_edt(
        ~arena.mask, return_distances=False, return_indices=True
    )
    detours = np.maximum(routes**2 - direct**2, 0) * arena.bin_size**2
    return Walls(detours, arena.numbers[*nearest].astype(np.int32), arena.origin, arena.bin_size)


def shortest_paths(moves: Int[Array, "bins 4"], goal: Int[Array, ""]) -> Float[Array, " bins"]:
    """Return the fewest steps to the goal from each bin."""

    def relax(state: Any) -> Any:
        steps = jnp.minimum(state[0], 1 + state[0][moves].min(axis=1))
        return steps, (steps < state[0]).any()

    start = jnp.where(jnp.arange(len(moves)) == goal, 0.0, jnp.inf)
    return lax.while_loop(lambda state: state[1], relax, (start, True))[0]


def evaluate(
    policy: Float[Array, "bins 4"], moves: Int[Array, "bins 4"], goal: Int[Array, ""], limit: int
) -> tuple[Array, Array]:
    """Return an episode's exact mean length and chance of success, over uniform starts."""
    away = (jnp.arange(len(moves)) != goal).astype(policy.dtype)

    def step(lost: Array, _: None) -> tuple[Array, Array]:
        return away * sum(policy[:, a] * lost[moves[:, a]] for a in range(4)), lost.sum()

    lost, totals = lax.scan(step, away, length=limit)
    return totals.sum() / away.sum(), 1 - lost.sum() / away.sum()
