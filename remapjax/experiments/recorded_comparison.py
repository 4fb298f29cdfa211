"""Kuo et al.'s Figure 3 on a study's own recordings: the experiment behind `remapjax compare`."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from remapjax import recordings
from remapjax.checks import require
from remapjax.experiments import _comparison, _effects, _remapping
from remapjax.fields.measures import mean
from remapjax.recordings.study import PHASES
from remapjax.sweeps import Experiment, Prepared
from remapjax.sweeps.summary import number

_MOST_THREADS = 4
_TUNING = "spatial_information", "grid_score"
_THEORY = {
    "theory_relative_value_error": _comparison.DIMS["relative_value_error"],
    "theory_holds": _comparison.DIMS["error_drop"],
}


@dataclass(frozen=True, kw_only=True)
class Config(_comparison.ComparisonConfig):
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
            pool.map(partial(_remapping.measure, config), study.sessions, matched, numbers)
        )
    context = _comparison.context(config, study, matched)
    for name, first in measured[0].items():
        values = _comparison.padded([session[name].values for session in measured])
        context[name] = ("session", *first.dims), values, first.attrs
    read = {
        s.name: {phase: getattr(s, phase).summary() for phase in PHASES} for s in study.sessions
    }
    context.attrs |= {
        "figures": "comparison",
        "recordings": json.dumps(read),
        "preparation": json.dumps(["bins", "cells", *matched[0].used]),
    }
    tasks = _comparison.stack(config, matched, [session.goals for session in study.sessions])
    return Prepared((tasks,), context)


def simulate(key: PRNGKeyArray, config: Config, tasks: _comparison.Tasks) -> dict[str, Array]:
    """Run every condition, beside the theory's curves."""
    predicted = jax.lax.map(partial(_comparison.theory, config), tasks)
    return _comparison.compare(key, config, tasks) | predicted


def describe(dataset: xr.Dataset) -> dict[str, Any]:
    """Add the remapping measures, as means of the sessions' means, and what each session lost."""
    measures = {}
    for name in *_remapping.SIMILARITIES, "shift_toward_goals":
        null = mean(dataset[f"{name}_null"].values, axis=0)
        measures[name] = _effects.against_decoys(mean(mean(dataset[name].values)), null)
    for name in _TUNING:
        chance = dataset[f"{name}_p"]
        above = (chance <= _effects.ALPHA).sum(["session", "cell"]).values
        tested = chance.notnull().sum(["session", "cell"]).values
        means = map(number, mean(mean(dataset[name].values), axis=0))
        measures[name] = {
            phase: {"mean": value, "cells_above_chance": int(count), "cells_tested": int(total)}
            for phase, value, count, total in zip(PHASES, means, above, tested, strict=True)
        }
    names, read = (json.loads(dataset.attrs[key]) for key in ("preparation", "recordings"))
    made = {
        session: {name: dataset[name].sel(session=session).values.tolist() for name in names}
        | {"recordings": phases}
        for session, phases in read.items()
    }
    return _effects.effects(dataset) | {"remapping": measures, "by_session": made}


def tables(dataset: xr.Dataset) -> dict[str, list[dict[str, Any]]]:
    """Return a table of the conditions, and one of the cells."""
    cells = []
    for session, phases in json.loads(dataset.attrs["recordings"]).items():
        one = dataset.sel(session=session)
        columns = {x: one[x].values for x in ("spatial_correlation", "rate_overlap")}
        columns["shift_toward_goals_m"] = one["shift_toward_goals"].values
        for name in "num_fields", *(f"{x}{p}" for x in _TUNING for p in ("", "_p")):
            columns |= {f"{name}_{phase}": one[name].sel(phase=phase).values for phase in PHASES}
        cells += [
            {"session": session, "cell": name} | {key: x[row] for key, x in columns.items()}
            for row, name in enumerate(phases["pre"]["cell_names"])
        ]
    return {"sessions": _effects.session_rows(dataset), "cells": cells}


EXPERIMENT = Experiment(
    simulate,
    Config(),
    _comparison.DIMS | _THEORY,
    name="recorded-comparison",
    prepare=prepare,
    shared=(*_comparison.SHARED, *_THEORY),
    summary=_effects.summary_of(describe, tables),
    runs_per_core=256,
)
