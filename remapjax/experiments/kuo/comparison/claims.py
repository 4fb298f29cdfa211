"""What the paper says of its Figure 3, and the simulated runs on which that is judged."""

from collections.abc import Callable, Iterator

import xarray as xr

from remapjax.analysis import effects
from remapjax.analysis.learners import updates_saved
from remapjax.recordings.study import PHASES
from remapjax.sweeps import Claim, Run, Trial
from remapjax.sweeps.summary import config_of

Trials = Callable[[xr.Dataset], Iterator[Trial]]
_USUAL = Run(
    "Kuo et al., Figures 1 and 3",
    order=12,
    seeds=10,
    full_seeds=10,
    full_settings={"num_updates": 200_000},
)
RUNS = [
    _USUAL,
    _USUAL._replace(
        title="Kuo et al., Figure 3, with a long horizon",
        variant="long-horizon",
        settings={"discount": 0.99},
    ),
]


def _gain(dataset: xr.Dataset, variant: str, policy: str = "post") -> xr.DataArray:
    return -effects.benefit(effects.over_learners(dataset, "error_drop", variant)).sel(
        policy=policy
    )


def _saving(dataset: xr.Dataset, variant: str) -> xr.DataArray:
    curves = effects.over_learners(dataset, "relative_value_error", variant).sel(policy="post")
    return updates_saved(*(curves.sel(features=phase, drop=True) for phase in PHASES))


def _post_policy(measure: Callable[[xr.Dataset, str], xr.DataArray]) -> Trials:
    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        config = config_of(dataset)
        condition = f"built-in attraction {config['attraction']:g}, discount {config['discount']:g}"
        yield Trial(condition, measure(dataset, ""), measure(dataset, "control_"))

    return trials


def _pre_policy(*, goals_alike: bool) -> Trials:
    """Set the post policy against the pre one, scored on the learned goals or on others."""

    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        control = _gain(dataset, "control_") - _gain(dataset, "control_", "pre")
        who, discount = "both" if goals_alike else "the pre policy", config_of(dataset)["discount"]
        for variant, goals in ("", "the learned goals"), ("other_goals_", "other goals"):
            gap = _gain(dataset, variant if goals_alike else "") - _gain(dataset, variant, "pre")
            yield Trial(f"{who} scored on {goals}, discount {discount:g}", gap, control)

    return trials


CLAIMS = [
    Claim(
        "Kuo et al., Figure 3a, c",
        "Under the post policy, post features end with a lower error than pre features.",
        "Gain in the drop proportion",
        "No attraction",
        _post_policy(_gain),
    ),
    Claim(
        "Kuo et al., Figure 3a",
        "They also converge faster.",
        "Updates saved in reaching 90% of the smaller drop",
        "No attraction",
        _post_policy(_saving),
    ),
    Claim(
        "Kuo et al., Figure 3b",
        "The pre policy does not show that benefit. The paper does not say on which goals.",
        "Gain under the post policy at the learned goals, less that under the pre policy",
        "No attraction",
        _pre_policy(goals_alike=False),
    ),
    Claim(
        "Kuo et al., text",
        "So the benefit comes from the policy and the fields being aligned.",
        "Gain under the post policy, less that under the pre policy, at the same goals",
        "No attraction",
        _pre_policy(goals_alike=True),
    ),
]
