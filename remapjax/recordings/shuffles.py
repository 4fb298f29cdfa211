"""Rate maps with the link between activity and place broken, as a null for any measure of them."""

import itertools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy import sparse

from remapjax._core import checks
from remapjax._core.checks import require
from remapjax.recordings.activity import Maps
from remapjax.recordings.maps import MIN_SPEED, SMOOTHING, sample_bins, smoothed_rates
from remapjax.recordings.recording import Recording
from remapjax.space import Arena

LEAST_SHIFT = 20.0
_VALUES_AT_ONCE = 2**22


def shuffled_maps(
    recording: Recording,
    arena: Arena,
    *,
    shuffles: int = 100,
    seed: int = 0,
    smoothing: float = SMOOTHING,
    min_speed: float = MIN_SPEED,
) -> Float[np.ndarray, "shuffles bins cells"]:
    """Return rate maps with the activity shifted in time against the path, round in a circle.

    Each cell keeps its rate and its bursts. Only the samples that `rate_maps` uses take part, and
    a shift is at least 20 s of them from either end, or a quarter of them if that is less.

    Args:
        recording: The session.
        arena: The bins.
        shuffles: How many shifts.
        seed: Decides them.
        smoothing: As for `rate_maps`.
        min_speed: As for `rate_maps`.
    """
    blocks = in_blocks(recording, arena, shuffles, seed, smoothing, min_speed)
    return np.concatenate(list(blocks), axis=-1)


def in_blocks(
    recording: Recording, arena: Arena, shuffles: int, seed: int, smoothing: float, min_speed: float
) -> Iterator[Float[np.ndarray, "shuffles bins _cells"]]:
    """Yield `shuffled_maps` a few cells at a time."""
    require(not isinstance(recording.activity, Maps), "ready-made rate maps cannot be shuffled")
    require(recording.cell_names, "the recording holds tracking only, and no cells")
    checks.count("shuffles", shuffles, most=100_000)
    path, bins = recording.path, sample_bins(recording, arena, min_speed)
    used = bins < arena.num_bins
    bins, length = bins[used], int(used.sum())
    least = min(round(LEAST_SHIFT / path.frame_interval), length // 4)
    shifts = np.random.default_rng(seed).integers(least, length - least, shuffles, endpoint=True)
    # The animal stays in a bin for many samples, so running totals at the changes are enough.
    firsts = np.flatnonzero(np.diff(bins, prepend=-1))
    edges = np.append(firsts, length)
    visits = sparse.csr_array(
        (np.ones(len(firsts)), (bins[firsts], np.arange(len(firsts)))),
        shape=(arena.num_bins, len(firsts)),
    )

    def shifted(columns: list[np.ndarray]) -> Iterator[np.ndarray]:
        values = np.column_stack(columns)[used]
        totals = np.cumsum(np.vstack([0 * values[:1], values, values]), axis=0)
        return (visits @ np.diff(totals[edges + shift], axis=0) for shift in shifts)

    starts, ends = path.spans()
    seconds = [column[:, 0] for column in shifted([ends - starts])]
    cells = (np.bincount(at, sizes, len(used)) for at, sizes in recording.activity.in_samples(path))
    width = max(1, _VALUES_AT_ONCE // max(len(used), shuffles * arena.num_bins))
    while columns := list(itertools.islice(cells, width)):
        pairs = zip(shifted(columns), seconds, strict=True)
        yield np.stack([smoothed_rates(arena, *pair, smoothing) for pair in pairs])
