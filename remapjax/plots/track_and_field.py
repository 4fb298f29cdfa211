"""Headings on a track and in an open field."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands
from remapjax.plots.bands import CONTROL, EFFECT


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the headings, and the belief in a split under each likelihood."""
    figure, (seen, circular, gaussian) = bands.panels(dataset, "Track and open field", 3)
    for name, colour in ("field", CONTROL), ("track", EFFECT):
        arena = dataset.sel(arena=name)
        degrees = (np.degrees(arena["headings"][0]) + 90) % 360 - 90
        seen.hist(degrees, range(-90, 271, 15), color=colour, alpha=0.6, label=name)
        bands.draw(circular, arena["split_probability"], colour, name)
        bands.draw(gaussian, arena["gaussian_split_probability"], colour, name)
    seen.set(title="One animal's headings", xlabel="heading (degrees)", ylabel="observations")
    seen.legend()
    for panel, title in (circular, "Von Mises contexts"), (gaussian, "Gaussians on (cos, sin)"):
        panel.set(title=title, ylabel="probability of more than one context")
    return {"track-and-field": figure}
