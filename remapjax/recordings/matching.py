"""Two phases on the same bins, with maps that are equally noisy."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from remapjax import space
from remapjax._core import checks
from remapjax._core.checks import require
from remapjax.recordings.activity import Binned, Maps
from remapjax.recordings.maps import MIN_SPEED, SMOOTHING, RateMaps, rate_maps, sample_bins
from remapjax.recordings.recording import Recording
from remapjax.recordings.study import PHASES, Session
from remapjax.space import kde

_GOLDEN = (5**0.5 - 1) / 2
_LEAST_SHARED_TIME = 0.85


class Matched(NamedTuple):
    """A session, ready to compare. Pairs are (pre, post).

    Attributes:
        arena: The bins that both phases run through, and connect.
        policies: Each phase's movement on those bins, from its whole path.
        rates: (phase, bins, cells) the maps to learn from, made of matched samples.
        whole: Each phase's maps on those bins, from all its samples.
        used: What each phase gave and lost, as pairs by name.
    """

    arena: space.Arena
    policies: tuple[space.Policy, space.Policy]
    rates: Float[np.ndarray, "2 bins cells"]
    whole: tuple[RateMaps, RateMaps]
    used: dict[str, list[float]]


def match_phases(
    session: Session,
    *,
    bin_size: float = 0.06,
    smoothing: float = SMOOTHING,
    min_speed: float = MIN_SPEED,
    step: float = kde.STEP,
    half_width: float | None = None,
    match_sampling: bool = True,
) -> Matched:
    """Put a session's phases on shared bins, and make their maps and policies.

    A map from less time, or fewer spikes, is noisier, and that alone makes it worse to learn
    from. So in each bin the phase that stayed longer is cut to the other's time, and then the
    phase with more spikes in all is thinned at random to the other's number.

    Args:
        session: The two recordings and the goals.
        bin_size: Side of a bin, in metres.
        smoothing: As for `rate_maps`.
        min_speed: As for `rate_maps`.
        step: As for `space.kde_policy`.
        half_width: As for `space.kde_policy`.
        match_sampling: Whether to cut and thin. Ready-made maps cannot be.
    """
    phases = session.pre, session.post
    paths = [phase.path for phase in phases]
    with checks.about(session.label):
        fitted = space.Arena.fit(*(path.positions for path in paths), bin_size=bin_size)
        run_through = [
            np.bincount(sample_bins(phase, fitted, min_speed), minlength=fitted.num_bins + 2)[:-2]
            > 0
            for phase in phases
        ]
        shared = run_through[0] & run_through[1]
        _require_overlap(fitted, paths)
        policies = space.kde_policies(
            fitted, paths, step=step, half_width=half_width, allowed=shared
        )
        arena = policies[0].arena
        _require_goals(arena, session.goals)

        options: dict[str, Any] = {"smoothing": smoothing, "min_speed": min_speed}
        pre, post = maps = whole = [rate_maps(phase, arena, **options) for phase in phases]
        for name, phase in zip(PHASES, whole, strict=True):
            require(phase.counts.any(), f"no cell fires in the shared bins in the {name} phase")
        kept = [1.0, 1.0]
        if match_sampling and not any(isinstance(phase.activity, Maps) for phase in phases):
            target = np.minimum(pre.occupancy, post.occupancy)
            samples = [_cut(phase, arena, min_speed, target) for phase in phases]
            maps = [
                rate_maps(phase, arena, samples=some, **options)
                for phase, some in zip(phases, samples, strict=True)
            ]
            totals = np.array(
                [_events(*x, arena, options) for x in zip(phases, samples, maps, strict=True)]
            )
            require(totals.all(), "no cell fires in the time that the phases have in common")
            kept = (totals.min() / totals).tolist()
            for index in np.flatnonzero(totals > totals.min()):
                activity: Any = phases[index].activity
                thinned = activity.thinned(np.random.default_rng(0), kept[index])
                fewer = replace(phases[index], activity=thinned)
                maps[index] = rate_maps(fewer, arena, samples=samples[index], **options)

    used: dict[str, Any] = {
        "bins_run_through": [int(bins.sum()) for bins in run_through],
        "seconds_outside_shared_bins": [phase.dropped["off_arena_s"] for phase in whole],
        "seconds_too_slow": [phase.dropped["slow_s"] for phase in whole],
        "seconds_in_shared_bins": [phase.occupancy.sum() for phase in whole],
        "seconds_in_maps": [phase.occupancy.sum() for phase in maps],
        "share_of_spikes_kept": kept,
        "empty_maps": [int((~phase.counts.any(axis=0)).sum()) for phase in maps],
    }
    rates = np.stack([phase.rates for phase in maps])
    return Matched(arena, (policies[0].policy, policies[1].policy), rates, (pre, post), used)


def _events(
    recording: Recording, samples: np.ndarray, maps: RateMaps, arena: space.Arena, options: Any
) -> float:
    """Count the events behind some maps. Their number sets the noise, and their size does not."""
    if isinstance(recording.activity, Binned) and not recording.activity.counted:
        counted = replace(recording, activity=recording.activity.as_counts())
        maps = rate_maps(counted, arena, samples=samples, **options)
    return float(maps.counts.sum())


def _cut(
    recording: Recording, arena: space.Arena, min_speed: float, target: np.ndarray
) -> Bool[np.ndarray, " time"]:
    """Mark samples that add up to the target time in each bin.

    Whole seconds are taken, from all over the recording: single frames from many passes would
    average out more noise than the other phase's few passes can.
    """
    path, bins = recording.path, sample_bins(recording, arena, min_speed)
    starts, ends = path.spans()
    turn = np.floor(path.times - path.times[0] + path.frame_interval / 4) * _GOLDEN % 1
    order = np.lexsort((turn, bins))
    bins, seconds = bins[order], (ends - starts)[order]
    before, first = np.cumsum(seconds) - seconds, np.searchsorted(bins, bins)
    within = before - before[first] + seconds / 2 < np.append(target, [0, 0])[bins]
    kept = np.empty(len(bins), bool)
    kept[order] = within | (first == np.arange(len(bins)))
    return kept


def _require_overlap(arena: space.Arena, paths: list[space.TrackedPath]) -> None:
    """One phase may keep to a part of the other's floor, but they cannot each have their own."""
    bins = [arena.locate(path.positions) for path in paths]
    entered = [arena.to_grid(np.bincount(x, minlength=arena.num_bins), fill=0) > 0 for x in bins]
    near = [ndimage.binary_dilation(x, np.ones((3, 3)))[arena.mask] for x in entered]
    shares = [near[1][bins[0]].mean(), near[0][bins[1]].mean()]
    spans = [
        "x {:.2f} to {:.2f} m and y {:.2f} to {:.2f} m".format(
            *np.percentile(path.positions, [0, 100], axis=0).T.ravel()
        )
        for path in paths
    ]
    require(
        max(shares) >= _LEAST_SHARED_TIME,
        f"the phases {'only partly' if any(shares) else 'do not'} overlap: pre spans {spans[0]}, "
        f"post spans {spans[1]}, and they spend {shares[0]:.0%} and {shares[1]:.0%} of their "
        "time near the other's path. Both must have the same scale and origin",
    )


def _require_goals(arena: space.Arena, goals: np.ndarray) -> None:
    try:
        arena.require_inside("goal", goals)
    except checks.InputError as error:
        raise checks.InputError(
            f"{error}. Goals are in metres, after scaling, and both phases must run through them"
        ) from None
