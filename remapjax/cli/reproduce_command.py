"""`remapjax reproduce`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from remapjax._core.words import Summary
from remapjax.cli import text
from remapjax.cli.options import Json, assignments
from remapjax.cli.sweep_commands import use_this_machine


def reproduce(
    *,
    out: Path | None = None,
    full: bool = False,
    only: list[str] | None = None,
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    json: Json = False,
) -> None:
    """Run every figure of both papers, and judge each claim in report.html. It resumes.

    It takes a few minutes on two cores.

    Args:
        out: The folder for the report, figures and Datasets. By default results/reproduce, or
            results/reproduce-full.
        full: Use the paper's 200,000 updates for Figure 3, and five times the seeds elsewhere.
        only: An experiment to run, such as lever, or a Python file whose EXPERIMENT has claims.
            Repeatable; by default all.
        settings: NAME=V changes a parameter in every run that has it, such as attraction=0.
            Repeatable; by default none.
        json: Print the verdicts as JSON, and nothing else.
    """
    use_this_machine()
    from remapjax import report
    from remapjax.cli.settings import literal

    given = {
        k.replace("-", "_"): literal(v) for k, v in assignments("--set", settings or []).items()
    }
    folder = out or Path("results/reproduce-full" if full else "results/reproduce")
    found = report.reproduce(folder, full=full, only=only or (), settings=given, progress=True)
    text.show(found, _in_words, json)


def _in_words(found: Summary) -> Iterator[str]:
    if found["simulated"]:
        yield "On simulated data:"
    for claim in found["claims"]:
        passed = [trial["condition"] for trial in claim["trials"] if trial["passes"]]
        where = f" ({'; '.join(passed)})" if 0 < len(passed) < len(claim["trials"]) else ""
        yield f"  {claim['source']}: {claim['statement']}\n      {claim['verdict']}{where}"
    yield f"\nReport  {found['report']}"
