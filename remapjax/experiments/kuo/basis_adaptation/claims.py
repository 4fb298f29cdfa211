"""What the paper says of its Figure 2, and the settings over which that is judged."""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr

from remapjax.experiments.kuo import curves, open_settings
from remapjax.sweeps import Claim, Survey, Trial
from remapjax.sweeps.claims import Alteration

EXTREMES, NEAR, STAGES = 5, 0.12, ("before", "after", "control")
SURVEY = Survey(
    "Kuo et al., Figure 2",
    open_settings.TASK | open_settings.SEARCH | open_settings.LEARNER,
    seeds_per_setting=8,
    outputs=[
        *(f"{x}_{stage}" for x in ("distances", "centres", "noiseless_curve") for stage in STAGES),
        *("goals", "diverged"),
    ],
    seeds=20,
    full_seeds=100,
    order=11,
)
_CONTROL = "the same search on random fitness"
_LEAST_MOVE = 0.001  # Metres.


def _trials(
    name: str, measure: Callable[[xr.DataArray, xr.DataArray], xr.DataArray]
) -> Callable[[xr.Dataset], Iterator[Trial]]:
    """Try a measure of (before, after), beside that of (before, control)."""

    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        before, *ends = (dataset[f"{name}_{stage}"].astype(float) for stage in STAGES)
        yield Trial("after the search, against before", *(measure(before, end) for end in ends))

    return trials


def _altered(name: str, change: Callable[..., xr.DataArray]) -> Alteration:
    """Replace a variable after the search by `change(before, after, control)`."""
    return lambda dataset: dataset.assign(
        {f"{name}_after": change(*(dataset[f"{name}_{stage}"] for stage in STAGES))}
    )


def _is_near(distances: xr.DataArray) -> xr.DataArray:
    return distances["rank"] <= EXTREMES


def _is_far(distances: xr.DataArray) -> xr.DataArray:
    return distances["rank"] > distances.sizes["rank"] - EXTREMES


def _distances(dataset: xr.Dataset, stage: str) -> xr.DataArray:
    return ((dataset[f"centres_{stage}"] - dataset["goals"]) ** 2).sum("xy").min("goal") ** 0.5


def _started_near(dataset: xr.Dataset) -> xr.DataArray:
    """Mark the five cells that start nearest to a reward."""
    start = _distances(dataset, "before")
    return start.copy(data=start.values.argsort().argsort() < EXTREMES)


def _same_cells(dataset: xr.Dataset) -> Iterator[Trial]:
    before, *ends = (_distances(dataset, x).where(_started_near(dataset)) for x in STAGES)
    yield Trial("after the search, against before", *((before - end).mean("cell") for end in ends))


def _speed(dataset: xr.Dataset) -> Iterator[Trial]:
    before, *ends = (dataset[f"noiseless_curve_{stage}"].astype(float) for stage in STAGES)
    return curves.speed_trials(*((before, end) for end in ends))


def _with_those_at(place: Callable[[xr.Dataset], xr.DataArray]) -> Alteration:
    return lambda dataset: dataset.assign(
        centres_after=dataset["centres_after"].where(~_started_near(dataset), place(dataset))
    )


CLAIMS = [
    Claim(
        "Kuo et al., Figure 2a",
        "After evolving for low TD error, the nearest fields lie closer to the rewards.",
        "the fall in the five smallest distances to a reward, whichever cells have them (m)",
        _CONTROL,
        _trials("distances", lambda old, new: (old - new).where(_is_near(old)).mean("rank")),
        _LEAST_MOVE,
        removed=_altered("distances", lambda old, new, _: new.where(~_is_near(new), old)),
        planted=_altered("distances", lambda old, new, _: new.where(~_is_near(new), 0)),
    ),
    Claim(
        "Kuo et al., Figure 2a, read cell by cell",
        "The fields that start nearest to the rewards move closer.",
        "how much closer the five cells that start nearest come (m)",
        _CONTROL,
        _same_cells,
        _LEAST_MOVE,
        removed=_with_those_at(lambda dataset: dataset["centres_before"]),
        planted=_with_those_at(lambda dataset: dataset["goals"].isel(goal=0)),
    ),
    Claim(
        "Kuo et al., Figure 2a",
        "Evolution sends the farthest fields further away.",
        "the rise in the five largest distances to a reward (m)",
        _CONTROL,
        _trials("distances", lambda old, new: (new - old).where(_is_far(old)).mean("rank")),
        _LEAST_MOVE,
        removed=_altered("distances", lambda old, new, _: new.where(~_is_far(new), old)),
        planted=_altered(
            "distances",
            lambda old, new, drift: new.where(~_is_far(new), np.maximum(old, drift) + 0.05),
        ),
    ),
    Claim(
        "Kuo et al., Figure 2b",
        "The fields gather at the rewards.",
        f"the centres gained within {NEAR} m of a reward",
        _CONTROL,
        _trials("distances", lambda old, new: (new < NEAR).sum("rank") - (old < NEAR).sum("rank")),
        removed=_altered("distances", lambda old, new, _: np.maximum(old, new)),
        planted=_altered("distances", lambda old, *_: old / 2),
    ),
    Claim(
        "Kuo et al., text",
        "The evolved fields speed up learning.",
        curves.FASTER,
        _CONTROL,
        _speed,
        curves.LEAST_FASTER,
        removed=_altered(
            "noiseless_curve", lambda old, new, _: curves.rescaled(old, curves.end_of(new))
        ),
        planted=_altered("noiseless_curve", lambda old, *_: curves.hastened(old)),
    ),
]
