"""The times of a camera's frames: their true rate, and which are out of order or missing."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from remapjax._core.checks import InputError

_SPAN, _LONGEST_BURST = 120, 8  # Frames.
_LONGEST_SETBACK, _MOST_OUT_OF_ORDER = 1.0, 0.05  # Seconds, and a share of the frames.


class Pace(NamedTuple):
    """The seconds between frames, and how many frames have no row."""

    interval: float
    missing: int


def in_order(times: Float[np.ndarray, " time"]) -> Float[np.ndarray, " time"]:
    """Return times with NaN for the few that are out of order. A reset clock is refused."""
    rows = np.flatnonzero(np.isfinite(times))
    clock = times[rows]
    if not (np.diff(clock) < 0).any():
        return times
    # One time that is too late would otherwise put all those after it out of order.
    padded = np.concatenate([[-np.inf], clock, [np.inf, np.inf]])
    early = (clock > np.maximum(padded[2:-1], padded[3:])) & (padded[:-3] <= padded[2:-1])
    behind = clock < np.maximum.accumulate(np.where(early, -np.inf, clock))
    runs, count = ndimage.label(behind)
    lengths = np.bincount(runs, minlength=count + 2)[1:]
    frame = np.median(np.abs(np.diff(clock)))
    lost = (early | behind).sum()
    if (lengths.max() - 1) * frame > _LONGEST_SETBACK or lost > max(
        1, _MOST_OUT_OF_ORDER * len(clock)
    ):
        at = int((runs == lengths.argmax() + 1).argmax() or (np.diff(clock) < 0).argmax() + 1)
        raise InputError(
            f"times must not run backwards, but sample {rows[at]} is at {clock[at]:.3f} s, "
            f"after one at {clock[at - 1]:.3f} s"
        )
    ordered = times.copy()
    ordered[rows[early | behind]] = np.nan
    return ordered


def pace(times: Float[np.ndarray, " time"]) -> Pace:
    """Measure rising times. Later frames make up for a late one, and not for a lost one."""
    clock = np.unique(times[np.isfinite(times)])
    typical, span = float(np.median(np.diff(clock))), min(_SPAN, len(clock) // 4)
    interval = typical
    if span >= _LONGEST_BURST:
        low, mean, high = np.percentile(clock[span:] - clock[:-span], [25, 50, 75]) / span
        # Frames lost at random make the spans differ. Jitter, however large, does not.
        if (high - low) * span <= 2.5 * mean or mean > 2.5 * typical:
            interval = float(mean)
    for _ in range(3):
        lags = clock - interval * np.arange(len(clock))
        least = ndimage.minimum_filter1d(
            lags, _LONGEST_BURST, mode="nearest", origin=-_LONGEST_BURST // 2
        )
        steps = np.diff(least) / interval
        lost = np.where((steps > 0.65) & (np.diff(clock) > 1.4 * interval), np.round(steps), 0)
        # A long pause is no whole number of frames, so it says nothing of the rate.
        short = lost <= _LONGEST_BURST
        if len(clock) > 4 * _LONGEST_BURST:
            short[-_LONGEST_BURST:] = False  # There, the least lag is of too few frames.
        interval *= 1 + float((steps - lost)[short].sum() / max(1, (1 + lost[short]).sum()))
    return Pace(interval, int(lost.sum()))
