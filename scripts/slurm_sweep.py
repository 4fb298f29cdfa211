"""Sweep the Lever experiment as a SLURM job array. Run it again to finish what was cancelled.

pip install ".[slurm]"
python scripts/slurm_sweep.py PARTITION --seeds 10000 --tasks 16
"""

import argparse

from remapjax import Slurm, experiments, sweep

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("partition", help="the SLURM partition")
parser.add_argument("--seeds", type=int, default=10_000, help="animals at each setting (10000)")
parser.add_argument("--tasks", type=int, default=16, help="width of the array (16)")
parser.add_argument("--out", default="results/slurm-sweep", help="a folder that every node sees")
options = parser.parse_args()

grid = {"noise": [0.1, 0.15, 0.2, 0.3], "concentration": [1e-5, 1e-3, 0.1]}
cluster = Slurm(tasks=options.tasks, partition=options.partition, minutes=30)
results = sweep(
    experiments.get("lever"),
    grid,
    seeds=options.seeds,
    out=options.out,
    slurm=cluster,
    progress=True,
)
print("Share of simulated animals that have remapped by the last pair of visits:")
print((results["log_odds"].isel(pair=-1) > 0).mean("seed").to_pandas())
