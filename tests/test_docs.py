import re
import runpy
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import jax
import pytest

from remapjax import InputError, cli, experiments, load, recordings
from remapjax.cli import settings
from remapjax.sweeps.grid import resolve

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_a_page_s_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text("\n".join(examples(page)), encoding="utf-8")
    with jax.numpy_rank_promotion("allow"):  # As a reader has it.
        runpy.run_path("page.py", run_name="page")


def test_the_example_experiment_runs_from_the_command_line(command, tmp_path):
    command(
        "run",
        ROOT / "scripts/own_experiment.py",
        "--set",
        "width=0.05,0.15",
        "--seeds",
        8,
        "--out",
        tmp_path,
    )
    assert load(tmp_path).relative_error.mean("seed").diff("width") < 0


def run_script(name, *arguments, cwd):
    command = [sys.executable, ROOT / "scripts" / name, *arguments]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
def test_the_gpu_example_runs_on_any_device(tmp_path):
    assert "best learning rate" in run_script(
        "gpu_sweep.py", "--seeds", "2", "--rates", "3", cwd=tmp_path
    )


@pytest.mark.slow
def test_the_slurm_example_runs(tmp_path, partition):
    run_script("slurm_sweep.py", partition, "--seeds", "4", "--tasks", "1", cwd=tmp_path)
    assert load(tmp_path / "results/slurm-sweep").sizes["seed"] == 4


def test_the_manual_s_commands_parse():
    pages = [
        page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    ]
    blocks = re.findall(r"^```sh\n(.*?)^```", "".join(pages).replace("\\\n", ""), re.M | re.S)
    lines = re.findall(r"^(?:remapjax|python3 scripts/run.py) (?!test)(.*)", "".join(blocks), re.M)
    assert len(lines) > 20
    for line in lines:
        _, given, _ = cli.app.parse_args(shlex.split(line, comments=True), exit_on_error=False)
        if line.startswith("run "):
            grid = settings.read_grid(
                found := experiments.get(given.args[0]), None, given.kwargs.get("settings", [])
            )
            assert resolve(found.config, grid, 1)


def test_the_manual_s_study_files_have_only_known_keys(tmp_path):
    studies = re.findall(
        r"^```toml\n(.*?)^```", (ROOT / "docs/comparison.md").read_text("utf-8"), re.M | re.S
    )
    assert studies
    for study in studies:
        (tmp_path / "study.toml").write_text(study)
        with pytest.raises(InputError, match="no such file or folder"):
            recordings.read_study(tmp_path / "study.toml")


def test_the_citation_and_the_changelog_are_for_this_version():
    assert f"version: {version('remapjax')}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {version('remapjax')}\n" in (ROOT / "CHANGELOG.md").read_text()
