"""What a store records about its sweep, and how two sweeps differ."""

import json
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np

from remapjax.sweeps.config import parameters
from remapjax.sweeps.experiment import Experiment
from remapjax.sweeps.fingerprint import code_hashes, digest, plain
from remapjax.sweeps.grid import Axes

FORMAT_VERSION = 1
IDENTITY = ("experiment", "code", "precision", "config", "inputs")


def new_manifest(
    experiment: Experiment, config: Any, axes: Axes, inputs: tuple[Any, ...], float64: bool
) -> dict[str, Any]:
    """Return the manifest of a sweep. Its `IDENTITY` entries must match for the sweep to resume."""
    fields = parameters(config)
    hashes = {}
    for number, given in enumerate(map(plain, inputs), start=1):
        parts = given if isinstance(given, dict) else {"": given}
        for name, part in parts.items():
            hashes[f"input {number} {name}".strip()] = digest(json.dumps(part).encode())
    packages = "remapjax", "jax", "jaxlib", "numpy", "scipy", "xarray"
    return {
        "format_version": FORMAT_VERSION,
        "experiment": experiment.name,
        "code": code_hashes(experiment.simulate, experiment.prepare, type(config))
        | {"dims": plain([experiment.dims, experiment.shared])},
        "precision": "float64" if float64 else "float32",
        "config": {name: plain(getattr(config, name)) for name in fields if name not in axes},
        "inputs": hashes,
        "grid": {name: values.tolist() for name, values in axes.items() if name != "seed"},
        "seeds": seed_ranges(axes["seed"]),
        "units": {name: field.unit for name, field in fields.items() if field.unit},
        "versions": {package: version(package) for package in packages},
    }


def seed_ranges(seeds: np.ndarray) -> list[list[int]]:
    """Return seeds as [first, last] of each unbroken run."""
    breaks = np.flatnonzero(np.diff(seeds) != 1)
    return np.column_stack([seeds[np.r_[0, breaks + 1]], seeds[np.r_[breaks, -1]]]).tolist()


def seeds_of(ranges: list[list[int]]) -> np.ndarray:
    """Undo `seed_ranges`."""
    return np.concatenate([np.arange(first, last + 1) for first, last in ranges])


def differences(stored: dict[str, Any], axes: Axes, asked: dict[str, Any]) -> Iterable[str]:
    """Say how a stored sweep differs from one asked for. An axis may grow, or be taken in part."""
    for key in "experiment", "precision":
        if stored[key] != asked[key]:
            yield f"its {key} is {stored[key]}, not {asked[key]}"
            return
    was, now = (sweep["config"] | sweep["grid"] for sweep in (stored, asked))
    for name in sorted(was | now):
        if name in stored["grid"] and name in asked["grid"]:
            was[name] = axes[name].tolist()
            same = {*was[name]} <= {*now[name]} or {*was[name]} >= {*now[name]}
        else:
            same = was.get(name) == now.get(name)
        if not same:
            advice = " (to extend it, list the old values too)" if name in stored["grid"] else ""
            yield f"its {name} is {was.get(name)!s:.80}, not {now.get(name)!s:.80}{advice}"
    for name in sorted(stored["inputs"] | asked["inputs"]):
        if stored["inputs"].get(name) != asked["inputs"].get(name):
            yield f"its {name} differs"
    names = sorted(stored["code"] | asked["code"])
    if changed := [name for name in names if stored["code"].get(name) != asked["code"].get(name)]:
        yield f"the experiment's code has changed ({', '.join(changed[:5])})"


def sweep_id(manifest: dict[str, Any]) -> str:
    """Return the hash that ties each chunk to its sweep."""
    identity = [manifest[key] for key in IDENTITY]
    return digest(json.dumps(identity, sort_keys=True).encode())
