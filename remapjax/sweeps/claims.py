"""What an experiment claims, and the runs on which `reproduce` judges that."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import xarray as xr

from remapjax._core.checks import ArrayLike


class Trial(NamedTuple):
    """A claim's effect under one condition, and its control: a value for each seed or session."""

    condition: str
    effect: ArrayLike
    control: ArrayLike


class Claim(NamedTuple):
    """Something that an experiment should show, and how that is put to the test.

    Attributes:
        source: Who says so, and where.
        statement: The claim.
        measure: What the effect is. The claim is that it lies above `threshold`.
        control: What the control is.
        trials: Gives the trials of one run's results.
        threshold: The effect's value if the claim is false.
    """

    source: str
    statement: str
    measure: str
    control: str
    trials: Callable[[xr.Dataset], Iterable[Trial]]
    threshold: float = 0.0


class Run(NamedTuple):
    """One setting of an experiment in the report of `reproduce`.

    Attributes:
        title: Its heading.
        order: The report goes from the lowest to the highest.
        variant: Added to the experiment's name, to name this run's folder.
        settings: What it changes from the defaults.
        seeds: How many.
        full_settings: What `--full` changes too.
        full_seeds: How many with `--full`.
    """

    title: str
    order: int = 100
    variant: str = ""
    settings: Mapping[str, object] = {}
    seeds: int = 200
    full_settings: Mapping[str, object] = {}
    full_seeds: int = 1000
