"""What a comparison of phases shows: its tests across sessions, and its table."""

import numpy as np
import xarray as xr
from scipy import stats

from remapjax._core.words import Summary
from remapjax.fields import Null
from remapjax.recordings.study import PHASES
from remapjax.sweeps.summary import number

ALPHA = 0.05


def paired_test(differences: np.ndarray) -> Summary:
    """Return the mean difference over sessions, its 95% interval, and the two-sided t-test.

    One session, or sessions that all differ by the same amount, give no test.
    """
    values = differences[np.isfinite(differences)]
    result = {"effect": values.mean() if len(values) else None, "sessions": len(values)}
    if len(values) < 2 or np.ptp(values) <= 1e-12 * np.abs(values).max():
        return result | dict.fromkeys(("low", "high", "t", "p"))
    test = stats.ttest_1samp(values, 0)
    return result | test.confidence_interval()._asdict() | {"t": test.statistic, "p": test.pvalue}


def over_learners(dataset: xr.Dataset, name: str, prefix: str = "") -> xr.DataArray:
    """Average over seeds. A seed that diverged in a session leaves all four of its conditions."""
    failed = (dataset[f"{prefix}diverged"] != 0).any(["policy", "features"])
    return dataset[prefix + name].astype(float).where(~failed).mean("seed")


def benefit(drops: xr.DataArray) -> xr.DataArray:
    """Return the post features' value less the pre features': negative where post is better."""
    return drops.sel(features="post", drop=True) - drops.sel(features="pre", drop=True)


def tests(drops: xr.DataArray) -> Summary:
    """Test (session, policy, features) values under each policy, and the interaction."""
    result: Summary = {}
    for policy in reversed(PHASES):
        pair = drops.sel(policy=policy).transpose("features", "session")
        means = dict(zip(PHASES, map(number, pair.mean("session").values), strict=True))
        result[f"{policy}_policy"] = means | paired_test(benefit(pair).values)
    change = benefit(drops)
    gap = change.sel(policy="post").values - change.sel(policy="pre").values
    return result | {"interaction": paired_test(gap)}


def gain(dataset: xr.Dataset, policy: str) -> Null:
    """Return the fixed point's mean gain over sessions at the true goals, beside that at decoys."""
    real, decoys = (
        -benefit(dataset[f"{name}_error_drop"].sel(policy=policy)).astype(float).mean("session")
        for name in ("fixed_point", "decoy")
    )
    return Null(real.values, decoys.values)


def against_null(null: Null) -> Summary:
    """Set a value beside its values under a null. A higher one gives a smaller p."""
    drawn = null.shuffled[np.isfinite(null.shuffled)]
    points = np.quantile(drawn, [0.05, 0.5, 0.95]) if len(drawn) else [np.nan] * 3
    return {
        "observed": number(null.observed),
        "null_5_50_95": [number(point) for point in points],
        "p": number(null.p_value),
    }


def of_setting(dataset: xr.Dataset) -> Summary:
    """Return every test of one setting."""
    failed = (dataset["diverged"] > 0).any(["policy", "features"])
    return {
        "sessions": dataset.sizes["session"],
        "seeds_left_out_of_sessions": int(failed.sum()),
        "error_drop": tests(over_learners(dataset, "error_drop")),
        "updates_to_half_drop": tests(over_learners(dataset, "updates_to_half_drop")),
        "fixed_point_error_drop": tests(dataset["fixed_point_error_drop"].astype(float)),
        "floor_error_drop": tests(dataset["floor_error_drop"].astype(float)),
        "gain_against_decoys": {
            f"{policy}_policy": against_null(gain(dataset, policy)) for policy in reversed(PHASES)
        },
    }


def session_rows(dataset: xr.Dataset) -> list[Summary]:
    """Return a row for each condition of each session."""
    table = xr.Dataset(
        {
            "cells": dataset["cells"],
            "bins": dataset["bins"],
            "learners": (dataset["diverged"] == 0).all(["policy", "features"]).sum("seed"),
            **{x: over_learners(dataset, x) for x in ("error_drop", "updates_to_half_drop")},
            **{
                x: dataset[x]
                for x in ("fixed_point_error_drop", "floor_error_drop", "initial_error")
            },
        }
    )
    real, decoys = (-benefit(dataset[f"{x}_error_drop"]) for x in ("fixed_point", "decoy"))
    null = Null(real.values, decoys.transpose("decoy", *real.dims).values)
    table["decoy_p"] = real.dims, null.p_value
    order = ["session", "policy", "features"]
    rows = table.reset_coords(drop=True).to_dataframe(order).reset_index().to_dict("records")
    return [{str(key): value for key, value in row.items()} for row in rows]
