"""What a comparison of phases shows: its tests across animals, and its table."""

import numpy as np
import xarray as xr
from scipy import stats

from remapjax._core.words import Summary
from remapjax.analysis.controls import MEASURES
from remapjax.fields import Null
from remapjax.recordings.study import PHASES
from remapjax.sweeps.summary import number

ALPHA = 0.05
_CONTRASTS = {"post": "post_policy", "pre": "pre_policy", "interaction": "interaction"}


def paired_test(
    differences: np.ndarray,
    animals: np.ndarray | None = None,
    variances: np.ndarray | None = None,
    draws: int = 0,
) -> Summary:
    """Return the mean over animals of their sessions' differences, its 95% interval, and p.

    The test is a two-sided t-test over animals. One animal has an interval only if each session's
    `variances` are given, from so many `draws`. Animals that all differ alike give no test.
    """
    known = np.isfinite(differences)
    _, groups = np.unique(
        (np.arange(len(known)) if animals is None else animals)[known], return_inverse=True
    )
    values = np.bincount(groups, differences[known]) / np.bincount(groups)
    result = {
        "effect": values.mean() if len(values) else None,
        "sessions": len(groups),
        "animals": len(values),
    }
    error, freedom = 0.0, len(values) - 1
    if len(values) > 1 and np.ptp(values) > 1e-12 * np.abs(values).max():
        error = stats.sem(values)
    elif len(values) == 1 and variances is not None and values[0]:
        error, freedom = np.sqrt(variances[known].sum()) / len(groups), draws - 1
        # Its sessions may differ by more than their sampling explains.
        if len(groups) > 1 and stats.sem(differences[known]) > error:
            error, freedom = stats.sem(differences[known]), len(groups) - 1
    if not error > 0:
        return result | dict.fromkeys(("low", "high", "t", "p"))
    low, high = stats.t.interval(0.95, freedom, values.mean(), error)
    t = values.mean() / error
    return result | {"low": low, "high": high, "t": t, "p": 2 * stats.t.sf(abs(t), freedom)}


def animals_of(values: xr.DataArray | xr.Dataset) -> np.ndarray:
    """Return each session's animal, as a number. In stores of 0.2.0, each session is its own."""
    if "animal" not in values.coords:
        return np.arange(values.sizes["session"])
    return values["animal"].transpose(..., "session").values.reshape(-1, values.sizes["session"])[0]


def as_gain(test: Summary) -> Summary:
    """Turn a test of post less pre into one of the gain, which is above 0 where post is better."""
    ends = {"effect": "effect", "low": "high", "high": "low", "t": "t"}
    return test | {
        name: None if test[other] is None else -test[other] for name, other in ends.items()
    }


def session_gains(dataset: xr.Dataset) -> xr.Dataset:
    """Return each session's `gain` by policy and measure, and the `variance` of that."""

    def of(kind: str) -> xr.DataArray:
        values = -benefit(dataset[f"{kind}_error_drop"].astype(float))
        gap = values.sel(policy="post", drop=True) - values.sel(policy="pre", drop=True)
        return xr.concat([values, gap.expand_dims(policy=["interaction"])], "policy")

    variance = of("resampled").var("draw", ddof=1, skipna=False).where(dataset["resampled"] > 0)
    # Ready-made maps have no time to hold out.
    is_known = (dataset["measure"] != MEASURES[-1]) | (dataset["resampled"] > 0)
    gain = of("drawn").mean("draw", skipna=False).where(is_known)
    return xr.Dataset({"gain": gain, "variance": variance})


def gains(dataset: xr.Dataset) -> Summary:
    """Test the noiseless learner's gain by each measure, under each policy and between them."""
    each, animals, result = session_gains(dataset), animals_of(dataset), {}
    for measure in each["measure"].values.tolist():
        result[measure] = {
            name: paired_test(
                one["gain"].values, animals, one["variance"].values, dataset.sizes["draw"]
            )
            for policy, name in _CONTRASTS.items()
            for one in [each.sel(measure=measure, policy=policy)]
        }
    return result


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
        result[f"{policy}_policy"] = means | paired_test(benefit(pair).values, animals_of(drops))
    change = benefit(drops)
    gap = change.sel(policy="post").values - change.sel(policy="pre").values
    return result | {"interaction": paired_test(gap, animals_of(drops))}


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
    if "drawn_error_drop" in dataset:
        for measure, drops in dataset["drawn_error_drop"].mean("draw").groupby("measure"):
            table[f"noiseless_drop_{measure}".replace(" ", "_").replace("-", "_")] = drops.isel(
                measure=0
            )
    order = ["session", "policy", "features"]
    rows = table.reset_coords(drop=True).to_dataframe(order).reset_index().to_dict("records")
    return [{str(key): value for key, value in row.items()} for row in rows]
