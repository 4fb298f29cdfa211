"""The figures of `remapjax compare`."""

import json

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import conditions, style
from remapjax.plots.conditions import by_policy, draw_pairs
from remapjax.sweeps import paired
from remapjax.sweeps.summary import grid_axes

DRAWS_GRIDS = True


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the comparison, the remapping measures, and the median session's maps."""
    if grid_axes(dataset):
        return {"effects": conditions.over_grid(dataset)}
    typical = conditions.typical_session(dataset)
    name = typical["session"].item()
    cells = json.loads(dataset.attrs["recordings"])[name]["pre"]["cell_names"]
    return {
        "comparison": _comparison(dataset, typical),
        "remapping": _remapping(dataset),
        "maps": conditions.maps(typical, f"Session {name}: shared bins and goals (stars)", cells),
    }


def _comparison(dataset: xr.Dataset, typical: xr.Dataset) -> Figure:
    sessions = dataset.sizes["session"]
    title = f"Pre and post features: {sessions} session{'s' * (sessions > 1)}"
    title += f", {dataset.sizes['seed']:,} seeds, 95% intervals"
    figure = style.new_figure(dataset, title, 12.5, 7.6)
    (post, pre, drops), (half, point, decoys) = figure.subplots(2, 3)
    name = style.text(typical["session"].item()) + " (the median)" * (sessions > 1)
    for panel, policy in (post, "post"), (pre, "pre"):
        conditions.draw_curves(panel, typical, policy)
        panel.set_title(f"Session {name}, {policy} policy")
    for panel, values, words, heading in [
        (drops, paired.over_learners(dataset, "error_drop"), "drop proportion", "Learners' drop"),
        (half, paired.over_learners(dataset, "updates_to_half_drop"), "updates", "Half the drop"),
        (point, dataset["fixed_point_error_drop"], "drop proportion", "Fixed point"),
    ]:
        draw_pairs(panel, by_policy(values), f"{words} (lower is better)")
        panel.set_title(f"{heading}: post less pre")
    conditions.draw_decoys(decoys, dataset)
    return figure


def _remapping(dataset: xr.Dataset) -> Figure:
    figure = style.new_figure(dataset, "Remapping: means over sessions, and each cell", 12.5, 7.2)
    *nulls, information, grid = figure.subplots(2, 3).ravel()
    names = "spatial_correlation", "population_vector_correlation", "rate_overlap"
    for panel, name in zip(nulls, [*names, "shift_toward_goals"], strict=True):
        values, null = dataset[name], dataset[f"{name}_null"].mean("session").values
        real = float(values.mean(values.dims[-1:]).mean("session"))
        words = "cells paired at random" if name in names else "toward decoy goals"
        conditions.draw_null(panel, real, null, style.label(values), words)
    for panel, name, unit in (
        (information, "spatial_information", " (bits/spike)"),
        (grid, "grid_score", ""),
    ):
        pre, post = (dataset[name].sel(phase=phase).values.ravel() for phase in paired.PHASES)
        above = (dataset[f"{name}_p"] <= 0.05).all("phase").values.ravel()
        for some, colour, words in (
            (~above, "0.7", "others"),
            (above, style.GREEN, "p ≤ 0.05 in both"),
        ):
            panel.plot(pre[some], post[some], "o", ms=3, color=colour, label=words)
        shown = np.concatenate([pre, post])
        ends = np.fmin.reduce(shown), np.fmax.reduce(shown)
        panel.plot(ends, ends, color="black", lw=0.6)
        words = name.replace("_", " ")
        panel.set(xlabel=f"{words}, pre{unit}", ylabel=f"{words}, post{unit}")
        panel.legend()
    return figure
