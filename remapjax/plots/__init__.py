"""Figures of a sweep's results: a Dataset goes in, and Matplotlib figures come out."""

from importlib import import_module

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import style


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Return figures by name: a built-in experiment's own, or else one for each output.

    An experiment names its module here in the `figures` attribute of its context.
    """
    module = import_module(f"{__name__}.{dataset.attrs.get('figures', 'grid')}")
    with style.theme():
        return module.figures(dataset)
