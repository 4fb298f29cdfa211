"""A recording as passes through bins, from which maps of any part of it are made quickly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from remapjax.recordings.activity import Binned, Maps, Spikes
from remapjax.recordings.maps import sample_bins
from remapjax.recordings.recording import Recording
from remapjax.space import Arena

_BLOCK, _FEWEST_BLOCKS = 20.0, 20  # Seconds; and shorter where a recording has fewer than this.


class Passes(NamedTuple):
    """Each unbroken stay in one bin, in the order of time.

    Attributes:
        bins: Where it was.
        blocks: Which stretch of the recording it began in, from 0.
        seconds: How long it lasted.
        moments: (passes, xy) its seconds times its mean offset from the middle of the bin.
        activity: (passes, cells) spikes, or summed activity.
        events: The same with each row of calcium activity above 0 as one, or None if no different.
    """

    bins: Int[np.ndarray, " passes"]
    blocks: Int[np.ndarray, " passes"]
    seconds: Float[np.ndarray, " passes"]
    moments: Float[np.ndarray, "passes xy"]
    activity: sparse.csr_array
    events: sparse.csr_array | None

    @classmethod
    def of(cls, recording: Recording, arena: Arena, min_speed: float) -> "Passes":
        """Cut the samples that `rate_maps` would use into passes."""
        path, bins = recording.path, sample_bins(recording, arena, min_speed)
        used = np.flatnonzero(bins < arena.num_bins)
        starts, ends = path.spans()
        # A rest within a bin does not end the pass.
        changes = np.append(0, np.cumsum(np.diff(arena.locate(path.positions)) != 0))[used]
        _, firsts, own = np.unique(changes, return_index=True, return_inverse=True)
        number = np.full(len(bins), len(firsts))
        number[used], seconds = own, (ends - starts)[used]

        def by_pass(activity: Spikes | Binned | Maps) -> sparse.csr_array:
            rows = [
                sparse.csr_array(np.bincount(number[at], sizes, len(firsts) + 1)[None, :-1])
                for at, sizes in activity.in_samples(path)
            ]
            return sparse.vstack(rows).T.tocsr().astype(float)

        offsets = (path.positions[used] - arena.centres[bins[used]]) * seconds[:, None]
        held = recording.activity
        sized = isinstance(held, Binned) and not held.counted
        return cls(
            bins[used][firsts],
            blocks_of(recording)[used][firsts],
            np.bincount(own, seconds),
            np.column_stack([np.bincount(own, axis) for axis in offsets.T]),
            by_pass(held),
            by_pass(held.as_counts()) if isinstance(held, Binned) and sized else None,
        )

    def resampled(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw blocks with replacement. Return the passes drawn, with repeats, and those left."""
        blocks = np.unique(self.blocks)
        times = np.bincount(rng.choice(blocks, len(blocks)), minlength=blocks[-1] + 1)[self.blocks]
        return np.repeat(np.arange(len(times)), times), np.flatnonzero(times == 0)


class Totals(NamedTuple):
    """Some passes, summed in each bin. The attributes are those of `Passes`."""

    seconds: Float[np.ndarray, " bins"]
    moments: Float[np.ndarray, "bins xy"]
    activity: Float[np.ndarray, "bins cells"]
    events: Float[np.ndarray, "bins cells"]

    @classmethod
    def of(cls, passes: Passes, chosen: np.ndarray, num_bins: int) -> "Totals":
        """Sum the passes with these numbers, which may repeat."""
        entries = np.ones(len(chosen)), (passes.bins[chosen], chosen)
        add = sparse.csr_array(entries, shape=(num_bins, len(passes.bins)))
        activity = (add @ passes.activity).toarray()
        events = activity if passes.events is None else (add @ passes.events).toarray()
        return cls(add @ passes.seconds, add @ passes.moments, activity, events)

    def thinned(self, rng: np.random.Generator, time: np.ndarray, gain: float) -> "Totals":
        """Keep a share of each bin's `time`, and of the events in that, a share `gain`."""
        chance = np.broadcast_to(time[:, None] * gain, self.events.shape)
        # A row of activity is shared among the passes that it overlaps, so counts may be broken.
        rows, cells = np.nonzero(self.events * (chance < 1))
        count = np.floor(self.events[rows, cells] + rng.random(len(rows))).astype(int)
        kept, odds = np.ones(self.events.shape), chance[rows, cells]
        kept[rows, cells] = np.where(
            count > 0, rng.binomial(count, odds) / np.maximum(count, 1), odds
        )
        return Totals(
            self.seconds * time,
            self.moments * time[:, None],
            self.activity * kept,
            self.events * kept,
        )


def blocks_of(recording: Recording) -> Int[np.ndarray, " time"]:
    """Number the stretches of tracked time that are resampled, or held out, as wholes."""
    starts, ends = recording.path.spans()
    tracked = np.cumsum(ends - starts)
    return (tracked // min(_BLOCK, 1.001 * tracked[-1] / _FEWEST_BLOCKS)).astype(int)


def matched(
    rng: np.random.Generator, phases: Sequence[Passes], pools: Sequence[np.ndarray], num_bins: int
) -> list[Totals]:
    """Draw from each phase's pool as many passes, seconds and events as the others have.

    Passes and seconds are matched in each bin, and events over all bins and cells.
    """
    counts = [
        np.bincount(x.bins[pool], minlength=num_bins) for x, pool in zip(phases, pools, strict=True)
    ]
    fewest, totals = np.min(counts, axis=0), []
    for passes, pool, count in zip(phases, pools, counts, strict=True):
        order = pool[np.argsort(passes.bins[pool] + rng.random(len(pool)))]
        rank = np.arange(len(order)) - np.repeat(np.cumsum(count) - count, count)
        totals.append(Totals.of(passes, order[rank < fewest[passes.bins[order]]], num_bins))
    least = np.min([one.seconds for one in totals], axis=0)
    shares = [least / np.where(one.seconds > 0, one.seconds, 1) for one in totals]
    events = np.array(
        [share @ one.events.sum(axis=1) for one, share in zip(totals, shares, strict=True)]
    )
    gains = np.divide(events.min(), events, out=np.ones(len(events)), where=events > 0)
    return [
        x.thinned(rng, share, gain) for x, share, gain in zip(totals, shares, gains, strict=True)
    ]
