"""Means over seeds, which count the runs that failed and never average over them silently."""

import json
from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from remapjax._core.checks import ArrayLike, require
from remapjax._core.words import Estimate, Spread, Summary

_VALUES_AT_ONCE = 2**19
_MOST_POINTS_LISTED = 10_000


def grid_axes(dataset: xr.Dataset) -> list[str]:
    """Return the names of the dimensions that are parameters."""
    return [name for name in json.loads(dataset.attrs["axes"]) if name in dataset.dims]


def config_of(dataset: xr.Dataset) -> Summary:
    """Return the parameters that were not swept."""
    return json.loads(dataset.attrs["config"])


def described(dataset: xr.Dataset, name: str) -> Summary:
    """Return a dict that `prepare` gave as an attribute of its context."""
    return json.loads(dataset.attrs[name])


def finished_seeds(dataset: xr.Dataset) -> xr.Dataset:
    """Drop the missing runs of an unfinished sweep of one setting. A grid must keep its own."""
    if "finished" not in dataset or grid_axes(dataset):
        return dataset
    return dataset.isel(seed=dataset["finished"].values).assign(finished=dataset["finished"].all())


def each_setting(dataset: xr.Dataset) -> Iterator[tuple[Summary, xr.Dataset]]:
    """Yield each point of the grid that has any run finished, with its results."""
    axes = grid_axes(dataset)
    for index in np.ndindex(*(dataset.sizes[axis] for axis in axes)):
        one = dataset.isel(dict(zip(axes, index, strict=True)))
        if not axes or "finished" not in one or one["finished"].any():
            yield {axis: one[axis].item() for axis in axes}, one


def without_diverged(dataset: xr.Dataset) -> xr.Dataset:
    """Drop the seeds of one setting that are flagged whole. A flag with more axes is left alone."""
    flags = dataset.get("diverged")
    return (
        dataset.isel(seed=flags.values == 0) if flags is not None and flags.ndim == 1 else dataset
    )


def usable(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """Return a variable in float64, with NaN for the runs that are flagged as `diverged`."""
    return dataset[name].astype(float).where(~_diverged(dataset))


def over_seeds(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """Describe one variable over seeds, reading a few of them at a time.

    Runs flagged as `diverged` and values that are not finite are left out.

    Returns:
        `mean`, `sd`, `low` and `high` (the 95% t interval of the mean), and the `count` of runs
        behind them. The mean of no runs is NaN, as is the interval of one.
    """
    variable = dataset[name]
    template = variable.isel(seed=0, drop=True)
    count, mean, scatter = np.zeros((3, *template.shape))
    step = max(1, _VALUES_AT_ONCE // max(template.size, 1))
    for first in range(0, variable.sizes["seed"], step):
        block = usable(dataset.isel(seed=slice(first, first + step)), name)
        values = block.transpose("seed", ...).values
        good = np.isfinite(values)
        # Chan's update, since a sum of squares would cancel.
        added = good.sum(axis=0)
        centre = np.sum(values, axis=0, where=good) / np.maximum(added, 1)
        shift, share = centre - mean, added / np.maximum(count + added, 1)
        scatter += np.sum((values - centre) ** 2, axis=0, where=good) + shift**2 * count * share
        mean += shift * share
        count += added
    freedom = np.where(count > 1, count - 1, np.nan)
    mean, sd = np.where(count > 0, mean, np.nan), np.sqrt(scatter / freedom)
    margin = stdtrit(freedom, 0.975) * sd / np.sqrt(freedom + 1)
    arrays = {"mean": mean, "sd": sd, "low": mean - margin, "high": mean + margin}
    arrays["count"] = count.astype(int)
    return xr.Dataset({key: (template.dims, a) for key, a in arrays.items()}, template.coords)


def summarise(dataset: xr.Dataset) -> Summary:
    """Count the runs, and give the mean of each one-number output at each grid point."""
    axes = grid_axes(dataset)
    everywhere = xr.DataArray(False).expand_dims({n: dataset[n].values for n in ["seed", *axes]})
    diverged = (everywhere | _diverged(dataset)).sum("seed")
    present = dataset.get("finished", ~everywhere).sum("seed")
    summary: Summary = {
        "experiment": dataset.attrs["experiment"],
        "precision": dataset.attrs["precision"],
        "seeds": dataset.sizes["seed"],
        "runs": int(present.sum()),
        "missing_runs": everywhere.size - int(present.sum()),
        "diverged_runs": int(diverged.sum()),
        "grid_points": diverged.size,
    }
    if "data" in dataset.attrs:
        summary["simulated"] = dataset.attrs["data"] == "simulated"
    columns = {}
    for name, variable in dataset.data_vars.items():
        if name not in ("diverged", "finished") and {*variable.dims} == {"seed", *axes}:
            statistics = over_seeds(dataset, str(name)).transpose(*axes)
            columns[name] = {
                key: statistics[key].values for key in ("mean", "low", "high", "count")
            }
    summary["points"] = []
    labels, failures = [dataset[name].values.tolist() for name in axes], diverged.values
    for _, index in zip(range(_MOST_POINTS_LISTED), np.ndindex(failures.shape), strict=False):
        point = {n: values[i] for n, values, i in zip(axes, labels, index, strict=True)}
        outputs = {
            name: {key: number(values[index]) for key, values in column.items()}
            for name, column in columns.items()
        }
        summary["points"].append(
            {"at": point, "diverged_runs": int(failures[index]), "outputs": outputs}
        )
    return summary


def estimate(values: ArrayLike) -> Estimate:
    """Return the mean of the finite values over seeds, and the ends of its 95% t interval."""
    require(np.ndim(values) == 1, f"estimate takes one value a seed, got shape {np.shape(values)}")
    if not len(values):
        return Estimate(None, None, None)
    alone = xr.Dataset({"x": ("seed", np.asarray(values))}, attrs={"axes": "[]"})
    return Estimate(*(number(over_seeds(alone, "x")[key]) for key in Estimate._fields))


def quantiles(values: ArrayLike) -> np.ndarray:
    """Return the median, 5% and 95% points over seeds, the first axis. Infinity may be a value."""
    return np.quantile(values, [0.5, 0.05, 0.95], axis=0, method="inverted_cdf")


def spread(values: ArrayLike) -> Spread:
    """Return the `quantiles` of one number for each seed."""
    return Spread(*map(number, quantiles(values)))


def number(value: ArrayLike) -> float | None:
    """Return one number as JSON can hold it: None in place of NaN or infinity."""
    return np.asarray(value).item() if np.isfinite(value) else None


def _diverged(dataset: xr.Dataset) -> xr.DataArray:
    """Flag each run that has diverged, in any of its parts."""
    flags = dataset.get("diverged", xr.DataArray(False)) > 0
    return flags.any([dim for dim in flags.dims if dim not in ("seed", *grid_axes(dataset))])
