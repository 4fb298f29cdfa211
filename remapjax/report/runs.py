"""Running every figure of both papers."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from remapjax import checks, experiments, tables
from remapjax.checks import require, suggestion
from remapjax.report import page
from remapjax.report.claims import CLAIMS
from remapjax.report.files import write_results
from remapjax.report.verdicts import judge
from remapjax.sweeps import Sweep
from remapjax.sweeps.config import parameters
from remapjax.sweeps.store import Store


class Run(NamedTuple):
    """One sweep of the report: its folder's name, its heading, and what is run."""

    name: str
    title: str
    experiment: str
    seeds: int
    settings: dict[str, Any]


def plan(full: bool) -> list[Run]:
    """List the runs. Where a paper leaves a choice that matters, there is one for each way."""
    length, animals = ({"num_updates": 200_000}, 1000) if full else ({}, 200)
    adapt, compare, searches = "basis-adaptation", "learning-hypothesis", 100 if full else 20
    kuo: list[Any] = [
        ("", "Figure 2", adapt, searches, {}),
        (
            "-small-population",
            "Figure 2, with a small population",
            adapt,
            searches,
            {"population": 20},
        ),
        ("-broad-rewards", "Figure 2, with broad rewards", adapt, searches, {"reward_width": 0.2}),
        ("", "Figures 1 and 3", compare, 10, length),
        (
            "-long-horizon",
            "Figure 3, with a long horizon",
            compare,
            10,
            length | {"discount": 0.99},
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
    runs = [Run(name + end, f"Kuo et al., {title}", name, n, x) for end, title, name, n, x in kuo]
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
        only: The experiments to run; by default, all.
        settings: Values for parameters, in every run that has them and does not set them itself.
        progress: Show progress on standard error.

    Returns:
        The `claims`, each with its trials and verdict, and the path of the `report`.
    """
    folder, runs = Path(out), _chosen(plan(full), only, settings or {})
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
    jobs = [
        Sweep(experiments.get(run.experiment), run.settings, seeds=run.seeds, out=folder / run.name)
        for run in runs
    ]
    require(
        all(len(job.axes) == 1 for job in jobs), "each setting takes one value: to sweep, use run"
    )

    datasets, sections = {}, []
    for number, (run, job) in enumerate(zip(runs, jobs, strict=True), start=1):
        if progress:
            print(f"[{number}/{len(runs)}] {run.title}", file=sys.stderr, flush=True)
        job.run(progress=progress)
        dataset = datasets[run.name] = job.dataset()
        summary = write_results(dataset, folder / run.name, job.experiment.summary)
        sections.append(page.Section(run.name, run.title, dataset, summary, _commands(run, folder)))
    claims = [found for claim in CLAIMS if (found := judge(claim, datasets))]
    store.write("claims.json", tables.as_json({"made_by": page.MAKER, "claims": claims}).encode())
    store.write("report.html", page.render(claims, sections, full, settings or {}).encode())
    return {"simulated": True, "claims": claims, "report": str(folder / "report.html")}


def _chosen(runs: list[Run], only: Sequence[str], settings: Mapping[str, Any]) -> list[Run]:
    known = dict.fromkeys(run.experiment for run in runs)
    for name in only:
        require(name in known, f"the report has no experiment {name!r}. {suggestion(name, known)}")
    runs = [run for run in runs if run.experiment in (only or known)]
    fields = {run.name: parameters(experiments.get(run.experiment).config) for run in runs}
    known = {name: None for some in fields.values() for name in some}
    for name in settings:
        with checks.about("--set"):
            require(name in known, f"no run has a parameter {name!r}. {suggestion(name, known)}")
    return [
        run._replace(
            settings={k: v for k, v in settings.items() if k in fields[run.name]} | run.settings
        )
        for run in runs
    ]


def _commands(run: Run, folder: Path) -> list[str]:
    """Return the command that redraws a run's figures, and the one that computes them anew."""
    place = str(folder / run.name)
    place = f"./{place}" if place.startswith("-") else place
    words = ["remapjax", "run", run.experiment, "--seeds", str(run.seeds)]
    for name, value in run.settings.items():
        words += ["--set", f"{name}={page.spell(value)}"]
    return [shlex.join(["remapjax", "plot", place]), shlex.join([*words, "--out", place])]
