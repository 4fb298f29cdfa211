"""The spread of a curve over simulated animals."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from remapjax.plots import style

EFFECT, CONTROL = style.BLUE, style.GREY


def panels(dataset: xr.Dataset, title: str, count: int) -> tuple[Figure, list[Axes]]:
    """Start a row of panels."""
    title = f"{title}: medians of {dataset.sizes['seed']:,} animals, with 5% to 95%"
    figure = style.new_figure(dataset, title, max(8, 3.7 * count), 3.8)
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def draw(panel: Axes, values: xr.DataArray, colour: Any, words: str | None = None) -> None:
    """Draw the median of a (seed, x) curve, in a band from the 5% to the 95% point."""
    x = values[values.dims[1]]
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    panel.fill_between(x, low, high, color=colour, alpha=0.2, lw=0)
    panel.plot(x, middle, color=colour, label=words)
    panel.set_xlabel(style.label(x))
