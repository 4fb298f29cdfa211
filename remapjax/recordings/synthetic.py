"""A simulated rat: a foraging path, and Poisson spikes from grid and place cells."""

import jax
import numpy as np

from remapjax import fields, space
from remapjax._core import checks
from remapjax.recordings.recording import Recording

_FRAME_RATE = 25.0
_PEAK_RATE, _BACKGROUND_RATE = 15.0, 0.1  # Hz.


def simulate(
    seed: int,
    *,
    arena: space.Arena | None = None,
    duration: float = 1200.0,
    num_grid_cells: int = 24,
    num_place_cells: int = 24,
) -> Recording:
    """Simulate a session, in a 1 m box by default.

    Grid spacings are 0.4 to 0.7 m, and place fields have a standard deviation of 0.1 m.

    Args:
        seed: Decides the path, the fields and the spikes.
        arena: Where the rat forages.
        duration: In seconds.
        num_grid_cells: How many grid cells.
        num_place_cells: How many place cells.
    """
    seed = checks.count("seed", seed, least=0, most=2**32 - 1)
    grids = checks.count("num_grid_cells", num_grid_cells, least=0, most=10_000)
    places = checks.count("num_place_cells", num_place_cells, least=0, most=10_000)
    arena = arena or space.Arena.box(bin_size=0.05)
    rng = np.random.default_rng(seed)
    # In float32 always, so that a seed means one rat whatever the caller's precision.
    with jax.enable_x64(False):
        key = jax.random.key(np.uint32(seed))
        path = np.asarray(space.forage(key, arena, duration=duration, frame_rate=_FRAME_RATE))
        times = np.arange(len(path)) / _FRAME_RATE
        grid_cell, place_cell = jax.jit(fields.grid_cells), jax.jit(fields.place_cells)
        trains = {}
        for cell in range(grids + places):
            centre = rng.choice(arena.centres) + arena.bin_size * rng.uniform(-0.5, 0.5, 2)
            if cell < grids:
                spacing, angle = rng.uniform(0.4, 0.7), rng.uniform(0, np.pi / 3)
                name = f"grid {cell + 1}"
                firing = grid_cell(path, centre, spacing=spacing, orientation=angle)
            else:
                name, firing = f"place {cell - grids + 1}", place_cell(path, centre)
            rates = _BACKGROUND_RATE + _PEAK_RATE * np.ravel(firing)
            spikes = np.repeat(times, rng.poisson(rates / _FRAME_RATE))
            trains[name] = spikes + rng.uniform(-0.5, 0.5, len(spikes)) / _FRAME_RATE
    return Recording.from_arrays(times, path, trains, simulated=True)
