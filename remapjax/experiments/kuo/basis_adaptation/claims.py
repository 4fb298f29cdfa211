"""What the paper says of its Figure 2, and the runs on which that is judged."""

from collections.abc import Callable, Iterator

import xarray as xr

from remapjax.analysis.learners import updates_saved
from remapjax.sweeps import Claim, Run, Trial
from remapjax.sweeps.summary import config_of, usable

EXTREMES, NEAR = 5, 0.12
_USUAL = Run("Kuo et al., Figure 2", order=11, seeds=20, full_seeds=100)
RUNS = [
    _USUAL,
    _USUAL._replace(
        title=f"{_USUAL.title}, with a small population",
        variant="small-population",
        settings={"population": 20},
    ),
    _USUAL._replace(
        title=f"{_USUAL.title}, with broad rewards",
        variant="broad-rewards",
        settings={"reward_width": 0.2},
    ),
]


def _adaptation(
    name: str, measure: Callable[[xr.DataArray, xr.DataArray], xr.DataArray]
) -> Callable[[xr.Dataset], Iterator[Trial]]:
    """Try a measure of (before, after), beside the same search on random fitness."""

    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        config, before = config_of(dataset), usable(dataset, f"{name}_before")
        condition = f"population {config['population']}, rewards of sd {config['reward_width']:g} m"
        ends = (usable(dataset, f"{name}_{stage}") for stage in ("after", "control"))
        yield Trial(condition, *(measure(before, after) for after in ends))

    return trials


def _gathered(before: xr.DataArray, after: xr.DataArray) -> xr.DataArray:
    return ((after < NEAR).sum("rank") - (before < NEAR).sum("rank")).where(after[:, 0] >= 0)


CLAIMS = [
    Claim(
        "Kuo et al., Figure 2a",
        "Evolving for low TD error brings the nearest fields closer to the rewards.",
        "How much closer the five nearest centres come (m)",
        "Random fitness",
        _adaptation("distances", lambda old, new: (old - new)[:, :EXTREMES].mean("rank")),
    ),
    Claim(
        "Kuo et al., Figure 2a",
        "It sends the farthest fields further away.",
        "How much further the five farthest centres go (m)",
        "Random fitness",
        _adaptation("distances", lambda old, new: (new - old)[:, -EXTREMES:].mean("rank")),
    ),
    Claim(
        "Kuo et al., Figure 2b",
        "The centres gather at the rewards.",
        f"Centres gained within {NEAR} m of a reward",
        "Random fitness",
        _adaptation("distances", _gathered),
    ),
    Claim(
        "Kuo et al., text",
        "The evolved fields speed up learning.",
        "Updates saved in reaching 90% of the smaller drop",
        "Random fitness",
        _adaptation("learning_curve", updates_saved),
    ),
]
