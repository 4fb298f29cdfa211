"""The standard TD workload, and timing."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

LEARNERS, SIDE, REACH, CELLS, STEPS = 1024, 32, 4, 48, 32
DISCOUNT, RATE = 0.9, 0.01


class Task(NamedTuple):
    """32 x 32 bins with up to 81 successors each, 48 place cells and three rewards."""

    transitions: np.ndarray
    features: np.ndarray
    rewards: np.ndarray


def standard_task() -> Task:
    """Build the task in plain NumPy."""
    squares = np.argwhere(np.ones((SIDE, SIDE)))
    x, y = (np.abs(axis[:, None] - axis) for axis in squares.T)
    transitions = (np.maximum(x, y) <= REACH) * np.exp(-(x**2 + y**2) / 8)
    transitions /= transitions.sum(axis=1, keepdims=True)

    def bumps(centres: Any, width: float) -> np.ndarray:
        offsets = (squares[:, None] + 0.5) / SIDE - centres
        return np.exp(-(offsets**2).sum(axis=-1) / (2 * width**2))

    features = bumps(np.random.default_rng(0).random((CELLS, 2)), 0.1)
    features /= np.sqrt((features**2).sum(axis=1).mean())
    rewards = bumps([(0.25, 0.3), (0.72, 0.25), (0.55, 0.75)], 0.05).sum(axis=1)
    # Row-major: column-major features would slow the baselines several times, with no warning.
    return Task(transitions, np.ascontiguousarray(features, np.float32), rewards.astype(np.float32))


def timed(run: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the least time of several calls, and the last result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        best = min(best, time.perf_counter() - start)
    return best, result


def time_jax(function: Callable[..., Any], *arguments: Any, repeats: int) -> tuple[dict, Any]:
    """Compile a function and time it apart from that."""
    import jax

    arguments = jax.device_put(arguments)
    compiling, program = timed(lambda: jax.jit(function).lower(*arguments).compile())
    seconds, result = timed(lambda: jax.block_until_ready(program(*arguments)), repeats)
    device = jax.devices()[0]
    figures = {"seconds": seconds, "compile": compiling, "device": device.device_kind}
    if peak := (device.memory_stats() or {}).get("peak_bytes_in_use"):
        figures["device_mb"] = peak / 1e6
    return figures, result
