"""The runs that a sweep asks for: seeds by settings."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from remapjax._core import checks
from remapjax._core.checks import InputError, require, suggestion
from remapjax.sweeps.config import parameters, with_values
from remapjax.sweeps.fingerprint import plain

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
        if field.depth != 0 or not several or getattr(given, "shape", None) == ():
            fixed[name] = field.convert(given)
        else:
            given = given.tolist() if hasattr(given, "tolist") else given
            values = [field.convert(value) for value in itertools.islice(given, MAX_POINTS + 1)]
            require(
                {*map(type, values)} <= {bool, int, float} or {*map(type, values)} == {str},
                f"the values of {name} must be all plain numbers or all plain text (for a choice, "
                f"use typing.Literal), got {values!r:.60}",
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
    _check_points(base, axes)
    return base, axes


def _check_points(base: Any, axes: Axes) -> None:
    """Build every point's config. Traced values never pass through `__post_init__` again."""
    static = static_names(base, axes)
    traced = [name for name in list(axes)[1:] if name not in static]
    for setting in grid_points(axes, static):
        first: dict[str, Any] = {}
        for values in grid_points(axes, traced):
            try:
                checked = dataclasses.replace(base, **values, **setting)
            except (ValueError, AssertionError) as error:
                raise at_point(values | setting, error) from None
            held = getattr(checked, "__dict__", None) or dataclasses.asdict(checked)
            first = first or held
            for name, value in held.items():
                expected = values[name] if name in values else first.get(name)
                if value is not expected and plain(value) != plain(expected):
                    raise InputError(
                        f"the config's __post_init__ sets {name} from a traced value "
                        f"({', '.join(traced)}), so it would not follow the sweep: compute it in "
                        "simulate or in a plain property"
                    )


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
    cause = str(error) or f"the config's __post_init__ raised {type(error).__name__}"
    return InputError(f"at {describe_point(point)}: {cause}" if point else cause)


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
