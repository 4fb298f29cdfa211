"""Joining the pieces of a partition that have no gap between them.

Independent Gaussians cut a skewed or correlated cloud into pieces, and rightly so by their own
lights. Two pieces are two contexts only if the visits thin out between them, or a label changes.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy import special

from remapjax.contexts.proposals import in_order
from remapjax.contexts.standardise import Standardised

_CHANCE = 0.02  # The most that a gap may owe to chance.
_MARGINS = 1.0, 1.5, 2.0, 2.5, 3.0  # Where a gap may start, in a piece's standard deviations.
_LABELS_DIFFER = 0.7  # The share of visits that a label alone tells apart.
_FEWEST = 4  # Visits in a piece that is set apart by a label, or by its distance alone.
_EMPTY = 0.4  # The share of that distance which must hold no visit.
_SKEWED = 0.7
_MOST_CUES_WHITENED, _MOST_VISITS = 50, 2000


def join(labels: np.ndarray, cues: Sequence[Standardised]) -> np.ndarray:
    """Join pieces, those with the least gap first, until a clear gap parts every pair."""
    rng, used = np.random.default_rng(0), [cue for cue in cues if cue.scale]
    values, kinds = np.column_stack([x.values for x in used]), np.array([x.kind for x in used])

    @functools.cache
    def chance(first: frozenset[int], second: frozenset[int]) -> float:
        rows = np.flatnonzero(np.isin(labels, [*first, *second]))
        rows = rng.permutation(rows)[: max(_MOST_VISITS, len(rows) // 5)]
        is_first = np.isin(labels[rows], [*first])
        return _chance_of_gap(rng, values[rows[is_first]], values[rows[~is_first]], kinds)

    pieces = [frozenset([label]) for label in range(labels.max() + 1)]
    while len(pieces) > 1:
        pair = max(itertools.combinations(pieces, 2), key=lambda pair: chance(*pair))
        if chance(*pair) <= _CHANCE:
            break
        pieces = [piece for piece in pieces if piece not in pair] + [pair[0] | pair[1]]
    return in_order(sum(number * np.isin(labels, [*x]) for number, x in enumerate(pieces)))


def _chance_of_gap(
    rng: np.random.Generator, first: np.ndarray, second: np.ndarray, kinds: np.ndarray
) -> float:
    """Return how likely one hill would be to look as parted as two pieces' (visits, cues) do."""
    seen = np.isfinite(first).any(axis=0) & np.isfinite(second).any(axis=0)
    if any(_differ(first[:, x], second[:, x]) for x in np.flatnonzero(seen & (kinds == "label"))):
        return 0.0
    if not (ordered := seen & (kinds != "label")).any():
        return 1.0
    first, second = (_filled(rng, piece[:, ordered]) for piece in (first, second))
    turns = kinds[ordered] == "angle"
    a, b = (np.angle(np.exp(1j * piece[:, turns]).sum(axis=0)) for piece in (first, second))
    midway = a + np.angle(np.exp(1j * (b - a))) / 2
    for piece in first, second:
        piece[:, turns] = np.angle(np.exp(1j * (piece[:, turns] - midway)))
    chances = []
    for values in (both := np.vstack([first, second])), _unskewed(both):
        pieces = np.split(values, [len(first)])
        axis = _best_axis(*pieces)
        chances.append(_chance_of_dip(pieces[0] @ axis, pieces[1] @ axis))
    return min(chances)


def _unskewed(values: np.ndarray) -> np.ndarray:
    """Put skewed cues on a log scale, on which a long tail does not hide a gap."""
    offsets = values - values.mean(axis=0)
    skew = (offsets**3).mean(axis=0) / ((offsets**2).mean(axis=0) ** 1.5 + 1e-30)
    rising = offsets * np.sign(skew)
    rising -= rising.min(axis=0)
    logs = np.log(rising + np.quantile(rising, 0.4, axis=0) + 1e-9)
    return np.where(np.abs(skew) > _SKEWED, logs, values)


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    known = [codes[np.isfinite(codes)].astype(int) for codes in (first, second)]
    a, b = (np.bincount(x, minlength=max(map(max, known)) + 1) / len(x) for x in known)
    return bool(min(map(len, known)) >= _FEWEST and np.abs(a - b).sum() / 2 >= _LABELS_DIFFER)


def _filled(rng: np.random.Generator, piece: np.ndarray) -> np.ndarray:
    """Give each cue that was not observed the value of another visit in its piece."""
    for column in np.flatnonzero(np.isnan(piece).any(axis=0)):
        missing = np.isnan(piece[:, column])
        piece[missing, column] = rng.choice(piece[~missing, column], missing.sum())
    return piece


def _best_axis(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Fisher's discriminant, with its correlations shrunk where visits are few."""
    offsets = np.vstack([first - first.mean(axis=0), second - second.mean(axis=0)])
    (visits, cues), step = offsets.shape, second.mean(axis=0) - first.mean(axis=0)
    variances = (offsets**2).mean(axis=0) + 1e-12
    if cues > _MOST_CUES_WHITENED:
        return step / variances
    shrink = cues / (cues + visits)
    covariance = (1 - shrink) * offsets.T @ offsets / visits + shrink * np.diag(variances)
    return np.linalg.solve(covariance, step)


def _chance_of_dip(low: np.ndarray, high: np.ndarray) -> float:
    """Test whether the stretch between two pieces on a line is emptier than the middle of each."""
    both, middles = np.concatenate([low, high]), np.array([np.median(low), np.median(high)])
    apart = middles[1] - middles[0]
    if not apart > 0:
        return 1.0
    # A few visits can lie close together by chance, so their spread leans on the other piece's.
    sizes = np.array([len(low), len(high)])
    variances = np.array([low.var(), high.var()])
    spreads = np.sqrt((sizes * variances + variances[::-1]) / (sizes + 1)) + 1e-9 * apart
    is_far = apart >= _MARGINS[-1] * spreads.sum() and high.min() - low.max() >= _EMPTY * apart
    if is_far and sizes.min() >= _FEWEST:
        return 0.0
    # Each piece's own middle visit put the window there, so it is no evidence.
    peaks = (np.abs(both[:, None] - middles) <= spreads).sum(axis=0) - 1
    starts = middles[0] + spreads[0] * np.array(_MARGINS)[:, None]
    ends = middles[1] - spreads[1] * np.array(_MARGINS)
    ordered, widths = np.sort(both), np.maximum(ends - starts, 0)
    within = np.maximum(ordered.searchsorted(ends) - ordered.searchsorted(starts, "right"), 0)
    chances = [
        special.bdtr(within, within + max(peak, 0), widths / (widths + 2 * spread))
        for peak, spread in zip(peaks, spreads, strict=True)
    ]
    return float(np.max(chances, axis=0).min())
