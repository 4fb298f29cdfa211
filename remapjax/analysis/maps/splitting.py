"""Finding partial and rate remapping among related trials, and telling it from drift."""

from collections.abc import Iterator

import numpy as np

from remapjax.analysis.maps import changes
from remapjax.analysis.maps.tally import Tally
from remapjax.fields.measures import mean

_FEWEST_TRIALS = 2  # On each side: a subtle change must be seen twice.
# Rates vary from day to day within one map far more than places do.
_FEWEST_CHANGED, _LEAST_SHARE_MOVED, _LEAST_SHARE_CHANGED = 10, 0.15, 1 / 3
_SUDDEN, _UNEVEN = 0.7, 0.5  # As shares of the difference that a split makes.
_DIRECTIONS, _ROUNDS = 3, 10
_RECURS = 5  # Switches: more than the slow waves that drift makes along those directions.


def split(
    tally: Tally, correlations: np.ndarray, days: np.ndarray, trials: np.ndarray
) -> list[np.ndarray]:
    """Cut some trials into the maps between which many cells change, and suddenly."""
    if len(trials) < 2 * _FEWEST_TRIALS:
        return [trials]
    alike = _levelled(correlations[np.ix_(trials, trials)])
    for side in _candidates(alike):
        if _is_drift(alike, side, trials, days[trials]):
            continue
        parts = trials[side], trials[~side]
        found = changes.changes(*(changes.folds(tally, part) for part in parts))
        if _is_widespread(found, int(np.diff(side).sum()) > 1):
            return [own for part in parts for own in split(tally, correlations, days, part)]
    return [trials]


def _is_widespread(found: changes.Changes, recurs: bool) -> bool:
    """Tell whether enough cells changed. One that just comes or goes may be a recording fault."""
    judged, moved, rate, switched = map(np.count_nonzero, found)
    changed = moved + rate + (switched if recurs else 0)
    is_many = moved >= _LEAST_SHARE_MOVED * judged or changed >= _LEAST_SHARE_CHANGED * judged
    return bool(changed >= _FEWEST_CHANGED and is_many)


def _levelled(correlations: np.ndarray) -> np.ndarray:
    """Divide by the best fit of one shared map, which takes out how noisy each trial is."""
    alike = correlations.copy()
    np.fill_diagonal(alike, np.nan)
    known, loadings = np.isfinite(alike), np.ones(len(alike))
    for _ in range(_ROUNDS):
        fitted = np.nan_to_num(alike) @ loadings / np.maximum(known @ loadings**2, 1e-9)
        loadings = np.sqrt(loadings * np.maximum(fitted, 0.01))
    return alike / np.outer(loadings, loadings)


def _candidates(alike: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the best cut in two along each of the main directions in which the trials differ."""
    count = len(alike)
    sizes = np.arange(_FEWEST_TRIALS, count - _FEWEST_TRIALS + 1)
    for places in np.linalg.eigh(np.nan_to_num(alike - 1))[1].T[::-1][:_DIRECTIONS]:
        ordered = np.sort(places)
        below = np.cumsum(ordered - ordered.mean())[sizes - 1]
        yield places <= ordered[sizes[np.argmax(below**2 / (sizes * (count - sizes)))] - 1]


def _is_drift(alike: np.ndarray, side: np.ndarray, order: np.ndarray, days: np.ndarray) -> bool:
    """Tell whether time alone accounts for how two sides differ."""
    lags, known = np.abs(order[:, None] - order), np.isfinite(alike)
    same = side[:, None] == side
    within, across = same & known, ~same & known
    if not (within.any() and across.any()):
        return True
    contrast, switches = alike[within].mean() - alike[across].mean(), np.diff(side).sum()
    totals, counts = np.bincount(lags[within], alike[within]), np.bincount(lags[within])
    seen = np.flatnonzero(counts)
    expected = np.interp(lags, seen, totals[seen] / counts[seen])
    # Across a real switch, trials that are close in time differ as much as any.
    near = across & (lags <= np.quantile(lags[across], 0.25))
    if contrast <= 0 or mean((expected - alike)[near]) < _SUDDEN * contrast:
        return True
    if switches >= _RECURS:
        return False
    # A step that seldom recurs must stand out from the others, and not be just a night.
    other_steps = expected[lags == seen[0]].mean() - alike[within].mean()
    overnight = switches == 1 and not {*days[side]} & {*days[~side]}
    return bool(overnight or other_steps > _UNEVEN * contrast)
