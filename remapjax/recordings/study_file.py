"""A study as a TOML file beside its recordings."""

import functools
import json
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from remapjax._core import checks
from remapjax._core.checks import listed, require
from remapjax.recordings import toml_files
from remapjax.recordings.reading import File, read
from remapjax.recordings.recording import Recording
from remapjax.recordings.study import MAX_SESSIONS, PHASES, Session, Study

_SHARED = toml_files.OF_A_RECORDING | {
    "goals": ("a list of [x, y] in metres", list),
    "cells": ('a list of names or pairs, "shared", "all" or "same-numbers"', list | dict | str),
    "animal": ("a name", str | int),
}
_PHASE = "a path, a [start, end] range, or a table", str | list | dict
_OF_A_SESSION = _SHARED | {"name": ("text", object), "pre": _PHASE, "post": _PHASE}
_OF_A_STUDY = _SHARED | {
    "settings": ("a [settings] table", dict),
    "simulated": ("true or false", bool),
}


def read_study(source: File) -> Study:
    """Read a study's TOML file, and every recording that it lists.

    A key at the top holds for every session, and a session's key for both of its phases. Paths
    are relative to the file.
    """
    file = Path(source).expanduser()
    require(file.is_file(), f"{file}: no such file")
    with checks.about(file):
        top, entries = toml_files.load(file, _OF_A_STUDY, "session")
        checks.count("the number of sessions", len(entries), most=MAX_SESSIONS)
        # Every key is checked before any recording is read, since reading can take minutes.
        plans = [_plan(file, top, entry, number) for number, entry in enumerate(entries, start=1)]
        return Study([_session(*plan) for plan in plans], top.get("settings", {}))


def write_study(study: Study, folder: File) -> Path:
    """Write a study of spike times as CSV tables, and return the TOML file that lists them."""
    root = Path(folder).expanduser()
    require(
        not root.is_file() and not any(root.glob("*")), f"{root} is in use: choose a new folder"
    )
    import pandas as pd

    lines = ["# Paths are relative to this file, and goals are in metres."]
    if study.simulated:
        lines.append("simulated = true")
    for number, session in enumerate(study.sessions, start=1):
        name, goals = json.dumps(session.name, ensure_ascii=False), session.goals.tolist()
        lines += ["", "[[session]]", f"name = {name}", f"goals = {goals}"]
        if session.animal is not None:
            lines.append(f"animal = {json.dumps(session.animal, ensure_ascii=False)}")
        for phase, recording in zip(PHASES, (session.pre, session.post), strict=True):
            trains, place = recording.spike_times, f"session-{number:02}/{phase}"
            (root / place).mkdir(parents=True)
            times, (x, y) = recording.frames.times, recording.frames.positions.T
            cells = np.repeat(np.arange(1, len(trains) + 1), list(map(len, trains)))
            for table, columns in {
                "positions": {"time_s": times, "x_m": x, "y_m": y},
                "spikes": {"cell": cells, "time_s": np.concatenate(trains)},
            }.items():
                pd.DataFrame(columns).round(5).to_csv(root / place / f"{table}.csv", index=False)
            lines.append(f'{phase} = "{place}"')
    (file := root / "study.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return file


def _plan(file: Path, top: dict[str, Any], entry: dict[str, Any], number: int) -> tuple[Any, ...]:
    """Check one session's keys, and return the arguments of `_session`."""
    name, given = str(entry.get("name", number)), top | entry
    with checks.about(f"session {name}"):
        toml_files.check_keys(entry, _OF_A_SESSION)
        for key in PHASES:
            require(key in given, f"it has no {key}")
        goals = given.get("goals", [])
        require(
            all(isinstance(goal, list) for goal in goals) or len(goals) == 2,
            "goals must be a list of [x, y] in metres. On a track, y is 0",
        )
        goals, phases = checks.points("goals", goals) if goals else (), []
        for phase in PHASES:
            own = given[phase]
            if isinstance(own, list):
                require(len(own) == 2, f"{phase} must be [start, end] in seconds, got {own!r:.60}")
                own = {"start": own[0], "end": own[1]}
            own = {"recording": own} if isinstance(own, str) else own
            with checks.about(phase):
                toml_files.check_keys(own, toml_files.OF_A_RECORDING)
                phases.append(toml_files.reading_options(file, given, own))
        cells = _cells(given.get("cells"))
    return name, phases, goals, cells, top.get("simulated", False), given.get("animal")


def _cells(given: Any) -> Any:
    """Return None, a word, or the names to keep in each phase and whether they are pairs."""
    if given in (None, "shared", "all", "same-numbers"):
        return given
    items = (
        list(given.items())
        if isinstance(given, dict)
        else [given]
        if isinstance(given, str)
        else given
    )
    paired = all(isinstance(item, list | tuple) and len(item) == 2 for item in items)
    pairs = items if paired else [(item, item) for item in items]
    require(
        pairs and all(isinstance(name, str | int) for pair in pairs for name in pair),
        f'cells must be "shared", or a list of names or of [pre, post] pairs, got {given!r:.60}',
    )
    return [tuple(map(str, names)) for names in zip(*pairs, strict=True)], paired


def _session(
    name: str, phases: list[dict[str, Any]], goals: Any, cells: Any, simulated: bool, animal: object
) -> Session:
    once: Callable[..., Recording] = functools.cache(read)
    recordings, spans = [], []
    with checks.about(f"session {name}"):
        for index, options in enumerate(phases):
            chosen = cells[0][index] if isinstance(cells, tuple) else ()
            span = options.pop("start", -math.inf), options.pop("end", math.inf)
            recording = once(
                options.pop("recording"), cells=chosen, **dict(sorted(options.items()))
            )
            if any(map(math.isfinite, span)):
                with checks.about(recording.source):
                    recording = recording.between(*span)
            recordings.append(replace(recording, simulated=simulated))
            spans.append(span)
        (start, end), (later_start, later_end) = spans
        require(
            phases[0] != phases[1]
            or recordings[0].source != recordings[1].source
            or spans[0] == spans[1]
            or min(end, later_end) <= max(start, later_start),
            "the time ranges of pre and post overlap",
        )
        pre, post = _matched_cells(recordings, cells)
    return Session(name, pre, post, goals, None if animal is None else str(animal))


def _matched_cells(phases: list[Recording], cells: Any) -> list[Recording]:
    """Keep the shared cells if asked, and give paired cells their names in the pre phase."""
    pre, post = phases
    before, after = ({*phase.cell_names} for phase in phases)
    # A list of spikes cannot name a cell that fired none. If most cells are in both, that is why.
    is_plain = (
        pre.omits_silent
        and post.omits_silent
        and 2 * len(before & after) > min(map(len, (before, after)))
    )
    if cells == "all" or (is_plain and not (cells and (isinstance(cells, str) or cells[1]))):
        return [_with_all(phase, [*pre.cell_names, *post.cell_names]) for phase in phases]
    if cells == "same-numbers":
        pre, post = (phase.with_names(phase.cell_names) for phase in phases)
    if cells in ("shared", "same-numbers"):
        later = {*post.cell_names}
        names = [name for name in pre.cell_names if name in later]
        require(names, f"no cell is in both {pre.source} and {post.source}")
        return [_with_only(phase, names) for phase in (pre, post)]
    if cells and cells[1]:
        require(
            len(pre.cell_names) == len(post.cell_names) == len(cells[0][0]),
            "cells must pair each pre name with one post name of its own",
        )
        return [phase.with_names(pre.cell_names) for phase in phases]
    return phases


def _with_all(phase: Recording, names: list[str]) -> Recording:
    if not (absent := sorted({*names} - {*phase.cell_names})):
        return phase
    note = f'taken as silent, having no spikes here: {listed(absent)} (see cells = "shared")'
    return replace(phase.with_silent(absent), notes=(*phase.notes, note))


def _with_only(phase: Recording, names: list[str]) -> Recording:
    left_out = sorted({*phase.cell_names} - {*names})
    notes = (*phase.notes, f"cells left out: {listed(left_out)}") if left_out else phase.notes
    return replace(phase.select(names), notes=notes)
