"""The built-in experiments. Any module under this package that defines `EXPERIMENT` adds one."""

import importlib.util
import pkgutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import xarray as xr

from remapjax._core.checks import InputError, require, suggestion
from remapjax.sweeps import Experiment
from remapjax.sweeps.config import parameters
from remapjax.sweeps.summary import config_of, swept_names


def names() -> list[str]:
    """Return the names of the built-in experiments."""
    return sorted(_by_name())


def get(name: str) -> Experiment:
    """Return a built-in experiment, such as "td-learning"."""
    require(name in names(), f"there is no experiment {name!r}. {suggestion(name, names())}")
    return _by_name()[name]


def find(name: str) -> Experiment:
    """Return a built-in experiment, or `EXPERIMENT` from `FILE.py`, or `FILE.py:NAME`."""
    stem, suffix, variable = name.rpartition(".py")
    if not suffix or variable[:1] not in ("", ":"):
        return get(name)
    file, variable = Path(stem + suffix).expanduser().absolute(), variable[1:] or "EXPERIMENT"
    spec = importlib.util.spec_from_file_location("_remapjax_user_experiment", file)
    if not (file.is_file() and spec and spec.loader):
        raise InputError(f"{file}: no such file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(file.parent))  # As Python does for a script.
    spec.loader.exec_module(module)
    found = getattr(module, variable, None)
    if not isinstance(found, Experiment):
        raise InputError(f"{file} must define {variable} = remapjax.Experiment(...)")
    return found


def built_in(dataset: xr.Dataset) -> Experiment | None:
    """Return the built-in experiment that made these results, or None if a user's own did."""
    # A user's experiment may have the same name, but hardly the same labels and parameters too.
    found = _by_name().get(dataset.attrs["experiment"]) if "data" in dataset.attrs else None
    stored = {*config_of(dataset), *swept_names(dataset)}
    return found if found and stored <= parameters(found.config).keys() else None


@cache
def _by_name() -> dict[str, Experiment]:
    modules = [import_module(x.name) for x in pkgutil.walk_packages(__path__, f"{__name__}.")]
    return {x.EXPERIMENT.name: x.EXPERIMENT for x in modules if hasattr(x, "EXPERIMENT")}
