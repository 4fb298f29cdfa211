"""Sanders et al., Figure 2."""

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands, style
from remapjax.plots.bands import CONTROL, EFFECT


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the paper's panels A to C, and the full filter beside them."""
    figure, (cells, cues, exact, belief) = bands.panels(dataset, "Lever et al.", 4)
    for panel, name, title, words in [
        (cells, "field_divergence", "A. Place cells", "share of fields that differ between boxes"),
        (exact, "log_odds", "C. Exact odds", "log odds of two contexts over one"),
        (belief, "split_probability", "Particle filter", "probability of more than one context"),
    ]:
        bands.draw(panel, dataset[f"control_{name}"], CONTROL, "control: identical boxes")
        bands.draw(panel, dataset[name], EFFECT, "square and circle")
        panel.set(title=title, xlabel="pairs of visits", ylabel=words)
    exact.axhline(0, color="black", lw=0.6)
    exact.legend(loc="upper left")

    seen = dataset["cues"][0]
    cues.plot(seen[::2]["visit"], seen[::2], "s", ms=3, color=style.ORANGE, label="square")
    cues.plot(seen[1::2]["visit"], seen[1::2], "o", ms=3, color=style.GREEN, label="circle")
    cues.set(title="B. One animal's observations", xlabel="visit", ylabel="shape cue")
    cues.legend(loc="center right")
    return {"lever": figure}
