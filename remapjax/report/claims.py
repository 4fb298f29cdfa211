"""Each claim of the two papers, with its measure and its control."""

from collections.abc import Callable, Iterator
from typing import Any

import xarray as xr

from remapjax.experiments.basis_adaptation import EXTREMES, NEAR
from remapjax.report.verdicts import Claim, Trial
from remapjax.sweeps import paired
from remapjax.sweeps.summary import config_of, usable


def _adaptation(name: str, measure: Callable[[xr.DataArray, xr.DataArray], Any]) -> Any:
    """Try a measure of (before, after), beside the same search on random fitness."""

    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        config, before = config_of(dataset), usable(dataset, f"{name}_before")
        condition = f"population {config['population']}, rewards of sd {config['reward_width']:g} m"
        ends = (usable(dataset, f"{name}_{stage}") for stage in ("after", "control"))
        yield Trial(condition, *(measure(before, after) for after in ends))

    return trials


def _gathered(before: xr.DataArray, after: xr.DataArray) -> xr.DataArray:
    return ((after < NEAR).sum("rank") - (before < NEAR).sum("rank")).where(after[:, 0] >= 0)


def _updates_saved(before: xr.DataArray, after: xr.DataArray) -> xr.DataArray:
    """Time two curves to 90% of the smaller drop. Curves can cross, so an early level misleads."""
    curves = xr.concat([before, after], "curve")
    late = curves["update"] >= curves["update"][-1] / 2
    final = curves.isel(update=late.values).mean("update").max("curve", skipna=False)
    above = (curves > 1 - 0.9 * (1 - final)).cumprod("update").shift(update=1)
    updates = (above * curves["update"].diff("update")).sum("update")
    return (updates[0] - updates[1]).where(final.notnull())


def _gain(dataset: xr.Dataset, variant: str, policy: str = "post") -> xr.DataArray:
    return -paired.benefit(paired.over_learners(dataset, "error_drop", variant)).sel(policy=policy)


def _saving(dataset: xr.Dataset, variant: str) -> xr.DataArray:
    curves = paired.over_learners(dataset, "relative_value_error", variant).sel(policy="post")
    return _updates_saved(*(curves.sel(features=phase, drop=True) for phase in paired.PHASES))


def _post_policy(measure: Callable[[xr.Dataset, str], xr.DataArray]) -> Any:
    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        config = config_of(dataset)
        condition = f"built-in attraction {config['attraction']:g}, discount {config['discount']:g}"
        yield Trial(condition, measure(dataset, ""), measure(dataset, "control_"))

    return trials


def _pre_policy(*, goals_alike: bool) -> Any:
    """Set the post policy against the pre one, scored on the learned goals or on others."""

    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        control = _gain(dataset, "control_") - _gain(dataset, "control_", "pre")
        who, discount = "both" if goals_alike else "the pre policy", config_of(dataset)["discount"]
        for variant, goals in ("", "the learned goals"), ("other_goals_", "other goals"):
            gap = _gain(dataset, variant if goals_alike else "") - _gain(dataset, variant, "pre")
            yield Trial(f"{who} scored on {goals}, discount {discount:g}", gap, control)

    return trials


def _shape(dataset: xr.Dataset) -> Iterator[Trial]:
    flat, round_ = dataset["width_ratio"].isel(after=-1).transpose("spread", "seed")
    yield Trial(f"after {dataset['after'].values[-1]} observations", flat, round_)


def _two_boxes(name: str, reduce: Callable[[xr.DataArray], Any]) -> Any:
    """Try a curve over visits, beside the control's."""

    def trials(dataset: xr.Dataset) -> Iterator[Trial]:
        curves = dataset[name], dataset[f"control_{name}"]
        condition = (
            f"{curves[0].shape[1]} {curves[0].dims[1]}s, cue sd {config_of(dataset)['noise']:g}"
        )
        yield Trial(condition, *map(reduce, curves))

    return trials


def _heading(dataset: xr.Dataset) -> Iterator[Trial]:
    for prefix, condition in (
        ("", "a circular likelihood"),
        ("gaussian_", "Gaussians on (cos, sin)"),
    ):
        split = dataset[f"{prefix}split_probability"].isel(observation=-1) > 0.5
        condition = f"{dataset.sizes['observation']} headings, {condition}"
        yield Trial(condition, split.sel(arena="track"), split.sel(arena="field"))


def _animals(dataset: xr.Dataset) -> Iterator[Trial]:
    remapped = (dataset["log_odds"] > 0).sum("pair").sortby("animal")
    low, high = config_of(dataset)["concentration"] * remapped["animal"].values[[0, -1]]
    lead = remapped.isel(animal=-1) - remapped.isel(animal=0)
    if high > low:
        yield Trial(
            f"concentration {high:g} against {low:g}", *lead.transpose("enclosures", "seed")
        )


def _morph(dataset: xr.Dataset) -> Iterator[Trial]:
    contrast, (few, many) = dataset["contrast"], (min(n, dataset.sizes["pair"]) for n in (5, 25))
    growth = contrast.sel(pair=many) - contrast.sel(pair=few)
    if many > few:
        yield Trial(
            f"{many} pairs of visits against {few}", *growth.transpose("enclosures", "seed")
        )


def _variance(dataset: xr.Dataset) -> Iterator[Trial]:
    config = config_of(dataset)
    wide, narrow, centre = (config[name] for name in ("wide", "narrow", "far_centre"))
    cue = f"sd {wide:g} about {centre:g}, against {narrow:g} about 0"
    for probe in 1, 2:
        kept = dataset["log_odds"].sel(probe=probe) > 0
        yield Trial(
            f"a probe at {probe}, after {cue}",
            kept.sel(training="varied"),
            kept.sel(training="steady"),
        )


_RANDOM, _STILL, _SAME = "Random fitness", "No attraction", "Identical boxes"
CLAIMS = (
    Claim(
        "Kuo et al., Figure 2a",
        "Evolving for low TD error brings the nearest fields closer to the rewards.",
        "How much closer the five nearest centres come (m)",
        _RANDOM,
        "basis-adaptation",
        _adaptation("distances", lambda old, new: (old - new)[:, :EXTREMES].mean("rank")),
    ),
    Claim(
        "Kuo et al., Figure 2a",
        "It sends the farthest fields further away.",
        "How much further the five farthest centres go (m)",
        _RANDOM,
        "basis-adaptation",
        _adaptation("distances", lambda old, new: (new - old)[:, -EXTREMES:].mean("rank")),
    ),
    Claim(
        "Kuo et al., Figure 2b",
        "The centres gather at the rewards.",
        f"Centres gained within {NEAR} m of a reward",
        _RANDOM,
        "basis-adaptation",
        _adaptation("distances", _gathered),
    ),
    Claim(
        "Kuo et al., text",
        "The evolved fields speed up learning.",
        "Updates saved in reaching 90% of the smaller drop",
        _RANDOM,
        "basis-adaptation",
        _adaptation("learning_curve", _updates_saved),
    ),
    Claim(
        "Kuo et al., Figure 3a, c",
        "Under the post policy, post features end with a lower error than pre features.",
        "Gain in the drop proportion",
        _STILL,
        "learning-hypothesis",
        _post_policy(_gain),
    ),
    Claim(
        "Kuo et al., Figure 3a",
        "They also converge faster.",
        "Updates saved in reaching 90% of the smaller drop",
        _STILL,
        "learning-hypothesis",
        _post_policy(_saving),
    ),
    Claim(
        "Kuo et al., Figure 3b",
        "The pre policy does not show that benefit. The paper does not say on which goals.",
        "Gain under the post policy at the learned goals, less that under the pre policy",
        _STILL,
        "learning-hypothesis",
        _pre_policy(goals_alike=False),
    ),
    Claim(
        "Kuo et al., text",
        "So the benefit comes from the policy and the fields being aligned.",
        "Gain under the post policy, less that under the pre policy, at the same goals",
        _STILL,
        "learning-hypothesis",
        _pre_policy(goals_alike=True),
    ),
    Claim(
        "Sanders et al., Figure 1B",
        "With experience, a context takes the shape of its observations.",
        "Width over height of the region that would join it, for a flat cloud",
        "A round cloud",
        "generalisation",
        _shape,
        threshold=1,
    ),
    Claim(
        "Sanders et al., Figure 2C",
        "One context explains a square and a circle at first, and two do later.",
        "Share of animals whose odds cross",
        _SAME,
        "lever",
        _two_boxes("log_odds", lambda odds: (odds[:, 0] < 0) & (odds[:, -1] > 0)),
        threshold=0.5,
    ),
    Claim(
        "Sanders et al., Figure 2A, in our model of the cells",
        "So place fields in the two boxes diverge with experience.",
        "Rise in the share of fields that differ",
        _SAME,
        "lever",
        _two_boxes("field_divergence", lambda share: share[:, -1] - share[:, 0]),
    ),
    Claim(
        "Sanders et al., text",
        "A map takes time to stabilise.",
        "Fall in the divergence from truth to prediction (nats)",
        "Only the last visit is kept",
        "stabilisation",
        _two_boxes("divergence", lambda divergence: divergence[:, 0] - divergence[:, -1]),
    ),
    Claim(
        "Sanders et al., text",
        "Direction remaps a linear track, and not an open field.",
        "Share of tracks that split",
        "Open fields",
        "track-and-field",
        _heading,
        threshold=0.5,
    ),
    Claim(
        "Sanders et al., text",
        "Animals with different concentrations remap differently after the same training.",
        "Pairs of visits by which the highest concentration remaps sooner",
        _SAME,
        "individual-differences",
        _animals,
    ),
    Claim(
        "Sanders et al., prediction",
        "How a morph remaps depends on the amount of pretraining.",
        "Growth in the contrast between the morph's two ends",
        _SAME,
        "morph",
        _morph,
    ),
    Claim(
        "Sanders et al., prediction",
        "Variance in training controls later remapping.",
        "Share of animals that keep their map after varied training",
        "Steady training",
        "training-variance",
        _variance,
        threshold=0.5,
    ),
)
