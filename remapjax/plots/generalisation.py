"""Sanders et al., Figure 1B."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands, style
from remapjax.plots.bands import CONTROL, EFFECT


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw one animal's log odds early and late, since the probability saturates."""
    figure, (*maps, ratios) = bands.panels(dataset, "Generalisation", 3)
    first = dataset.isel(seed=0)
    limits: dict[str, Any] = {
        "vmin": float(first["log_odds"].min()),
        "vmax": float(first["log_odds"].max()),
    }
    axes = first["feature_1"], first["feature_2"]
    for panel, odds in zip(maps, first["log_odds"], strict=True):
        count = int(odds["after"])
        image = panel.pcolormesh(*axes, odds.T, cmap=style.MAP_COLOURS, rasterized=True, **limits)
        panel.contour(*axes, odds.T, [float(odds.max()) - 2], colors="black", linewidths=0.7)
        panel.plot(*first["cues"].values[:count].T, "o", ms=3, color="cyan", mec="black", mew=0.3)
        title = f"One animal after {count} observation{'s' * (count > 1)}"
        panel.set(title=title, xlabel="feature 1", ylabel="feature 2")
    figure.colorbar(image, ax=maps, label="log odds of joining the first observation")

    for spread, colour, words in (
        ("unequal", EFFECT, "flat cloud"),
        ("equal", CONTROL, "control: round cloud"),
    ):
        low, middle, high = np.quantile(
            dataset["width_ratio"].sel(spread=spread), [0.05, 0.5, 0.95], 0
        )
        margins = middle - low, high - middle
        ratios.errorbar(dataset["after"], middle, margins, fmt="o-", color=colour, label=words)
    ratios.set(
        title="Contour 2 nats below the peak", xlabel="observations", ylabel="width / height"
    )
    ratios.set_xticks(dataset["after"].values)
    ratios.legend(loc="upper left")
    return {"generalisation": figure}
