"""What a comparison of phases shows: its tests across sessions, and its table."""

from typing import Any

import numpy as np
import xarray as xr

from remapjax import fields
from remapjax.sweeps.paired import PHASES, benefit, over_learners, tests
from remapjax.sweeps.summary import grid_axes, number

ALPHA = 0.05


def against_decoys(real: np.ndarray, decoys: np.ndarray) -> dict[str, Any]:
    """Set a value beside its decoys' values. A higher one gives a smaller p."""
    drawn = decoys[np.isfinite(decoys)]
    points = np.quantile(drawn, [0.05, 0.5, 0.95]) if len(drawn) else [np.nan] * 3
    return {
        "observed": number(real),
        "null_5_50_95": [number(point) for point in points],
        "p": number(fields.Null(np.asarray(real), decoys).p_value),
    }


def _decoy_test(dataset: xr.Dataset, policy: str) -> dict[str, Any]:
    """Ask if the fixed point gains more at the true goals than at decoys, over the sessions."""
    real, decoys = (
        -benefit(dataset[f"{name}_error_drop"].sel(policy=policy)).astype(float).mean("session")
        for name in ("fixed_point", "decoy")
    )
    return against_decoys(real.values, decoys.values)


def effects(dataset: xr.Dataset) -> dict[str, Any]:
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
            f"{policy}_policy": _decoy_test(dataset, policy) for policy in reversed(PHASES)
        },
    }


def session_rows(dataset: xr.Dataset) -> list[dict[str, Any]]:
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
    null = fields.Null(real.values, decoys.transpose("decoy", *real.dims).values)
    table["decoy_p"] = real.dims, null.p_value
    order = ["session", "policy", "features"]
    rows = table.reset_coords(drop=True).to_dataframe(order).reset_index().to_dict("records")
    return [{str(key): value for key, value in row.items()} for row in rows]


def summary_of(describe: Any, tables: Any) -> Any:
    """Make a summary that describes each setting, and joins the settings' tables."""

    def summary(dataset: xr.Dataset) -> dict[str, Any]:
        axes, settings = grid_axes(dataset), []
        joined: dict[str, list[dict[str, Any]]] = {}
        data = {"data": dataset.attrs["data"]}
        for index in np.ndindex(*(dataset.sizes[axis] for axis in axes)):
            one = dataset.isel(dict(zip(axes, index, strict=True)))
            if "finished" in one and not one["finished"].any():
                continue
            at = {axis: one[axis].item() for axis in axes}
            settings.append({"at": at} | describe(one))
            for name, rows in tables(one).items():
                joined.setdefault(name, []).extend(data | at | row for row in rows)
        found = {"comparisons": settings} if axes else {"comparison": settings[0]}
        return {"simulated": data["data"] == "simulated", **found, "tables": joined}

    return summary
