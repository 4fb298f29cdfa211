"""A user's experiment, quick to compile, whose every output can be checked by hand."""

import os
import sys
import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from remapjax import Experiment

COMMAND = [sys.executable, "-m", "remapjax", "run", __file__]


@dataclass(frozen=True)
class Config:
    noise: float = 1.0
    drift: float = 0.0
    length: int = 4
    kind: str = "up"

    def __post_init__(self):
        if self.noise <= 0:
            raise ValueError(f"noise must be > 0, got {self.noise}")


def simulate(key, config):
    sign = 1 if config.kind == "up" else -1
    walk = jnp.cumsum(config.noise * jax.random.normal(key, (config.length,)) + sign * config.drift)
    if float(os.environ.get("TOY_SECONDS_A_CHUNK", 0)):
        walk += jax.pure_callback(
            lambda _: (
                time.sleep(float(os.environ["TOY_SECONDS_A_CHUNK"])) or np.zeros((), np.float32)
            ),
            jax.ShapeDtypeStruct((), np.float32),
            0,
        )
    return {"walk": walk, "end": walk[-1], "diverged": walk[-1] > 1e3}


EXPERIMENT = Experiment(simulate, Config(), {"walk": ("time",)})


def assert_right(dataset, **config):
    """Compare every run with a direct computation that never touches the engine."""
    settings = {name: dataset.get(name, value) for name, value in vars(Config(**config)).items()}
    length, precision = dataset.sizes["time"], dataset.attrs["precision"]
    with jax.enable_x64(precision == "float64"):
        draws = [jax.random.normal(jax.random.key(s), (length,)) for s in dataset.seed.values]
    steps = xr.DataArray(np.array(draws), dims=("seed", "time")) * settings["noise"]
    steps = steps + settings["drift"] * (2 * (settings["kind"] == "up") - 1)
    walk = steps.cumsum("time").where(xr.DataArray(range(length), dims="time") < settings["length"])
    assert dataset.walk.dtype == precision
    expected = walk.broadcast_like(dataset.walk).transpose(*dataset.walk.dims)
    np.testing.assert_allclose(
        dataset.walk, expected, atol=1e-5 if precision == "float32" else 1e-13
    )
