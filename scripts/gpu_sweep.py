"""Sweep learning rates and discounts on every GPU, or on every core where there is none.

pip install ".[cuda]"
python scripts/gpu_sweep.py --seeds 1024
"""

import argparse

import jax
import numpy as np

from remapjax import experiments, sweep, sweeps

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--seeds", type=int, default=64, help="learners at each setting (64)")
parser.add_argument("--rates", type=int, default=16, help="learning rates to try (16)")
parser.add_argument("--out", default="results/gpu-sweep", help="folder (results/gpu-sweep)")
options = parser.parse_args()

sweeps.use_all_cores()
print("Running on", ", ".join(device.device_kind for device in jax.local_devices()))
# Both are traced, so the grid compiles once, and a seed's settings share its path.
grid = {"learning_rate": np.geomspace(0.001, 0.3, options.rates), "discount": [0.5, 0.9, 0.95]}
experiment = experiments.get("td-learning")
results = sweep(experiment, grid, seeds=options.seeds, out=options.out, progress=True)

errors = sweeps.over_seeds(results, "final_relative_value_error")
reliable = errors["mean"].where(errors["count"] == options.seeds)  # No learner diverged.
print(reliable.idxmin("learning_rate").to_series().to_frame("best learning rate"))
