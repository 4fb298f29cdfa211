"""From `--set` and `--config` to an experiment's grid."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from remapjax._core import checks
from remapjax._core.checks import InputError, require, suggestion
from remapjax.cli.options import assignments
from remapjax.sweeps import Experiment
from remapjax.sweeps.config import Parameter, parameters
from remapjax.sweeps.grid import MAX_POINTS


def read_grid(experiment: Experiment, file: Path | None, items: Sequence[str]) -> dict[str, Any]:
    """Return the grid in a TOML file, with `--set` items on top."""
    grid = {}
    if file:
        try:
            grid = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{file} is not valid TOML: {error}") from None
    return merge_grid(experiment, grid, items)


def merge_grid(
    experiment: Experiment, grid: dict[str, Any], items: Sequence[str]
) -> dict[str, Any]:
    """Return a grid with `--set` items on top."""
    fields = parameters(experiment.config)
    texts = {name.replace("-", "_"): text for name, text in assignments("--set", items).items()}
    grid = {name.replace("-", "_"): value for name, value in grid.items()}
    for name in [*grid, *texts]:
        require(name not in ("seed", "seeds"), "seeds are not a parameter: give --seeds N")
        require(
            name in fields,
            f"{experiment.name} has no parameter {name!r}. {suggestion(name, fields)}",
        )
    return grid | {name: _values(fields[name], text) for name, text in texts.items()}


def _values(field: Parameter, text: str) -> Any:
    """Read V, V1,V2,..., FIRST:LAST:COUNT or FIRST:LAST:COUNT:log."""
    if field.optional and text.lower() == "none":
        return None
    if field.kind in (int, float) and ":" in text:
        return _span(field, text)
    if field.kind is None and text.startswith("["):
        require(
            not isinstance(value := literal(text), str),
            f"{field.name} takes one list as a whole, such as [1,2], and cannot be swept: "
            f"got {text}",
        )
        return value
    parts = [part.strip() for part in text.removeprefix("[").removesuffix("]").split(",")]
    values = parts if field.kind is str else [literal(part) for part in parts]
    return values if len(values) > 1 or text.startswith("[") else values[0]


def literal(text: str) -> Any:
    """Read a number, true or false, or a list."""
    for parse in int, float, lambda text: tomllib.loads(f"value = {text.lower()}")["value"]:
        try:
            return parse(text)
        except ValueError:
            continue
    return text  # The field refuses it, unless text is what it takes.


def _span(field: Parameter, text: str) -> list[float]:
    try:
        first, last, count = map(float, text.removesuffix(":log").split(":"))
    except ValueError:
        raise InputError(
            f"a range of {field.name} must be FIRST:LAST:COUNT[:log], got {text!r}"
        ) from None
    checks.finite(f"the range of {field.name}", [first, last])
    require(count % 1 == 0, f"the count of {field.name} must be a whole number, got {count:g}")
    size = checks.count(f"the count of {field.name}", int(count), least=2, most=MAX_POINTS)
    if text.endswith(":log"):
        checks.positive(f"the ends of a log range of {field.name}", [first, last])
    values = (np.geomspace if text.endswith(":log") else np.linspace)(first, last, size)
    # Rounded, so that every machine gets the same grid and `.sel` finds 0.3.
    return [float(f"{value:.12g}") for value in values]
