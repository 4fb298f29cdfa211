"""The runs that a sweep asks for: seeds by settings."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from remapjax import checks
from remapjax.checks import InputError, require, suggestion
from remapjax.sweeps.config import parameters, with_values

MAX_RUNS = 100_000_000
MAX_POINTS = 2_000_000
MAX_STATIC_POINTS = 10_000

Axes = dict[str, np.ndarray]
"""The values along each axis, with `seed` first."""


def resolve(config: Any, grid: Mapping[str, Any], seeds: Any) -> tuple[Any, Axes]:
    """Return the config with the grid's single values set, and the axes that its lists make.

    Every point is checked, by building its config.
    """
    fields, fixed = parameters(config), {}
    axes = {"seed": _seed_axis(seeds)}
    require("seed" not in fields, "a config cannot have a field named seed: use the key")
    for name, given in grid.items():
        if name not in fields:
            raise InputError(f"there is no parameter {name!r}. {suggestion(name, fields)}")
        field = fields[name]
        several = isinstance(given, Iterable) and not isinstance(given, str)
        is_sequence = isinstance(getattr(config, name), tuple | list | np.ndarray)
        if is_sequence or not several or getattr(given, "shape", None) == ():
            fixed[name] = field.convert(given)
        else:
            given = given.tolist() if hasattr(given, "tolist") else given
            values = [field.convert(value) for value in itertools.islice(given, MAX_POINTS + 1)]
            require(
                all(isinstance(value, int | float) for value in values)
                or all(isinstance(value, str) for value in values),
                f"the values of {name} must be all numbers or all text, got {values!r:.60}",
            )
            axes[name] = _distinct(name, values)

    points = math.prod(map(len, axes.values())) // len(axes["seed"])
    static_points = math.prod(len(axes[name]) for name in static_names(config, axes))
    for size, most, what in [
        (points, MAX_POINTS, "grid points"),
        (static_points, MAX_STATIC_POINTS, "static settings, which each compile"),
        (points * len(axes["seed"]), MAX_RUNS, "runs"),
    ]:
        require(size <= most, f"the sweep has {size:,} {what}; the limit is {most:,}")

    base = with_values(config, fixed)
    for point in grid_points(axes, list(axes)[1:]):
        try:
            checked = dataclasses.replace(base, **point)
        except (ValueError, AssertionError) as error:
            raise at_point(point, error) from None
        # Traced values never pass through __post_init__, so a change made there would be lost.
        for name, field in fields.items():
            require(
                not field.traced or getattr(checked, name) == point.get(name, getattr(base, name)),
                f"the config's __post_init__ changes {name}, which is traced: it may only check it",
            )
    return base, axes


def static_names(config: Any, axes: Axes) -> list[str]:
    """Return the axes that compile once for each value."""
    return [name for name, field in parameters(config).items() if name in axes and not field.traced]


def grid_points(axes: Axes, names: list[str]) -> Iterator[dict[str, Any]]:
    """Yield each combination of the named axes' values."""
    for values in itertools.product(*(axes[name].tolist() for name in names)):
        yield dict(zip(names, values, strict=True))


def describe_point(point: Mapping[str, Any]) -> str:
    """Spell a grid point as `--set` takes it."""
    return ", ".join(f"{name}={value}" for name, value in point.items())


def at_point(point: Mapping[str, Any], error: Exception) -> InputError:
    """Return the error, led by the grid point that caused it."""
    return InputError(f"at {describe_point(point)}: {error}" if point else str(error))


def positions(values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of `values` occur in `among`, and where. Neither has repeats."""
    near = np.arange(len(among))
    if values.dtype.kind in "iuf" and len(values):  # Spares a sort of every seed for each chunk.
        near = np.flatnonzero((among >= values.min()) & (among <= values.max()))
    _, here, there = np.intersect1d(values, among[near], assume_unique=True, return_indices=True)
    return here, near[there]


def union(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Join arrays, keeping the first of each value in its place."""
    joined = np.concatenate(list(arrays))
    return joined[np.sort(np.unique(joined, return_index=True)[1])]


def _seed_axis(seeds: Any) -> np.ndarray:
    if not isinstance(seeds, Iterable):
        seeds = range(checks.count("the number of seeds", seeds, most=MAX_RUNS))
    if isinstance(seeds, range):
        require(not seeds[MAX_RUNS:], f"the sweep has over {MAX_RUNS:,} seeds, which is the limit")
        values = np.arange(seeds.start, seeds.stop, seeds.step)
    else:
        values = np.asarray(seeds if hasattr(seeds, "shape") else list(seeds))
    require(values.ndim == 1 and len(values), "seeds must be a count, or a list of at least one")
    checks.each(
        "seeds",
        values,
        "whole numbers from 0 to 2**32 - 1",
        lambda x: (x >= 0) & (x < 2**32) & (x == np.round(x)),
    )
    return _distinct("seed", values.astype(np.int64))


def _distinct(name: str, values: Any) -> np.ndarray:
    array = np.asarray(values)
    require(len(array), f"{name} has no values")
    if len(np.unique(array)) < len(array):
        raise InputError(f"{name} has {Counter(array.tolist()).most_common(1)[0][0]} twice")
    return array
