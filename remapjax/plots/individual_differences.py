"""When animals of different concentration remap."""

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands, style
from remapjax.sweeps.summary import config_of


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw each animal's exact odds, its filter's belief, and the control's."""
    figure, (exact, belief, control) = bands.panels(dataset, "Individual differences", 3)
    for index, animal in enumerate(dataset["animal"].values):
        different, identical = (dataset.isel(animal=index, enclosures=i) for i in range(2))
        colour = style.PALETTE[index % len(style.PALETTE)]
        words = f"{animal * config_of(dataset)['concentration']:g}"
        bands.draw(exact, different["log_odds"], colour, words)
        bands.draw(belief, different["split_probability"], colour)
        bands.draw(control, identical["split_probability"], colour)
    exact.axhline(0, color="black", lw=0.6)
    exact.set(title="Exact odds", ylabel="log odds of two contexts over one")
    exact.legend(title="concentration", loc="upper left")
    for panel, title in (belief, "Particle filter"), (control, "Control: identical boxes"):
        panel.set(title=title, ylabel="probability of more than one context", ylim=(-0.03, 1.03))
    return {"individual-differences": figure}
