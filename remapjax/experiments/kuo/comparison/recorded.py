"""Kuo et al.'s Figure 3 on a study's own recordings: the experiment behind `remapjax compare`."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray
from matplotlib.figure import Figure

from remapjax import recordings
from remapjax._core.checks import require
from remapjax._core.words import Summary, counted
from remapjax.analysis import conditions, effects, learners, remapping
from remapjax.drawing import style
from remapjax.experiments.kuo.comparison import by_setting, panels, rows_by_setting, text
from remapjax.experiments.kuo.comparison.panels import by_policy, draw_pairs
from remapjax.recordings.study import PHASES
from remapjax.sweeps import Experiment, Prepared
from remapjax.sweeps.summary import described, grid_axes

_MOST_THREADS = 4
_MADE = (
    *("bins", "cells", "bins_run_through", "seconds_outside_shared_bins", "seconds_too_slow"),
    *("seconds_in_shared_bins", "seconds_in_maps", "share_of_spikes_kept", "empty_maps"),
)
_THEORY = {
    "theory_relative_value_error": conditions.DIMS["relative_value_error"],
    "theory_holds": conditions.DIMS["error_drop"],
}


@dataclass(frozen=True, kw_only=True)
class Config(conditions.ComparisonConfig):
    """Are a study's later fields better features for TD learning than its earlier ones?"""


def prepare(config: Config, study: recordings.Study | None = None) -> Prepared:
    """Match each session's phases, and measure their remapping. With no study, simulate one."""
    study = recordings.simulate_study() if study is None else study
    require(
        isinstance(study, recordings.Study),
        f"the input must be a recordings.Study, got {type(study).__name__}",
    )
    # NumPy lets go of the interpreter for most of this work.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        matched = list(pool.map(config.match, study.sessions))
        numbers = range(len(matched))
        measured = list(
            pool.map(partial(remapping.measure, config), study.sessions, matched, numbers)
        )
    context = conditions.context(config, study, matched)
    for name, first in measured[0].items():
        values = conditions.padded([session[name].values for session in measured])
        context[name] = ("session", *first.dims), values, first.attrs
    context.attrs["recordings"] = {
        s.name: {phase: getattr(s, phase).summary() for phase in PHASES} for s in study.sessions
    }
    tasks = conditions.stack(config, matched, [session.goals for session in study.sessions])
    return Prepared((tasks,), context)


def simulate(key: PRNGKeyArray, config: Config, tasks: conditions.Tasks) -> dict[str, Array]:
    """Run every condition, beside the theory's curves."""
    predicted = jax.lax.map(partial(conditions.theory, config), tasks)
    return conditions.compare(key, config, tasks) | predicted


def describe(dataset: xr.Dataset) -> Summary:
    """Add the remapping measures, as means of the sessions' means, and what each session lost."""
    made = {
        session: {name: dataset[name].sel(session=session).values.tolist() for name in _MADE}
        | {"recordings": phases}
        for session, phases in described(dataset, "recordings").items()
    }
    return effects.of_setting(dataset) | {
        "remapping": remapping.of_study(dataset),
        "by_session": made,
    }


def cell_rows(dataset: xr.Dataset) -> list[Summary]:
    """Return a row for each cell of each session."""
    cells = []
    for session, phases in described(dataset, "recordings").items():
        one = dataset.sel(session=session)
        columns = {x: one[x].values for x in ("spatial_correlation", "rate_overlap")}
        columns["shift_toward_goals_m"] = one["shift_toward_goals"].values
        for name in "num_fields", *(f"{x}{p}" for x in remapping.TUNING for p in ("", "_p")):
            columns |= {f"{name}_{phase}": one[name].sel(phase=phase).values for phase in PHASES}
        cells += [
            {"session": session, "cell": name} | {key: x[row] for key, x in columns.items()}
            for row, name in enumerate(phases["pre"]["cell_names"])
        ]
    return cells


def tables(dataset: xr.Dataset) -> dict[str, list[Summary]]:
    """Return a table of the conditions, and one of the cells."""
    makers = {"sessions": effects.session_rows, "cells": cell_rows}
    return {name: rows_by_setting(rows_of, dataset) for name, rows_of in makers.items()}


def figures(dataset: xr.Dataset) -> dict[str, Figure]:
    """Draw the comparison, the remapping measures, and the median session's maps."""
    if grid_axes(dataset):
        return panels.over_grid(dataset)
    typical = panels.typical_session(dataset)
    name = typical["session"].item()
    cells = described(dataset, "recordings")[name]["pre"]["cell_names"]
    return {
        "comparison": _comparison(dataset, typical),
        "remapping": _remapping(dataset),
        "maps": panels.maps(typical, f"Session {name}: shared bins and goals (stars)", cells),
    }


def _comparison(dataset: xr.Dataset, typical: xr.Dataset) -> Figure:
    sessions = dataset.sizes["session"]
    title = f"Pre and post features: {counted(sessions, 'session')}"
    title += f", {dataset.sizes['seed']:,} seeds, 95% intervals"
    figure = style.new_figure(dataset, title, 12.5, 7.6)
    (post, pre, drops), (half, point, decoys) = figure.subplots(2, 3)
    name = style.text(typical["session"].item()) + (" (the median)" if sessions > 1 else "")
    for panel, policy in (post, "post"), (pre, "pre"):
        panels.draw_curves(panel, typical, policy)
        panel.set_title(f"Session {name}, {policy} policy")
    for panel, values, words, heading in [
        (drops, effects.over_learners(dataset, "error_drop"), "drop proportion", "Learners' drop"),
        (half, effects.over_learners(dataset, "updates_to_half_drop"), "updates", "Half the drop"),
        (point, dataset["fixed_point_error_drop"], "drop proportion", "Fixed point"),
    ]:
        draw_pairs(panel, by_policy(values), f"{words} (lower is better)")
        panel.set_title(f"{heading}: post less pre")
    panels.draw_decoys(decoys, dataset)
    return figure


def _remapping(dataset: xr.Dataset) -> Figure:
    figure = style.new_figure(dataset, "Remapping: means over sessions, and each cell", 12.5, 7.2)
    *nulls, information, gridness = figure.subplots(2, 3).ravel()
    for panel, name in zip(nulls, [*remapping.SIMILARITIES, "shift_toward_goals"], strict=True):
        words = "cells paired at random" if name in remapping.SIMILARITIES else "toward decoy goals"
        null = remapping.over_sessions(dataset, name)
        panels.draw_null(panel, null, style.label(dataset[name]), words)
    for panel, name, unit in (
        (information, "spatial_information", " (bits/spike)"),
        (gridness, "grid_score", ""),
    ):
        pre, post = (dataset[name].sel(phase=phase).values.ravel() for phase in PHASES)
        above = remapping.above_chance(dataset, name).all("phase").values.ravel()
        for some, colour, words in (
            (~above, "0.7", "others"),
            (above, style.GREEN, "p ≤ 0.05 in both"),
        ):
            panel.plot(pre[some], post[some], "o", ms=3, color=colour, label=words)
        shown = np.concatenate([pre, post])
        ends = np.fmin.reduce(shown), np.fmax.reduce(shown)
        panel.plot(ends, ends, color="black", lw=0.6)
        words = name.replace("_", " ")
        panel.set(xlabel=f"{words}, pre{unit}", ylabel=f"{words}, post{unit}")
        panel.legend()
    return figure


EXPERIMENT = Experiment(
    simulate,
    Config(),
    conditions.DIMS | _THEORY,
    name="recorded-comparison",
    prepare=prepare,
    shared=(*conditions.SHARED, *_THEORY),
    skipped_for_points=learners.THEORY,
    summary=partial(by_setting, describe),
    text=text.in_words,
    figures=figures,
    tables=tables,
    runs_per_core=256,
)
