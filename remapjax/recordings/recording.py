"""One session: where the animal was, and when each cell fired."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from remapjax import checks
from remapjax.checks import ArrayLike, require
from remapjax.space.tracking import MAX_GAP, MAX_SPEED, TrackedPath, as_samples

ARENA_SIZES = (0.1, 20.0)
"""The least and greatest width of a plausible arena, in metres."""
_FASTEST_MEDIAN_SPEED = 2.0


@dataclass(frozen=True, eq=False)
class Recording:
    """Spikes and tracking on one clock. Build it with `from_arrays`, `read` or `simulate`.

    Attributes:
        path: The good tracking samples, and a count of the rest.
        spike_times: Each cell's spikes, in seconds, sorted.
        cell_names: Each cell's name.
        start: Time of the first frame, tracked or not, in seconds.
        end: Time of the last frame.
        missing_frames: The number of frames that would fill the gaps in the frame times.
        untimed_spikes: The number of spikes left out because their time was not finite.
        simulated: Whether the data were simulated.
        notes: What a reader left unused.
    """

    path: TrackedPath
    spike_times: tuple[Float[np.ndarray, " _spikes"], ...]
    cell_names: tuple[str, ...]
    start: float
    end: float
    missing_frames: int
    untimed_spikes: int
    simulated: bool
    notes: tuple[str, ...] = field(compare=False)

    @classmethod
    def from_arrays(
        cls,
        times: ArrayLike,
        positions: ArrayLike,
        spike_times: Iterable[ArrayLike] | Mapping[Any, ArrayLike],
        *,
        scale: float = 1.0,
        max_gap: float = MAX_GAP,
        max_speed: float = MAX_SPEED,
        simulated: bool = False,
        notes: Iterable[str] = (),
    ) -> "Recording":
        """Check and clean a session.

        Args:
            times: (time,) of the tracking frames, in seconds.
            positions: (time, xy), or (time,) along a track. NaN marks a lost frame.
            spike_times: One array of seconds for each cell: a list, or a dict by cell name.
            scale: Metres per unit of `positions`.
            max_gap: Seconds between good frames past which tracking counts as lost.
            max_speed: Speed in m/s past which a move counts as a tracking jump.
            simulated: Label every summary and figure as simulated.
            notes: Remarks to print with the summary.
        """
        checks.positive("scale", scale)
        clock, places = as_samples(times, positions)
        _require_plausible(clock, places, scale)
        path = TrackedPath.from_samples(clock, places * scale, max_gap=max_gap, max_speed=max_speed)

        named = spike_times.items() if isinstance(spike_times, Mapping) else enumerate(spike_times)
        names, trains, untimed = [], [], 0
        for name, spikes in named:
            train = checks.host_array(f"spike_times of cell {name}", spikes)
            require(
                train.ndim > 0 and train.squeeze().ndim <= 1,
                "spike_times must hold one 1-D array of times for each cell, "
                f"but cell {name} has shape {train.shape}",
            )
            timed = np.isfinite(train)
            names.append(str(name))
            trains.append(np.sort(train[timed]))
            untimed += int((~timed).sum())
        require(trains, "a recording needs at least one cell, and spike_times is empty")
        repeated, copies = Counter(names).most_common(1)[0]
        require(copies == 1, f"{copies} cells are named {repeated}")

        start, end = map(float, clock[np.isfinite(clock)][[0, -1]])
        first, last = _recorded_span(trains, start, end)
        if (unrecorded := (clock < first) | (clock > last)).any():
            places = np.where(unrecorded[:, None], np.nan, places * scale)
            before = path.dropped["no_position"]
            path = TrackedPath.from_samples(clock, places, max_gap=max_gap, max_speed=max_speed)
            path.dropped["before_or_after_all_spikes"] = path.dropped["no_position"] - before
            path.dropped["no_position"] = before
        frames = np.diff(clock[np.isfinite(clock)]) / path.frame_interval
        missing = np.round(frames[frames > 1.9] - 1).sum()
        return cls(
            path=path,
            spike_times=tuple(trains),
            cell_names=tuple(names),
            start=start,
            end=end,
            missing_frames=max(0, int(missing) - path.dropped["no_time"]),
            untimed_spikes=untimed,
            simulated=simulated,
            notes=tuple(notes),
        )

    def nearest_samples(self) -> Iterator[Int[np.ndarray, " _spikes"]]:
        """Yield, cell by cell, the path's sample for each spike that was fired while tracked."""
        starts, ends = self.path.spans()
        for train in self.spike_times:
            samples = np.searchsorted(starts, train, side="right") - 1
            yield samples[(samples >= 0) & (train < ends[samples])]

    def summary(self) -> dict[str, Any]:
        """Say what was read and what cannot be used. `remapjax inspect` prints this."""
        path, frame = self.path, self.path.frame_interval
        starts, ends = path.spans()
        session = [self.start - frame / 2, self.end + frame / 2]
        spikes = sum(map(len, self.spike_times))
        inside = sum(int(np.ptp(np.searchsorted(train, session))) for train in self.spike_times)
        tracked = [len(samples) for samples in self.nearest_samples()]
        untracked = (starts[1:] - ends[:-1]).sum() + starts[0] - session[0] + session[1] - ends[-1]
        # Rows that are missing count as lost frames, as do rows with no good position.
        lost_frames = self.missing_frames + sum(path.dropped.values())
        low, high = path.positions.min(axis=0), path.positions.max(axis=0)
        return {
            "simulated": self.simulated,
            "cells": len(self.cell_names),
            "spikes": spikes + self.untimed_spikes,
            "duration_s": self.end - self.start,
            "frame_rate_hz": 1 / path.frame_interval,
            "x_range_m": [float(low[0]), float(high[0])],
            "y_range_m": [float(low[1]), float(high[1])],
            "median_speed_m_per_s": float(np.median(path.speeds())),
            "lost_tracking_fraction": lost_frames / (lost_frames + len(path.times)),
            "untracked_s": round(float(untracked), 6),
            "tracking_breaks": int((~path.joined).sum()),
            "dropped_frames": {**path.dropped, "missing_rows": self.missing_frames},
            "dropped_spikes": {
                "no_time": self.untimed_spikes,
                "before_or_after_tracking": spikes - inside,
                "in_tracking_gaps": inside - sum(tracked),
            },
            "silent_cells": [
                name for name, count in zip(self.cell_names, tracked, strict=True) if not count
            ],
            "notes": list(self.notes),
        }


def _require_plausible(
    times: Float[np.ndarray, " time"], positions: Float[np.ndarray, "time xy"], scale: float
) -> None:
    """Refuse positions that cannot be metres. Percentiles keep tracking jumps out of it."""
    found = np.isfinite(times) & np.isfinite(positions).all(axis=1)
    if found.sum() < 2:
        return  # TrackedPath names that cause.
    times, positions = times[found], positions[found]
    moved = np.append(True, np.diff(positions, axis=0).any(axis=1))  # Not a code for lost frames.
    width = float(np.ptp(np.percentile(positions[moved], [1, 99], axis=0), axis=0).max())
    require(width > 0, "the position never changes, so there is no path")
    advice = (
        "Give --scale (scale= in Python), the metres per position unit: 0.01 for centimetres, "
        f"or the arena's true width in metres divided by {width:.4g}"
    )
    least, most = ARENA_SIZES
    require(
        least <= width * scale <= most,
        f"at a scale of {scale:g} the path is {width * scale:.4g} m wide, and an arena is "
        f"{least:g} to {most:g} m. {advice}",
    )
    # A small box in centimetres passes for a large one in metres; the animal's speed does not.
    later = np.minimum(np.searchsorted(times, times + 0.5), len(times) - 1)
    elapsed = np.maximum(times[later] - times, 0.5)
    speed = scale * np.median(np.hypot(*(positions[later] - positions).T) / elapsed)
    require(
        speed <= _FASTEST_MEDIAN_SPEED,
        f"at a scale of {scale:g} the animal's median speed is {speed:.3g} m/s. {advice}",
    )


def _recorded_span(trains: list[np.ndarray], start: float, end: float) -> tuple[float, float]:
    """Return when the cells were being recorded, refusing spikes that are on another clock.

    Tracking that outlasts the spikes would count as silence, and pull down those places' rates.
    """
    firing = [train for train in trains if len(train)]
    require(firing, "no cell has any spikes")
    first, last = min(train[0] for train in firing), max(train[-1] for train in firing)
    spikes = sum(map(len, firing))
    tracked = sum(np.ptp(np.searchsorted(train, [start, end])) for train in firing) / spikes
    covered = (min(last, end) - max(first, start)) / (end - start)
    # One cell may fall silent for long; a population does not.
    population = len(firing) >= 5 and spikes >= 500
    shifted = population and tracked < 0.8 and covered < 0.8
    require(
        tracked >= 0.01 and not shifted and (covered >= 0.1 or spikes < 100),
        f"spikes run from {first:.6g} to {last:.6g} s but tracking from {start:.6g} to "
        f"{end:.6g} s: both must be times in seconds, on one clock",
    )
    longest_silence = max(10, 100 * (last - first) / spikes) if population else np.inf
    return (
        float(first) if first - start > longest_silence else start,
        float(last) if end - last > longest_silence else end,
    )
