import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings
from scipy.io import savemat

jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(params=[(True, 1e-10), (False, 1e-4)], ids=["float64", "float32"])
def tolerance(request):
    """Run the test in each precision, and give the relative tolerance that goes with it."""
    float64, tolerance = request.param
    with jax.enable_x64(float64):
        yield tolerance


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def golden():
    """Reference values from code that shares nothing with remapjax."""

    def arrays(entries):
        return {key: np.array(v) if isinstance(v, list) else v for key, v in entries.items()}

    return json.loads((Path(__file__).parent / "golden/td.json").read_text(), object_hook=arrays)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("REMAPJAX_TEST_DATA")
    if not folder:
        (pytest.fail if os.environ.get("REMAPJAX_NO_SKIPS") else pytest.skip)(
            "REMAPJAX_TEST_DATA does not name a folder of real recordings"
        )
    return Path(folder)


@pytest.fixture(scope="session")
def laps():
    """Five minutes at 25 Hz of a Lissajous path that covers the unit box."""
    times = np.arange(7500) / 25
    return times, 0.5 + 0.49 * np.sin(times[:, None] * [[0.47, 0.47 * np.sqrt(1.3)]] + [[0, 1]])


@pytest.fixture
def moser_folder(tmp_path, laps):
    """A session in the Moser-lab layout, in centimetres, with cells of 100, 200 and 300 spikes."""
    times, positions = laps
    folder = tmp_path / "rat"
    folder.mkdir()
    x, y = 100 * positions.T
    savemat(folder / "day1_pos.mat", {"post": times, "posx": x, "posy": y, "posx2": []})
    for number, name in enumerate(["T2C1", "T02C3", "t10c1"], start=1):
        spikes = np.random.default_rng(number).uniform(0, times[-1], (100 * number, 1))
        savemat(folder / f"day1_{name}.mat", {"cellTS": spikes})
    return folder
