"""Run remapjax, test it or build its manual, in a virtual environment that this script sets up.

    python3 scripts/run.py reproduce    # any remapjax command
    python3 scripts/run.py test         # the tests; more options go to pytest
    python3 scripts/run.py docs         # the manual, into site/; more options go to Sphinx

It needs only Python 3.11 or later. The environment is `.venv` in the checkout, or the folder
that REMAPJAX_VENV names.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / os.environ.get("REMAPJAX_VENV", ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(extras: str) -> None:
    """Install remapjax, unless this checkout's dependencies are there already."""
    project = (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    stamp = VENV / f"remapjax{extras}-{hashlib.sha256(project).hexdigest()[:12]}"
    if stamp.exists() and PYTHON.exists():
        return
    print(f"Installing remapjax{extras} in {VENV}; this happens once.", file=sys.stderr)
    for command in (
        [sys.executable, "-m", "venv", VENV],
        [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"],
    ):
        if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
            sys.exit("Set-up failed: the cause is above.")
    stamp.touch()


def build_manual(options: list[str]) -> int:
    """Run the tutorials and build the site. If that fails or warns, any earlier site stays."""
    with tempfile.TemporaryDirectory() as work:
        built = Path(work, "site")
        sphinx = [PYTHON, "-m", "sphinx", "--fail-on-warning", "--doctree-dir", Path(work, "trees")]
        if failure := subprocess.call([*sphinx, *options, ROOT / "docs", built]):
            return failure
        shutil.rmtree(ROOT / "site", ignore_errors=True)
        shutil.move(built, ROOT / "site")
    print(f"Open {ROOT / 'site/index.html'}")
    return 0


def main() -> None:
    """Set up, then hand over."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"remapjax needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if sys.argv[1:2] == ["docs"]:
        set_up("[docs]")
        sys.exit(build_manual(sys.argv[2:]))
    if sys.argv[1:2] == ["test"]:
        set_up("[dev]")
        os.chdir(ROOT)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Each core has its own worker.
        workers = ["-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"]
        command = [PYTHON, "-m", "pytest", *workers, *sys.argv[2:]]
    else:
        set_up("")
        command = [PYTHON, "-m", "remapjax", *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main()
