"""The contexts found in a table of visits."""

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from remapjax.plots import style

_MOST_CUES, _MOST_IN_LEGEND = 4, 16
_MARKERS = "os^Dv"


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw each cue by visit and context, above how the belief in those contexts grew."""
    cues, count = min(dataset.sizes["cue"], _MOST_CUES), int(dataset["labels"].max()) + 1
    rows = cues + ("log_odds" in dataset) + ("num_contexts" in dataset)
    title = f"{count} context{'s' * (count > 1)} in {dataset.attrs['table']}"
    title += f": the first {cues} cues" * (cues < dataset.sizes["cue"])
    figure = style.new_figure(dataset, title, 9, 0.8 + 2 * rows)
    panels = list(figure.subplots(rows, sharex=True, squeeze=False)[:, 0])
    visits, labels = dataset["visit"].values, dataset["labels"].values
    colours = [style.PALETTE[context % len(style.PALETTE)] for context in range(count)]

    for cue, panel in enumerate(panels[:cues]):
        values = dataset["observations"].values[:, cue]
        for context, colour in enumerate(colours):
            marker = _MARKERS[context // len(style.PALETTE) % len(_MARKERS)]
            members = labels == context
            panel.plot(
                visits[members],
                values[members],
                marker,
                ms=3,
                color=colour,
                label=str(context),
                rasterized=len(visits) > 5000,
            )
        panel.set_ylabel(style.text(dataset["cue"].values[cue]))
    if 1 < count <= _MOST_IN_LEGEND:
        entries = panels[0].get_legend_handles_labels()
        figure.legend(*entries, title="context", loc="outside right upper")

    if "log_odds" in dataset:
        for odds, colour in zip(dataset["log_odds"].values, colours, strict=True):
            panels[cues].plot(visits, odds, color=colour, lw=1)
        panels[cues].axhline(0, color=style.GREY, lw=0.6)
        panels[cues].set_ylabel("log odds against merging\nwith the nearest context")
    if "num_contexts" in dataset:
        chances = dataset["num_contexts"].values
        most = max(3, int(np.flatnonzero(chances.max(axis=0) > 0.001)[-1]) + 2)
        extent = 0.5, len(visits) + 0.5, 0.5, chances.shape[1] + 0.5
        image = panels[-1].imshow(
            chances.T,
            mpl.colormaps["Blues"],
            vmin=0,
            vmax=1,
            origin="lower",
            extent=extent,
            aspect="auto",
            interpolation="nearest",
        )
        panels[-1].set(ylim=(0.5, most + 0.5), ylabel="number of contexts")
        panels[-1].yaxis.set_major_locator(MaxNLocator(integer=True))
        figure.colorbar(image, ax=panels[-1], label="probability so far", pad=0.01)
    panels[-1].set_xlabel("visit")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    return {"contexts": figure}
