"""Kuo et al., Figures 1 and 3, beside their controls."""

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import conditions, style
from remapjax.plots.conditions import by_policy
from remapjax.sweeps import paired
from remapjax.sweeps.summary import grid_axes

DRAWS_GRIDS = True


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the median session's maps and curves, and every session's drop."""
    if grid_axes(dataset):
        return {"effects": conditions.over_grid(dataset)}
    typical = conditions.typical_session(dataset)
    name = f"session {typical['session'].item()}"
    title = f"Kuo et al., Figure 3: {dataset.sizes['session']} sessions, "
    title += f"{dataset.sizes['seed']:,} seeds, 95% intervals"
    figure = style.new_figure(dataset, title, 12.5, 7.8)
    panels = figure.subplot_mosaic("abo;ccd")
    for key, policy, prefix, words in [
        ("a", "post", "", f"(a) Post policy, {name} (the median)"),
        ("b", "pre", "", "(b) Pre policy, the same goals"),
        ("o", "pre", "other_goals_", "Pre policy, other goals"),
    ]:
        conditions.draw_curves(panels[key], typical, policy, prefix)
        panels[key].set_title(words)
    groups: dict[str, xr.DataArray] = {}
    for prefix, words in [
        ("", "same goals"),
        ("other_goals_", "other goals"),
        ("control_", "no attraction"),
    ]:
        groups |= by_policy(paired.over_learners(dataset, "error_drop", prefix), f"\n{words}")
    conditions.draw_pairs(panels["c"], groups, "drop proportion (lower is better)")
    panels["c"].set_title("(c) Post less pre features, with the paired t-test")
    conditions.draw_decoys(panels["d"], dataset)
    maps = conditions.maps(typical, f"Kuo et al., Figure 1: {name} and its goals (stars)")
    return {"fields": maps, "learning-hypothesis": figure}
