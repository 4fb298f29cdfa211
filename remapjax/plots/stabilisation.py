"""How predictions in one enclosure settle."""

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands
from remapjax.plots.bands import CONTROL, EFFECT


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the divergence, beside the probability of a split, which does not fall."""
    figure, (error, split) = bands.panels(dataset, "Stabilisation", 2)
    bands.draw(error, dataset["control_divergence"], CONTROL, "control: only the last visit")
    bands.draw(error, dataset["divergence"], EFFECT, "all visits so far")
    error.set(title="Predictions settle", ylabel="KL from truth to prediction (nats)", yscale="log")
    error.legend(loc="lower left")
    bands.draw(split, dataset["split_probability"], EFFECT)
    split.set(title="Doubt about the count", ylabel="probability of more than one context")
    return {"stabilisation": figure}
