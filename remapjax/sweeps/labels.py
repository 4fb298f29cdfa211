"""Putting names on a chunk's arrays."""

import json
import re
from collections import Counter
from typing import Any

import xarray as xr

from remapjax._core.checks import require
from remapjax.sweeps.experiment import Experiment
from remapjax.sweeps.grid import Axes


def check_context(
    experiment: Experiment, axes: Axes, outputs: dict[str, Any], given: Any
) -> xr.Dataset:
    """Return an experiment's context, having made sure that it can be stored with the outputs."""
    context = xr.Dataset() if given is None else given
    require(isinstance(context, xr.Dataset), "Prepared.context must be an xarray.Dataset")
    for name, output in outputs.items():
        for dim, size in zip(experiment.dims.get(name, ()), output.shape, strict=True):
            require(
                context.sizes.get(dim, size) == size,
                f"{dim} is {size} long in {name}, but {context.sizes.get(dim)} in the context",
            )
    for key, variable in context.variables.items():
        if key in context.indexes:
            fine = context.indexes[key].is_unique and variable.dtype.kind in "biufUO"
            require(fine, f"the labels of {key} must be numbers or text, with no repeats")
        else:
            require(variable.dtype.kind in "biuf", f"the context's {key} must hold numbers")

    dims = {dim for names in experiment.dims.values() for dim in names} | {*context.dims}
    extras = [name for name in context.variables if name not in context.indexes]
    for name, uses in Counter(map(str, [*axes, *outputs, *dims, *extras, "finished"])).items():
        require(
            uses == 1,
            f"{name} is the name of two things among the grid's axes, the outputs, their "
            "dimensions, `seed` and `finished`: rename one",
        )
        require(re.fullmatch(r"\w[^/]*", name), f"{name!r} cannot be a name in a netCDF file")
    return context


def chunk_dataset(
    outputs: dict[str, Any], values: Axes, point: dict[str, Any], context: xr.Dataset | None
) -> xr.Dataset:
    """Join a block's outputs to their context, with a dimension for each static axis."""
    dataset = xr.Dataset(outputs, coords=values)
    if context is not None:
        # A netCDF attribute cannot hold a dict, and results must stay fit for `to_netcdf`.
        attrs = {k: json.dumps(x) if isinstance(x, dict) else x for k, x in context.attrs.items()}
        dataset = dataset.merge(context, compat="override").assign_attrs(attrs)
    # Only an index can label a dimension for every setting at once; the rest may differ by setting.
    extras = [name for name in dataset.coords if name not in dataset.indexes]
    settings = {name: [value] for name, value in point.items()}
    return dataset.reset_coords(extras).expand_dims(settings).set_coords(extras)
