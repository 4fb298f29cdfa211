"""Putting a user's cue in the units that the default prior assumes."""

from typing import NamedTuple

import numpy as np
from scipy import special

_FAR = 5.0  # In widths of the central nine tenths.
_LEAST_FOR_OUTLIERS = 8
_MOST_MISFIT = 0.05  # Nats a visit. Three equally common codes miss a bell by 0.12.


class Standardised(NamedTuple):
    """One cue, ready for the default prior.

    Attributes:
        values: (time,) with mean 0 and sd 1, outliers apart; NaN where unobserved or unused.
        centre: The mean that was taken off.
        scale: The sd that was divided by; 0 for a cue that never varies, and so is not used.
        outliers: The visits that were left out of those two.
        rounded_to: The step over which rounded values were spread, or 0.
        levels: How many different values it takes.
    """

    values: np.ndarray
    centre: float
    scale: float
    outliers: np.ndarray
    rounded_to: float
    levels: int


def standardise(cue: np.ndarray, *, is_angle: bool) -> Standardised:
    """Standardise a cue. An angle keeps its values."""
    seen, nowhere = np.sort(cue[np.isfinite(cue)]), np.zeros(0, int)
    levels = len(np.unique(seen))
    # A constant says nothing, yet each further context would be charged for learning it.
    if not len(seen) or np.ptp(seen) <= 1e-14 * abs(seen[0]):
        return Standardised(cue * np.nan, np.nan, 0.0, nowhere, 0.0, levels)
    if is_angle:
        return Standardised(cue, np.nan, 1.0, nowhere, 0.0, levels)

    # One slip such as -999 would widen the prior until the real contexts merged.
    trimmed = max(1, len(seen) // 20)
    low, high = seen[trimmed], seen[-1 - trimmed]
    reach = _FAR * (high - low) if len(seen) >= _LEAST_FOR_OUTLIERS and high > low else np.inf
    far = (cue < low - reach) | (cue > high + reach)
    centre, scale = float(np.nanmean(cue[~far])), float(np.nanstd(cue[~far]))
    values, step = _unround((cue - centre) / scale)
    return Standardised(values, centre, scale, np.flatnonzero(far), step * scale, levels)


def _unround(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Spread coarsely rounded values over their step, or each would be a context of no variance.

    Neighbouring values count as rounded if three or more of them make a bell. Codes do not.
    """
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    step = np.diff(levels).min()
    runs = np.split(np.arange(len(levels)), np.flatnonzero(np.diff(levels) > 1.001 * step) + 1)
    bells = [run for run in runs if len(run) >= 3 and _is_bell(counts[run])]
    if not bells:
        return values, 0.0
    spread = np.random.default_rng(0).uniform(-step / 2, step / 2, len(values))
    return values + spread * np.isin(values, levels[np.concatenate(bells)]), float(step)


def _is_bell(counts: np.ndarray) -> bool:
    shares, places = counts / counts.sum(), np.arange(len(counts))
    offsets = np.append(places, len(places)) - 0.5 - shares @ places
    variance = shares @ (offsets[:-1] + 0.5) ** 2
    expected = np.diff(special.ndtr(offsets / np.sqrt(max(variance - 1 / 12, variance / 2))))
    misfit = special.rel_entr(shares, np.maximum(expected, 1e-6)).sum()
    return bool(misfit < _MOST_MISFIT + (len(counts) - 2) / counts.sum())
