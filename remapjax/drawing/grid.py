"""Figures for any sweep: curves along each axis of its grid, and heat maps over each pair."""

import itertools
import math
import re
import textwrap
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from remapjax.drawing import style
from remapjax.drawing.style import label, text
from remapjax.sweeps.summary import grid_axes, over_seeds, usable

Draw = Callable[[xr.Dataset], dict[str, Figure]]
_THEORY = "theory, where it holds"
_MOST_CURVES, _MOST_TICKS, _MOST_PANELS, _MOST_NUMBERS = 8, 8, 12, 64


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw each output that is one number, or a few curves, for a run."""
    drawn = {}
    for name, variable in dataset.data_vars.items():
        own = [dim for dim in variable.dims if dim not in ("seed", *grid_axes(dataset))]
        if "seed" not in variable.dims or name in ("diverged", "finished"):
            continue
        if len(own) <= 1:
            drawn[str(name)] = (curves if own else heat_maps)(dataset, str(name))
        elif math.prod(dataset.sizes[dim] for dim in own[:-1]) <= _MOST_PANELS:
            for place in itertools.product(*(dataset[dim].values.tolist() for dim in own[:-1])):
                part = re.sub(r"[^\w.-]", "_", "-".join(map(str, place)))
                one = dataset.sel(dict(zip(own, place, strict=False)))
                one.attrs = dataset.attrs | {"experiment": f"{dataset.attrs['experiment']}, {part}"}
                drawn[f"{name}-{part}"] = curves(one, str(name))
    return drawn


def for_one_setting(draw: Draw) -> Draw:
    """Use an experiment's own figures for a single setting, and the general ones for a grid."""
    return lambda dataset: figures(dataset) if grid_axes(dataset) else draw(dataset)


def curves(dataset: xr.Dataset, name: str, theory: str = "") -> Figure:
    """Draw the mean of a curve, with its 95% interval, for several values along each axis.

    `theory` names a variable that predicts the curve, to be drawn over it.
    """
    swept = _swept(dataset)
    figure, panels = _panels(dataset, len(swept) or 1)
    for panel, axis in zip(panels, swept or [""], strict=False):
        part = _slice(dataset, panel, [axis] if axis else [])
        picks = _spread(part.sizes[axis], _MOST_CURVES) if axis else [0]
        colours = mpl.colormaps[style.MAP_COLOURS](np.linspace(0, 0.85, len(picks)))
        for pick, colour in zip(picks, colours, strict=True):
            one = part.isel({axis: pick}) if axis else part
            words = text(one[axis].item()) if axis else "mean"
            draw_curve(panel, one, name, tuple(colour) if axis else style.BLUE, words)
            draw_theory(panel, one.get(theory))
        lines, _ = panel.get_legend_handles_labels()
        lines.sort(key=lambda line: line.get_label() == _THEORY)
        panel.legend(
            handles=lines,
            title=label(dataset[axis]) if axis else None,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        log_if_wide(panel)
    return figure


def draw_curve(
    panel: Axes, dataset: xr.Dataset, name: str, colour: ColorType, words: str
) -> xr.Dataset:
    """Draw one setting's mean curve and interval, and return its statistics."""
    statistics = over_seeds(dataset, name)
    (along,) = statistics.dims
    statistics = statistics.assign_coords({along: statistics[along]}).dropna(along, subset=["mean"])
    counts = statistics["count"].values
    if failed := dataset.sizes["seed"] - (counts.min() if len(counts) else 0):
        most = "up to " if len({*counts}) > 1 else ""
        words += f" ({most}{failed:,} failed runs left out)"
    x = _positions(panel, statistics[along])
    panel.fill_between(x, statistics["low"], statistics["high"], color=colour, alpha=0.3, lw=0)
    panel.plot(x, statistics["mean"], color=colour, label=words)
    panel.set(xlabel=label(dataset[along]), ylabel=label(dataset[name]))
    return statistics


def draw_theory(panel: Axes, curve: xr.DataArray | None) -> None:
    """Overlay a predicted curve, if there is one that is not NaN."""
    if curve is not None and curve.ndim == 1 and curve.notnull().all():
        named = any(line.get_label() == _THEORY for line in panel.lines)
        x = curve[curve.dims[0]]
        panel.plot(x, curve, c="black", lw=0.6, zorder=3, label=None if named else _THEORY)


def heat_maps(dataset: xr.Dataset, name: str) -> Figure:
    """Draw the mean of a number over each pair of axes, along the only axis, or over seeds."""
    swept = _swept(dataset)
    groups: list[Any] = [*itertools.combinations(swept, 2)] or [tuple(swept)]
    figure, panels = _panels(dataset, len(groups), interval=len(swept) == 1)
    for panel, axes in zip(panels, groups, strict=False):
        part = _slice(dataset, panel, list(axes))
        if not axes:
            values = usable(part, name).values
            panel.hist(values[np.isfinite(values)], bins=30, color=style.BLUE)
            left_out = int((~np.isfinite(values)).sum())
            panel.set(xlabel=label(dataset[name]), ylabel=f"seeds ({left_out:,} failed, left out)")
            continue
        statistics = over_seeds(part, name).transpose(*axes)
        (_heat_map if len(axes) == 2 else _line)(
            panel, statistics, part.sizes["seed"], dataset[name]
        )
    return figure


def by_label(
    dataset: xr.Dataset, dim: str, looks: dict[str, tuple[str, str]], names: list[str]
) -> dict[str, Figure]:
    """Draw numbers along each axis, with a line of its own colour and words for each label."""
    drawn, swept = {}, _swept(dataset) or grid_axes(dataset)
    for name in names:
        drawn[name.replace("_", "-")], panels = _panels(dataset, len(swept))
        for panel, axis in zip(panels, swept, strict=False):
            part = _slice(dataset, panel, [axis])
            for key, look in looks.items():
                _line(
                    panel,
                    over_seeds(part.sel({dim: key}), name),
                    part.sizes["seed"],
                    dataset[name],
                    *look,
                )
            panel.legend()
    return drawn


def _line(
    panel: Axes,
    statistics: xr.Dataset,
    seeds: int,
    output: xr.DataArray,
    colour: str = style.BLUE,
    words: str | None = None,
) -> None:
    (axis,) = statistics.dims
    x, mean = _positions(panel, statistics[axis]), statistics["mean"].values
    numeric = statistics[axis].dtype.kind in "if"
    margin = statistics["high"].values - mean
    panel.errorbar(x, mean, margin, fmt="o-" if numeric else "o", ms=3, color=colour, label=words)
    if (failed := statistics["count"].values < seeds).any():
        top = panel.get_xaxis_transform()
        marks: dict[str, Any] = {"color": style.VERMILION, "transform": top, "clip_on": False}
        panel.plot(x[failed], np.ones(failed.sum()), "x", label="failed runs left out", **marks)
        panel.legend()
    if numeric and x.min() > 0 and x.max() > 30 * x.min():
        panel.set_xscale("log")
    panel.set(xlabel=label(statistics[axis]), ylabel=label(output))


def _heat_map(panel: Axes, statistics: xr.Dataset, seeds: int, output: xr.DataArray) -> None:
    mean = statistics["mean"].values
    good = mean[np.isfinite(mean)]
    wide = len(good) and good.min() > 0 and good.max() > 30 * good.min()
    colours = mpl.colormaps[style.MAP_COLOURS].with_extremes(bad="0.9")
    norm = LogNorm() if wide else Normalize()
    image = panel.imshow(mean.T, colours, norm, origin="lower", aspect="auto")
    panel.figure.colorbar(image, ax=panel, label=f"mean {label(output)}")
    for side, axis in zip("xy", statistics["mean"].dims, strict=True):
        _name_ticks(panel, statistics[axis], side)
        panel.set(**{f"{side}label": label(statistics[axis])})
    if mean.size <= _MOST_NUMBERS:
        for x, y in np.argwhere(np.isfinite(mean)):
            ink = "white" if norm(mean[x, y]) < 0.6 else "black"
            panel.text(x, y, f"{mean[x, y]:.3g}", ha="center", va="center", color=ink, size=7)
    if len(failed := np.argwhere(statistics["count"].values < seeds)):
        panel.scatter(
            failed[:, 0] + 0.3, failed[:, 1] + 0.3, marker="x", s=14, color=style.VERMILION
        )
        panel.set_xlabel(f"{panel.get_xlabel()}\n(crosses: failed runs left out)")


def _swept(dataset: xr.Dataset) -> list[str]:
    return [axis for axis in grid_axes(dataset) if dataset.sizes[axis] > 1]


def _panels(dataset: xr.Dataset, count: int, *, interval: bool = True) -> tuple[Figure, list[Axes]]:
    count = min(count, _MOST_PANELS)
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    title = dataset.attrs.get("title", dataset.attrs["experiment"])
    title += f": {dataset.sizes['seed']:,} seeds"
    title += ", 95% intervals" if interval and dataset.sizes["seed"] > 1 else ""
    figure = style.new_figure(dataset, title, max(7, 5.6 * columns), 0.5 + 3.7 * rows)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _slice(dataset: xr.Dataset, panel: Axes, shown: list[str]) -> xr.Dataset:
    """Hold the other axes at their middle values, and say so above the panel."""
    order = {
        axis: np.argsort(dataset[axis].values)
        if dataset[axis].dtype.kind in "if"
        else np.arange(dataset.sizes[axis])
        for axis in grid_axes(dataset)
    }
    part = dataset.isel(
        {axis: at if axis in shown else at[(len(at) - 1) // 2] for axis, at in order.items()}
    )
    held = [f"{axis}={text(part[axis].item())}" for axis in order if axis not in shown]
    panel.set_title(textwrap.fill(", ".join(held), 55))
    return part


def _positions(panel: Axes, values: xr.DataArray) -> np.ndarray:
    """Return where to draw values: numbers at themselves, and anything else at named ticks."""
    if values.dtype.kind in "iuf":
        return values.values
    _name_ticks(panel, values, "x")
    return np.arange(len(values))


def _name_ticks(panel: Axes, values: xr.DataArray, axis: str) -> None:
    ticks = _spread(len(values), _MOST_TICKS)
    names = [text(value) for value in values.values[ticks].tolist()]
    slanted = axis == "x" and len(names) * max(map(len, names)) > 36
    getattr(panel, f"set_{axis}ticks")(ticks, names, rotation=40 if slanted else 0)


def _spread(length: int, most: int) -> list[int]:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int).tolist()


def log_if_wide(panel: Axes) -> None:
    """Use a log scale if the curves span a wide range."""
    means = np.concatenate([np.asarray(line.get_ydata()) for line in panel.lines])
    if len(means) and 0 < 15 * means.min() < means.max():
        panel.set_yscale("log")
        panel.set_ylim(0.7 * means.min(), 1.4 * means.max())
