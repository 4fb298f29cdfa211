import re
import subprocess
import sys
from pathlib import Path

import pytest

from remapjax import load

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(examples(page)), encoding="utf-8")
    result = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def test_the_how_to_s_file_runs_from_the_command_line(command, tmp_path):
    file = tmp_path / "first_passage.py"
    file.write_text(examples(ROOT / "docs/sweeps.md")[0])
    command("run", file, "--set", "drift=0,0.1,0.2", "--out", tmp_path / "out")
    assert (load(tmp_path / "out").crossed.mean("seed").diff("drift") > 0).all()
