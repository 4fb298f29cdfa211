"""The pages of `reproduce` and of other commands: one HTML file each, with its figures inside."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import xarray as xr

from remapjax import experiments
from remapjax._core.words import Rows, Summary
from remapjax.report import verdicts
from remapjax.sweeps import Experiment, Range, Survey
from remapjax.sweeps.config import parameters
from remapjax.sweeps.summary import config_of

MAKER = "remapjax reproduce"


class Section(NamedTuple):
    """One experiment of the report.

    Attributes:
        experiment: What was run.
        survey: Over which settings.
        dataset: The results of its worked example.
        summary: Their summary.
        claims: Each claim's entry in `claims.json`.
        maps: The pictures of the claims' outcomes, by their number from 1.
        commands: One redraws the example, and one computes it.
    """

    experiment: Experiment
    survey: Survey
    dataset: xr.Dataset
    summary: Summary
    claims: list[Summary]
    maps: Mapping[int, Path]
    commands: list[str]


class Asked(NamedTuple):
    """How this report differs from the default one. A `partial` one lacks some experiments."""

    full: bool
    partial: bool
    settings: Mapping[str, object]
    sample_seed: int


def render(sections: Sequence[Section], asked: Asked) -> str:
    """Return the page of `reproduce`."""
    looks = {verdicts.HOLDS: "holds", verdicts.CONDITIONAL: "partly", verdicts.FAILS: "fails"}
    return _template("report.html").render(
        maker=MAKER,
        sections=sections,
        asked=asked,
        looks=looks | {verdicts.OF_A_SIMULATION[verdict]: x for verdict, x in looks.items()},
        papers=all(experiments.built_in(section.dataset) for section in sections),
        versions=json.loads(sections[0].dataset.attrs["versions"]),
    )


def of_results(
    title: str,
    answer: Sequence[str | Rows],
    details: Sequence[str | Rows],
    figures: Mapping[str, Path],
    parameters: Sequence[tuple[str, str, str]] = (),
    footer: str = "",
) -> str:
    """Return the page of one command's results."""
    parts = {"answer": answer, "details": details, "figures": figures, "parameters": parameters}
    return _template("results.html").render(title=title, footer=footer, **parts)


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "spell": spell,
        "brief": _brief,
        "span": _span,
        "picture": _picture,
        "parameters": lambda section: parameters_of(section.experiment, section.dataset),
    }
    return environment.get_template(name)


def spell(value: object) -> str:
    """Write a parameter's value as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _span(values: Range | list[object]) -> str:
    if not isinstance(values, Range):
        return " or ".join(f"{x:g}" if isinstance(x, float) else spell(x) for x in values)
    return f"{values.low:g} to {values.high:g}" + (", evenly in log" if values.log else "")


def _brief(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999 else f"{value:z.3g}"


def _picture(file: str | Path) -> str:
    return (
        "data:image/png;base64," + base64.b64encode(Path(file).expanduser().read_bytes()).decode()
    )


def parameters_of(experiment: Experiment, dataset: xr.Dataset) -> list[tuple[str, str, str]]:
    """Return the name, value and meaning of each parameter that was not swept."""
    fields = parameters(experiment.config)
    return [
        (name, f"{spell(value)} {fields[name].unit}", fields[name].help)
        for name, value in config_of(dataset).items()
        if name in fields
    ]
