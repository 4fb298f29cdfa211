"""Keeping the map after varied and steady training."""

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands, style
from remapjax.plots.bands import CONTROL, EFFECT


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the two trainings, and the odds over a range of probes."""
    figure, (seen, odds) = bands.panels(dataset, "Training variance", 2)
    for name, colour in ("steady", CONTROL), ("varied", EFFECT):
        training = dataset.sel(training=name)
        seen.plot(*training["cues"].values[0].T, "o", ms=3, color=colour, label=f"cue 1 {name}")
        bands.draw(odds, training["log_odds"], colour)
    seen.plot(dataset["probe"][[0, -1]], [0, 0], ":", color=style.VERMILION, label="probes")
    seen.set(title="One animal's training", xlabel="cue 1", ylabel="cue 2")
    seen.legend(loc="upper left")
    odds.axhline(0, color="black", lw=0.6)
    odds.set(
        title="Below 0, the probe remaps",
        xlabel="probe's cue 1",
        ylabel="log odds of keeping the map",
    )
    return {"training-variance": figure}
