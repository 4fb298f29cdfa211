"""A morph from square to circle, by amount of pretraining."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import bands, style
from remapjax.plots.bands import CONTROL, EFFECT


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the morph at three stages, and the contrast between its ends at every stage."""
    figure, (morphs, contrast) = bands.panels(dataset, "Morph", 2)
    different, identical = (dataset.isel(enclosures=i) for i in range(2))
    halfway = int(np.abs(different["contrast"].median("seed").values - 0.5).argmin()) + 1
    stages = sorted({min(pairs, dataset.sizes["pair"]) for pairs in (5, halfway, 25)})
    for pairs, colour in zip(stages, style.PALETTE[1:], strict=False):
        bands.draw(morphs, different["same_as_square"].sel(pair=pairs), colour, f"{pairs} pairs")
    morphs.set(
        xlabel="morph, from square (0) to circle (1)", ylabel="probability of the square's map"
    )
    morphs.legend(title="pretraining", loc="lower left")
    bands.draw(contrast, identical["contrast"], CONTROL, "control: identical boxes")
    bands.draw(contrast, different["contrast"], EFFECT, "square and circle")
    contrast.set(
        xlabel="pairs of visits in pretraining", ylabel="contrast between the morph's ends"
    )
    figure.legend(*contrast.get_legend_handles_labels(), loc="outside lower right", ncols=2)
    return {"morph": figure}
