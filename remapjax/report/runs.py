"""Running every figure of both papers."""

import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from remapjax import experiments
from remapjax._core.checks import require, suggestion
from remapjax._core.words import Summary
from remapjax._core.writing import as_json
from remapjax.report import page
from remapjax.report.results import write_results
from remapjax.report.verdicts import judge
from remapjax.sweeps import Experiment, Run, Sweep
from remapjax.sweeps.config import parameters
from remapjax.sweeps.store import Store


class _Part(NamedTuple):
    """One sweep of the report. Its `source` is its experiment's name, or the file that holds it."""

    source: str
    experiment: Experiment
    run: Run

    @property
    def name(self) -> str:
        """The name of its folder."""
        return "-".join(filter(None, (self.experiment.name, self.run.variant)))


def reproduce(
    out: str | os.PathLike[str],
    *,
    full: bool = False,
    only: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
    progress: bool = False,
) -> Summary:
    """Run both papers on simulated data, judge their claims, and write `report.html`.

    Each run is a store in a folder of its own, so the same call resumes.

    Args:
        out: The folder for the report and the runs.
        full: Use the papers' scale.
        only: The experiments to run; by default, all that have claims. A Python file adds an
            experiment of your own. Built-in ones that the folder holds whole stay in the report.
        settings: Values for parameters, in every run that has them. A run that is there only to
            vary one of them is left out.
        progress: Show progress on standard error.

    Returns:
        The `claims`, each with its trials and verdict, and the path of the `report`.
    """
    folder, parts = Path(out), _plan(only, settings or {}, full)
    store = Store(folder)
    require(not store.folder.is_file(), f"{folder} is a file, not a folder for results")
    require(store.manifest() is None, f"{folder} holds a sweep of its own: choose another folder")
    for name in "report.html", "claims.json":
        file = store.folder / name
        require(
            not file.exists() or page.MAKER.encode() in file.read_bytes()[:500],
            f"{file} was not written by remapjax: choose another folder",
        )
    # Every run's settings and folder are checked before any starts.
    jobs = []
    for part in parts:
        asked, place = not only or part.source in only, folder / part.name
        if asked or Store(place).manifest():
            job = Sweep(part.experiment, part.run.settings, seeds=part.run.seeds, out=place)
            require(
                len(job.axes) == 1, "each setting takes one value: to sweep, use `remapjax run`"
            )
            if asked or not job.remaining().any():
                job.verify()
                jobs.append((part, job))

    sections, results = [], defaultdict[Experiment, dict[str, xr.Dataset]](dict)
    for number, (part, job) in enumerate(jobs, start=1):
        if progress:
            print(f"[{number}/{len(jobs)}] {part.run.title}", file=sys.stderr, flush=True)
        job.run(progress=progress)
        dataset = results[part.experiment][part.name] = job.dataset()
        summary = write_results(dataset, folder / part.name, part.experiment)
        heading = part.name, part.run.title, part.experiment
        sections.append(page.Section(*heading, dataset, summary, _commands(part, folder)))
    judged = [judge(claim, runs) for one, runs in results.items() for claim in one.claims]
    claims = [claim for claim in judged if claim]
    store.write("claims.json", as_json({"made_by": page.MAKER, "claims": claims}).encode())
    html = page.render(claims, sections, full, len(jobs) < len(parts), settings or {})
    store.write("report.html", html.encode())
    simulated = all(section.summary.get("simulated") for section in sections)
    return {"simulated": simulated, "claims": claims, "report": str(folder / "report.html")}


def _plan(only: Sequence[str], settings: Mapping[str, object], full: bool) -> list[_Part]:
    """List every run that the report could hold, with the given settings in those asked for."""
    found = {source: experiments.find(source) for source in [*experiments.names(), *only]}
    for source in only:
        require(found[source].claims, f"{source} has no claims for the report to judge")
    found = {source: experiment for source, experiment in found.items() if experiment.claims}
    fields = {source: parameters(found[source].config) for source in only or found}
    known = {name: None for some in fields.values() for name in some}
    for name in settings:
        require(name in known, f"no run has a parameter {name!r}. {suggestion(name, known)}")
        owners = {some[name].help: owner for owner, some in fields.items() if name in some}
        require(
            len(owners) == 1,
            f"{name} means different things in {' and '.join(owners.values())}: choose with --only",
        )
    parts = []
    for source, experiment in found.items():
        own = {name: x for name, x in settings.items() if name in fields.get(source, ())}
        for run in experiment.runs or [Run(experiment.name)]:
            if not (run.variant and own.keys() & run.settings):
                scale, seeds = (run.full_settings, run.full_seeds) if full else ({}, run.seeds)
                run = run._replace(settings={**scale, **run.settings, **own}, seeds=seeds)
                parts.append(_Part(source, experiment, run))
    names = [part.name for part in parts]
    for name in names:
        require(re.fullmatch(r"\w[^/\\]*", name), f"{name!r} cannot name a folder of the report")
        require(names.count(name) == 1, f"two runs of the report are named {name}: rename yours")
    return sorted(parts, key=lambda part: part.run.order)


def _commands(part: _Part, folder: Path) -> list[str]:
    """Return the command that redraws a run's figures, and the one that computes them anew."""
    place = str(folder / part.name)
    place = f"./{place}" if place.startswith("-") else place
    words = ["remapjax", "run", part.source, "--seeds", str(part.run.seeds)]
    for name, value in part.run.settings.items():
        words += ["--set", f"{name}={page.spell(value)}"]
    own = [] if part.source in experiments.names() else ["--experiment", part.source]
    return [shlex.join(["remapjax", "plot", place, *own]), shlex.join([*words, "--out", place])]
