"""Figures of a sweep's results: a Dataset goes in, and Matplotlib figures come out."""

from importlib import import_module

import xarray as xr
from matplotlib.figure import Figure

from remapjax.plots import grid, style
from remapjax.sweeps.summary import grid_axes


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Return figures by name: a built-in experiment's own, or else one for each output.

    An experiment names its module here in the `figures` attribute of its context. Unless that
    module sets `DRAWS_GRIDS`, it draws single settings only.
    """
    module = import_module(f"{__name__}.{dataset.attrs.get('figures', 'grid')}")
    if "axes" in dataset.attrs and not getattr(module, "DRAWS_GRIDS", False):
        if grid_axes(dataset):
            module = grid
        elif "finished" in dataset:
            done = dataset["finished"]
            dataset = dataset.isel(seed=done.values).assign(finished=done.all())
    with style.theme():
        return module.figures(dataset)
