"""Running every figure of both papers."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from remapjax import experiments, tables
from remapjax.checks import require, suggestion
from remapjax.report import page
from remapjax.report.claims import CLAIMS
from remapjax.report.files import write_results
from remapjax.report.verdicts import judge
from remapjax.sweeps import Sweep
from remapjax.sweeps.config import parameters
from remapjax.sweeps.store import Store


class Run(NamedTuple):
    """One sweep of the report: its folder's name, its heading, what is run, and what it varies."""

    name: str
    title: str
    experiment: str
    seeds: int
    settings: dict[str, Any]
    varied: str = ""


def plan(full: bool) -> list[Run]:
    """List the runs. Where a paper leaves a choice that matters, there is one for each way."""
    length, animals = ({"num_updates": 200_000}, 1000) if full else ({}, 200)
    adapt, compare, searches = "basis-adaptation", "learning-hypothesis", 100 if full else 20
    kuo = [
        Run(adapt, "Figure 2", adapt, searches, {}),
        Run(
            f"{adapt}-small-population",
            "Figure 2, with a small population",
            adapt,
            searches,
            {"population": 20},
            "population",
        ),
        Run(
            f"{adapt}-broad-rewards",
            "Figure 2, with broad rewards",
            adapt,
            searches,
            {"reward_width": 0.2},
            "reward_width",
        ),
        Run(compare, "Figures 1 and 3", compare, 10, length),
        Run(
            f"{compare}-long-horizon",
            "Figure 3, with a long horizon",
            compare,
            10,
            length | {"discount": 0.99},
            "discount",
        ),
    ]
    sanders = {
        "generalisation": "Figure 1B",
        "lever": "Figure 2",
        "stabilisation": "maps stabilise",
        "track-and-field": "tracks and open fields",
        "individual-differences": "individual differences",
        "morph": "morphs",
        "training-variance": "variance in training",
    }
    runs = [run._replace(title=f"Kuo et al., {run.title}") for run in kuo]
    return runs + [
        Run(name, f"Sanders et al., {x}", name, animals, {}) for name, x in sanders.items()
    ]


def reproduce(
    out: str | os.PathLike[str],
    *,
    full: bool = False,
    only: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Run both papers on simulated data, judge their claims, and write `report.html`.

    Each run is a store in a folder of its own, so the same call resumes.

    Args:
        out: The folder for the report and the runs.
        full: Use the papers' scale.
        only: The experiments to run; by default, all. Others that the folder holds whole stay in
            the report.
        settings: Values for parameters, in every run that has them. A run that is there only to
            vary one of them is left out.
        progress: Show progress on standard error.

    Returns:
        The `claims`, each with its trials and verdict, and the path of the `report`.
    """
    folder, runs = Path(out), _with_settings(plan(full), only, settings or {})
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
    for run in runs:
        asked, place = not only or run.experiment in only, folder / run.name
        if asked or Store(place).manifest():
            job = Sweep(experiments.get(run.experiment), run.settings, seeds=run.seeds, out=place)
            require(
                len(job.axes) == 1, "each setting takes one value: to sweep, use `remapjax run`"
            )
            jobs += [(run, job)] * (asked or not job.remaining().any())

    datasets, sections = {}, []
    for number, (run, job) in enumerate(jobs, start=1):
        if progress:
            print(f"[{number}/{len(jobs)}] {run.title}", file=sys.stderr, flush=True)
        job.run(progress=progress)
        dataset = datasets[run.name] = job.dataset()
        summary = write_results(dataset, folder / run.name, job.experiment.summary)
        sections.append(page.Section(run.name, run.title, dataset, summary, _commands(run, folder)))
    claims = [found for claim in CLAIMS if (found := judge(claim, datasets))]
    store.write("claims.json", tables.as_json({"made_by": page.MAKER, "claims": claims}).encode())
    html = page.render(claims, sections, full, len(jobs) < len(runs), settings or {})
    store.write("report.html", html.encode())
    return {"simulated": True, "claims": claims, "report": str(folder / "report.html")}


def _with_settings(runs: list[Run], only: Sequence[str], settings: Mapping[str, Any]) -> list[Run]:
    fields = {run.experiment: parameters(experiments.get(run.experiment).config) for run in runs}
    for name in only:
        require(
            name in fields, f"the report has no experiment {name!r}. {suggestion(name, fields)}"
        )
    fields = {name: fields[name] for name in only or fields}
    known = {name: None for some in fields.values() for name in some}
    for name in settings:
        require(name in known, f"no run has a parameter {name!r}. {suggestion(name, known)}")
        owners = {some[name].help: owner for owner, some in fields.items() if name in some}
        require(
            len(owners) == 1,
            f"{name} means different things in {' and '.join(owners.values())}: choose with --only",
        )
    changed = []
    for run in runs:
        own = {name: x for name, x in settings.items() if name in fields.get(run.experiment, ())}
        changed += [run._replace(settings=run.settings | own)] * (run.varied not in own)
    return changed


def _commands(run: Run, folder: Path) -> list[str]:
    """Return the command that redraws a run's figures, and the one that computes them anew."""
    place = str(folder / run.name)
    place = f"./{place}" if place.startswith("-") else place
    words = ["remapjax", "run", run.experiment, "--seeds", str(run.seeds)]
    for name, value in run.settings.items():
        words += ["--set", f"{name}={page.spell(value)}"]
    return [shlex.join(["remapjax", "plot", place]), shlex.join([*words, "--out", place])]
