"""The report as one HTML file, with its figures inside it."""

import base64
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2
import xarray as xr

from remapjax import experiments
from remapjax._core.words import Summary
from remapjax.report import verdicts
from remapjax.sweeps import Experiment
from remapjax.sweeps.config import parameters
from remapjax.sweeps.summary import config_of

MAKER = "remapjax reproduce"


class Section(NamedTuple):
    """One run: its results, and the commands that redraw and recompute them."""

    name: str
    title: str
    experiment: Experiment
    dataset: xr.Dataset
    summary: Summary
    commands: list[str]


def render(
    claims: Sequence[Summary],
    sections: Sequence[Section],
    full: bool,
    partial: bool,
    settings: Mapping[str, object],
) -> str:
    """Return the page."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "spell": spell,
        "brief": _brief,
        "picture": _picture,
        "parameters": _parameters,
    }
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    classes = {verdicts.HOLDS: "holds", verdicts.CONDITIONAL: "partly", verdicts.FAILS: "fails"}
    return environment.from_string(template).render(
        maker=MAKER,
        claims=claims,
        tally=Counter(claim["verdict"] for claim in claims),
        classes=classes,
        sections=sections,
        papers=all(experiments.built_in(section.dataset) for section in sections),
        full=full,
        partial=partial,
        settings=settings,
        versions=json.loads(sections[0].dataset.attrs["versions"]),
    )


def spell(value: object) -> str:
    """Write a parameter's value as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _brief(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999 else f"{value:z.3g}"


def _picture(file: str) -> str:
    return (
        "data:image/png;base64," + base64.b64encode(Path(file).expanduser().read_bytes()).decode()
    )


def _parameters(section: Section) -> list[tuple[str, str, str]]:
    fields = parameters(section.experiment.config)
    return [
        (name, f"{spell(value)} {fields[name].unit}", fields[name].help)
        for name, value in config_of(section.dataset).items()
    ]
