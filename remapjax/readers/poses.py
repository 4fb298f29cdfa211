"""What pose trackers share: choosing the animal, and losing the frames that have a low score."""

import numpy as np

from remapjax._core.checks import require
from remapjax.readers.options import Reading

SCORES = {"likelihood": 0.9, "score": 0.5, "confidence": 0.5, "conf": 0.5, "probability": 0.5}
"""The default cut for each name of a score. SLEAP's good points often score below DeepLabCut's."""


def confident(
    positions: np.ndarray, scores: np.ndarray, kind: str, options: Reading, notes: list[str]
) -> np.ndarray:
    """Return positions with NaN where the score is low. A point placed by hand has no score."""
    cut = SCORES[kind] if options.likelihood is None else options.likelihood
    low = (scores < cut) & np.isfinite(positions).all(axis=1)
    kept = np.where(low[:, None], np.nan, positions)
    require(
        np.isfinite(kept).any(), f"the position never has a {kind} of {cut:g}: lower --likelihood"
    )
    notes.append(f"{low.sum():,} frames are lost, with a {kind} below {cut:g} (--likelihood)")
    return kept


def require_no_cut(options: Reading) -> None:
    """Refuse a cut where there is nothing to apply it to."""
    require(not options.likelihood, "likelihood needs a score for the position, and there is none")
