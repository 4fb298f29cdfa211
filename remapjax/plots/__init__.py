"""Figures of a sweep's results: a Dataset goes in, and Matplotlib figures come out."""

from importlib import import_module
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from remapjax.checks import require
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


def save_animation(dataset: xr.Dataset, file: Path) -> None:
    """Write an experiment's animation as a GIF."""
    module = import_module(f"{__name__}.{dataset.attrs.get('figures', 'grid')}")
    require(hasattr(module, "animation"), f"{dataset.attrs['experiment']} has no animation")
    with style.theme():
        module.animation(dataset).save(file, writer="pillow", fps=8, dpi=100)
