"""Rate maps: each cell's firing rate in each bin."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from remapjax import checks
from remapjax.recordings.recording import Recording
from remapjax.space import Arena

SMOOTHING = 0.03
MIN_SPEED = 0.02


class RateMaps(NamedTuple):
    """Rate maps, and the counts behind them.

    Attributes:
        rates: (bins, cells) in Hz, smoothed. NaN in a bin that was not visited.
        counts: (bins, cells) spikes, unsmoothed.
        occupancy: (bins,) seconds, unsmoothed.
        dropped: Tracked seconds and spikes that were left out, by cause. `Recording.summary`
            counts those that were not tracked.
    """

    rates: Float[np.ndarray, "bins cells"]
    counts: Int[np.ndarray, "bins cells"]
    occupancy: Float[np.ndarray, " bins"]
    dropped: dict[str, float]

    @property
    def visited(self) -> Bool[np.ndarray, " bins"]:
        """Which bins have a rate."""
        return self.occupancy > 0


def rate_maps(
    recording: Recording,
    arena: Arena,
    *,
    smoothing: float = SMOOTHING,
    min_speed: float = MIN_SPEED,
) -> RateMaps:
    """Smooth spikes and occupancy alike, and then divide, so that a flat cell stays flat.

    A spike belongs to the nearest tracking sample. The recording's gap limit has already
    decided where there is none.

    Args:
        recording: The session.
        arena: The bins.
        smoothing: Standard deviation of the Gaussian in metres, or 0 for none. It ignores walls.
        min_speed: Samples slower than this (m/s, over 0.4 s) are left out, with their spikes.
    """
    checks.non_negative("smoothing", smoothing)
    checks.non_negative("min_speed", min_speed)
    path, num_bins = recording.path, arena.num_bins
    # Two more bins collect what is left out.
    slow, off_arena = num_bins, num_bins + 1
    bins = arena.locate(path.positions)
    checks.require((bins >= 0).any(), "the path never enters the arena: are both in metres?")
    bins = np.where(bins < 0, off_arena, np.where(path.speeds() < min_speed, slow, bins))
    starts, ends = path.spans()
    seconds = np.bincount(bins, ends - starts, num_bins + 2)
    spikes = np.stack(
        [np.bincount(bins[at], minlength=num_bins + 2) for at in recording.nearest_samples()],
        axis=1,
    )
    occupancy, counts = seconds[:num_bins], spikes[:num_bins]
    checks.require(
        occupancy.any(), f"the animal never moves as fast as min_speed, {min_speed:g} m/s"
    )

    def smooth(values: np.ndarray) -> np.ndarray:
        sigma = smoothing / arena.bin_size
        radius = int(min(4 * sigma + 0.5, max(arena.mask.shape)))
        grid = arena.to_grid(values, fill=0)
        return ndimage.gaussian_filter(grid, sigma, mode="constant", radius=radius)[arena.mask]

    exposure = np.where(occupancy > 0, smooth(occupancy), np.nan)
    rates = np.stack([smooth(cell) / exposure for cell in counts.T], axis=1)
    dropped = {
        "slow_s": float(seconds[slow]),
        "slow_spikes": int(spikes[slow].sum()),
        "off_arena_s": float(seconds[off_arena]),
        "off_arena_spikes": int(spikes[off_arena].sum()),
    }
    return RateMaps(rates, counts, occupancy, dropped)
