"""Rate maps: each cell's firing rate in each bin."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Real
from scipy import ndimage

from remapjax._core import checks
from remapjax.recordings.activity import Maps
from remapjax.recordings.recording import Recording
from remapjax.space import Arena

SMOOTHING = 0.03
MIN_SPEED = 0.02
_VALUES_AT_ONCE = 2**22


class RateMaps(NamedTuple):
    """Rate maps, and the counts behind them.

    Attributes:
        rates: (bins, cells) in Hz, smoothed. NaN in a bin that was not visited.
        counts: (bins, cells) spikes or summed activity, unsmoothed.
        occupancy: (bins,) seconds, unsmoothed.
        dropped: Tracked seconds and spikes that were left out, by cause. `Recording.summary`
            counts those that were not tracked.
    """

    rates: Float[np.ndarray, "bins cells"]
    counts: Real[np.ndarray, "bins cells"]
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
    samples: Bool[np.ndarray, " time"] | None = None,
) -> RateMaps:
    """Smooth spikes and occupancy alike, and then divide, so that a flat cell stays flat.

    A spike belongs to the nearest tracking sample. The recording's gap limit has already
    decided where there is none.

    Args:
        recording: The session.
        arena: The bins.
        smoothing: Standard deviation of the Gaussian in metres, or 0 for none. It ignores walls.
        min_speed: Samples slower than this (m/s, over 0.4 s) are left out, with their spikes.
        samples: Which samples of `recording.path` to use; all by default.
    """
    checks.non_negative("smoothing", smoothing)
    checks.require(recording.cell_names, "the recording holds tracking only, and no cells")
    num_bins, bins = arena.num_bins, sample_bins(recording, arena, min_speed)
    slow, off_arena, unused = num_bins + np.arange(3)
    bins = bins if samples is None else np.where(samples, bins, unused)
    starts, ends = recording.path.spans()
    seconds = np.bincount(bins, ends - starts, unused + 1)
    events = recording.activity.in_samples(recording.path)
    spikes = np.stack([np.bincount(bins[at], sizes, unused + 1) for at, sizes in events], axis=1)
    occupancy, counts = seconds[:num_bins], spikes[:num_bins]
    dropped = {
        "slow_s": float(seconds[slow]),
        "slow_spikes": round(spikes[slow].sum()),
        "off_arena_s": float(seconds[off_arena]),
        "off_arena_spikes": round(spikes[off_arena].sum()),
    }
    width = 0.0 if isinstance(recording.activity, Maps) else smoothing
    return RateMaps(smoothed_rates(arena, counts, occupancy, width), counts, occupancy, dropped)


def sample_bins(recording: Recording, arena: Arena, min_speed: float) -> Int[np.ndarray, " time"]:
    """Return each sample's bin. Two more bins collect the slow samples, and those off the arena."""
    checks.non_negative("min_speed", min_speed)
    bins, slow = arena.locate(recording.path.positions), arena.num_bins
    checks.require((bins >= 0).any(), "the path never enters the arena: are both in metres?")
    bins = np.where(bins < 0, slow + 1, np.where(recording.path.speeds() < min_speed, slow, bins))
    checks.require(
        (bins < slow).any(), f"the animal never moves as fast as min_speed, {min_speed:g} m/s"
    )
    return bins


def smoothed_rates(
    arena: Arena,
    counts: Real[np.ndarray, "bins cells"],
    occupancy: Float[np.ndarray, " bins"],
    smoothing: float,
) -> Float[np.ndarray, "bins cells"]:
    """Return smoothed counts over smoothed occupancy, with NaN where there is no occupancy."""
    sigma = smoothing / arena.bin_size
    radius = int(min(4 * sigma + 0.5, max(arena.mask.shape)))

    def smooth(values: np.ndarray) -> np.ndarray:
        grid = arena.to_grid(values, fill=0)
        blurred = ndimage.gaussian_filter(grid, sigma, mode="constant", radius=radius, axes=(0, 1))
        return blurred[arena.mask]

    pieces = -(-arena.mask.size * counts.shape[1] // _VALUES_AT_ONCE)
    spikes = np.hstack([smooth(part) for part in np.array_split(counts, pieces, axis=1)])
    return spikes / np.where(occupancy > 0, smooth(occupancy), np.nan)[:, None]
