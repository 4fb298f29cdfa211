"""The built-in experiments. Each module here that defines `EXPERIMENT` is one."""

import pkgutil
from importlib import import_module

from remapjax.checks import require, suggestion
from remapjax.sweeps import Experiment


def names() -> list[str]:
    """Return the names of the built-in experiments."""
    modules = [module.name for module in pkgutil.iter_modules(__path__)]
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def get(name: str) -> Experiment:
    """Return a built-in experiment, such as "td-learning"."""
    require(name in names(), f"there is no experiment {name!r}. {suggestion(name, names())}")
    return import_module(f"{__name__}.{name.replace('-', '_')}").EXPERIMENT
