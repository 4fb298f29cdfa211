"""Real processes on one store: killed, interrupted, racing, and under SLURM."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import toy
import xarray as xr

from remapjax import InputError, Slurm, load, sweep

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


NOISES = [1.0, 2.0, 3.0]


@pytest.fixture(params=["grid", "points"])
def settings(request, tmp_path_factory):
    """Three settings, as options of the command and as arguments of `sweep`."""
    if request.param == "grid":
        return ("--set", "noise=1,2,3"), {"grid": {"noise": NOISES}}
    table = tmp_path_factory.mktemp("points") / "points.csv"
    table.write_text("noise,drift\n1,0.5\n2,1\n3,1.5\n")
    return ("--points", table), {"points": [{"noise": x, "drift": x / 2} for x in NOISES]}


def start(out, *options, seconds=0, program=toy.COMMAND):
    environment = os.environ | {"TOY_SECONDS_A_CHUNK": str(seconds)}
    command = [*program, "--out", out, *map(str, options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment, **pipes)


def chunk_files(out):
    return {file: file.stat().st_ino for file in out.glob("chunks/*.nc")}


def await_true(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.002)


# Forking after the imports, but before JAX starts, makes twenty launches quick.
KILLER = """
import os, random, signal, sys, time, warnings
from pathlib import Path
import h5netcdf, remapjax.cli, remapjax.cli.settings
warnings.simplefilter("ignore")
random.seed(0)
chunks = lambda: {f: f.stat().st_ino for f in Path(sys.argv[4]).glob("chunks/*.nc")}
for kill in range(20):
    before = chunks()
    if not (child := os.fork()):
        remapjax.cli.main(sys.argv[1:])
        os._exit(0)
    while kill % 4 and chunks() == before:  # Every fourth dies as it starts.
        time.sleep(0.001)
    time.sleep(random.uniform(0, 0.03 if kill % 4 else 0.3))
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert before.items() <= chunks().items()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.slow
def test_twenty_kills_lose_and_repeat_nothing(tmp_path, settings):
    program = [sys.executable, "-c", KILLER, "run", toy.__file__]
    options = "--seeds", 401, *settings[0], "--chunk-size", 6
    killer = start(tmp_path, *options, program=program)
    errors = killer.communicate()[1]
    assert killer.returncode == 0, errors
    survivors = chunk_files(tmp_path)
    assert len(survivors) >= 15
    with pytest.raises(InputError, match="lacks"):
        load(tmp_path)

    resumed = sweep(toy.EXPERIMENT, **settings[1], seeds=401, out=tmp_path)
    xr.testing.assert_allclose(resumed, sweep(toy.EXPERIMENT, **settings[1], seeds=401))
    assert survivors.items() < chunk_files(tmp_path).items()
    assert sum(xr.load_dataset(file).end.size for file in chunk_files(tmp_path)) == 1203


@pytest.mark.slow
def test_ctrl_c_stops_within_a_chunk_and_keeps_the_rest(tmp_path, monkeypatch):
    # With one device the toy's callback runs on the main thread, and JAX logs its interruption.
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    # A shell's background jobs inherit an ignored SIGINT, so listen for it as a terminal would.
    listening = (
        "import signal as s, remapjax.cli as c; s.signal(2, s.default_int_handler); c.main()"
    )
    program = [sys.executable, "-c", listening, "run", toy.__file__]
    process = start(tmp_path, "--seeds", 1000, "--chunk-size", 10, seconds=0.2, program=program)
    await_true(lambda: chunk_files(tmp_path), process)
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert process.returncode == 130, errors
    assert "resumes" in errors
    assert "Traceback" not in errors
    assert "simulate runs on " in errors
    monkeypatch.setenv("TOY_SECONDS_A_CHUNK", "1e-6")
    toy.assert_right(sweep(toy.EXPERIMENT, seeds=1000, out=tmp_path))


@pytest.mark.slow
def test_two_processes_on_one_store(tmp_path, settings):
    racers = [
        start(tmp_path, "--seeds", seeds, "--chunk-size", 3 * size, *settings[0], seconds=0.05)
        for seeds, size in [(150, 7), (200, 10)]
    ]
    for racer in racers:
        errors = racer.communicate()[1]
        assert racer.returncode == 0, errors
    assert load(tmp_path).sizes["seed"] == 200
    toy.assert_right(load(tmp_path))


@pytest.mark.slow
def test_slurm_names_a_cancelled_task_and_a_second_run_completes_it(tmp_path, partition, settings):
    options = "--seeds", 10, *settings[0], "--float64", "--slurm", "--tasks", 3
    options += "--partition", partition, "--minutes", 5, "--file-wait", 1
    first = start(tmp_path, *options)
    await_true(lambda: list(tmp_path.glob("slurm/*_2_submitted.pkl")), first)
    task = next(tmp_path.glob("slurm/*_2_submitted.pkl")).name.removesuffix("_submitted.pkl")
    subprocess.run(["scancel", task], check=True)
    errors = first.communicate()[1]
    assert first.returncode == 2
    assert "lacks 10 of 30 runs: seeds 6 to 9" in errors
    finished = chunk_files(tmp_path)

    second = start(tmp_path, *options)
    errors = second.communicate()[1]
    assert second.returncode == 0, errors
    assert finished.items() < chunk_files(tmp_path).items()
    assert len(list(tmp_path.glob("slurm/*_submitted.pkl"))) == 4
    assert load(tmp_path).walk.dtype == np.float64
    toy.assert_right(load(tmp_path))


@pytest.mark.slow
def test_slurm_workers_find_the_files_beside_an_experiment(tmp_path, partition):
    (tmp_path / "beside.py").write_text("def gain(): return 7")
    (tmp_path / "mine.py").write_text(
        "import beside, dataclasses, remapjax\n"
        "Config = dataclasses.make_dataclass('Config', [])\n"
        "EXPERIMENT = remapjax.Experiment(lambda key, config: {'x': beside.gain()}, Config())"
    )
    program = [*toy.COMMAND[:-1], tmp_path / "mine.py", "--partition", partition]
    process = start(tmp_path / "out", "--seeds", 2, "--slurm", "--tasks", 1, program=program)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert load(tmp_path / "out").x.values.tolist() == [7, 7]


def test_slurm_refusing_a_job_is_one_message(tmp_path, partition):
    with pytest.raises(InputError, match=r"(?s)SLURM refused .* partition"):
        sweep(toy.EXPERIMENT, out=tmp_path, slurm=Slurm(partition=f"not-{partition}"))
