"""Tests across sessions of results with the dimensions session, policy and features."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import stdtr, stdtrit

from remapjax.sweeps.summary import number

PHASES = "pre", "post"


def paired_test(differences: np.ndarray) -> dict[str, Any]:
    """Return the mean difference over sessions, its 95% interval, and the two-sided t-test.

    One session, or sessions that all differ by the same amount, give no test.
    """
    values = differences[np.isfinite(differences)]
    result = {"effect": values.mean() if len(values) else None, "sessions": len(values)}
    if len(values) < 2 or not np.ptp(values):
        return result | dict.fromkeys(("low", "high", "t", "p"))
    error, freedom = values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1
    t, margin = values.mean() / error, stdtrit(freedom, 0.975) * error
    bounds = {"low": values.mean() - margin, "high": values.mean() + margin}
    return result | bounds | {"t": t, "p": 2 * stdtr(freedom, -abs(t))}


def over_learners(dataset: xr.Dataset, name: str, prefix: str = "") -> xr.DataArray:
    """Average over seeds. A seed that diverged in a session leaves all four of its conditions."""
    failed = (dataset[f"{prefix}diverged"] != 0).any(["policy", "features"])
    return dataset[prefix + name].astype(float).where(~failed).mean("seed")


def benefit(drops: xr.DataArray) -> xr.DataArray:
    """Return the post features' value less the pre features': negative where post is better."""
    return drops.sel(features="post", drop=True) - drops.sel(features="pre", drop=True)


def tests(drops: xr.DataArray) -> dict[str, Any]:
    """Test (session, policy, features) values under each policy, and the interaction."""
    result: dict[str, Any] = {}
    for policy in reversed(PHASES):
        pair = drops.sel(policy=policy).transpose("features", "session")
        means = dict(zip(PHASES, map(number, pair.mean("session").values), strict=True))
        result[f"{policy}_policy"] = means | paired_test(benefit(pair).values)
    change = benefit(drops)
    gap = change.sel(policy="post").values - change.sel(policy="pre").values
    return result | {"interaction": paired_test(gap)}
