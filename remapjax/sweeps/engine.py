"""Planning a sweep, and running what its store lacks."""

import contextlib
import dataclasses
import math
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr
from rich.filesize import decimal

from remapjax._core import checks
from remapjax._core.checks import InputError, require
from remapjax._core.words import counted
from remapjax.sweeps import chunks, devices, results
from remapjax.sweeps.batch import Batch
from remapjax.sweeps.config import static_view
from remapjax.sweeps.experiment import Experiment, Prepared
from remapjax.sweeps.grid import at_point, grid_points, resolve, static_names
from remapjax.sweeps.labels import check_context, chunk_dataset
from remapjax.sweeps.manifest import new_manifest
from remapjax.sweeps.progress import progress_bar, spinner
from remapjax.sweeps.slurm import Slurm, run_on_slurm
from remapjax.sweeps.store import Store

_FEWEST_RUNS_PER_DEVICE = 16
_FILE_OVERHEAD = 20_000


def sweep(
    experiment: Experiment,
    grid: Mapping[str, Any] | None = None,
    *,
    seeds: Any = 1,
    out: str | os.PathLike[str] | None = None,
    inputs: Sequence[Any] = (),
    float64: bool | None = None,
    memory: float | None = None,
    chunk_size: int | None = None,
    shard: tuple[int, int] | None = None,
    slurm: Slurm | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Run an experiment for every seed at every grid point, on all local devices.

    With `out`, finished work is stored as it goes: the same call resumes, and more seeds or more
    values on an axis add only the new runs. A folder that holds a different sweep is refused.

    Args:
        experiment: What to run.
        grid: Values by parameter name. A list makes a dimension; a single value is just set.
        seeds: The seeds, or how many from 0. A run's key is `jax.random.key(seed)`.
        out: The folder to store results in. Without one they are only returned.
        inputs: Arrays that `simulate` takes after the config, or whatever `prepare` takes.
        float64: Compute in float64. By default, follow JAX's own setting.
        memory: Bytes that a chunk may take: by default 1 GiB, or half of the GPUs' memory.
        chunk_size: The most runs in a chunk: by default 1,024 a CPU core or 65,536 a GPU, and
            fewer if those would take over about two minutes.
        shard: (i, n) runs only the i-th of n parts, counted from 0 or from 1. The result is then
            partial, as `load` describes.
        slurm: Run on a SLURM cluster, and wait for it.
        progress: Show progress on standard error.
    """
    require(out is not None or not (shard or slurm), "shards and SLURM need a shared folder: out")
    with tempfile.TemporaryDirectory() if out is None else contextlib.nullcontext(out) as folder:
        job = Sweep(
            experiment,
            grid or {},
            seeds=seeds,
            out=folder,
            inputs=inputs,
            float64=float64,
            memory=memory,
            chunk_size=chunk_size,
        )
        job.run(shard=shard, slurm=slurm, progress=progress)
        dataset = job.dataset(partial=bool(shard))
        return dataset.load() if out is None else dataset


class _Task(NamedTuple):
    """The work that remains at one static setting."""

    point: dict[str, Any]
    batch: Batch
    work: list[chunks.Block]
    layout: chunks.Layout
    memory: int
    disk: int


class Sweep:
    """A sweep that has been checked and not yet run. The arguments are those of `sweep`."""

    def __init__(
        self,
        experiment: Experiment,
        grid: Mapping[str, Any],
        *,
        seeds: Any,
        out: str | os.PathLike[str],
        inputs: Sequence[Any] = (),
        float64: bool | None = None,
        memory: float | None = None,
        chunk_size: int | None = None,
    ) -> None:
        require(isinstance(experiment, Experiment), f"{experiment!r:.60} is not an Experiment")
        require(isinstance(grid, Mapping), f"grid must be a dict by name, got {grid!r:.60}")
        require(isinstance(inputs, tuple | list), "inputs must be a tuple, such as (features,)")
        if memory is not None:
            checks.positive("memory", memory)
        if chunk_size is not None:
            checks.count("chunk_size", chunk_size)
        self.experiment, self.inputs, self.store = experiment, tuple(inputs), Store(out)
        self.memory, self.chunk_size = memory, chunk_size
        self.float64 = bool(jax.config.values["jax_enable_x64"] if float64 is None else float64)
        self.config, self.axes = resolve(experiment.config, grid, seeds)
        self.manifest = new_manifest(experiment, self.config, self.axes, self.inputs, self.float64)
        self.store.check(self.manifest)
        self._static = static_names(self.config, self.axes)
        self._batched = [name for name in self.axes if name not in self._static]

    def share(self, shard: tuple[int, int] | None) -> np.ndarray:
        """Mark a shard's runs. They depend on the grid and seeds alone, not on the machine."""
        index, parts = shard or (0, 1)
        checks.count("the number of shards", parts)
        index = checks.count("the shard's number", index, least=0, most=parts) % parts
        mine = np.zeros(tuple(map(len, self.axes.values())), bool)
        mine.reshape(-1)[mine.size * index // parts : mine.size * (index + 1) // parts] = True
        return mine

    def remaining(self, shard: tuple[int, int] | None = None) -> np.ndarray:
        """Mark the runs, of one shard or of all, that the store lacks."""
        mine = self.share(shard)
        seeds = self.axes["seed"][mine.reshape(len(mine), -1).any(axis=1)]
        stored = self.store.chunks(self.manifest, seeds) if len(seeds) else []
        return mine & ~results.finished(stored, self.axes)

    def dry_run(self, shard: tuple[int, int] | None = None) -> dict[str, int]:
        """Check everything, write nothing, and return the size of what is left to do."""
        remaining = self.remaining(shard)
        with jax.enable_x64(self.float64):
            tasks = self._plan(remaining, self._preparer())
        return {
            "runs": int(self.share(shard).sum()),
            "runs_left": int(remaining.sum()),
            "compilations": len(tasks),
            "chunks": sum(chunks.count(task.work, task.layout.shape) for task in tasks),
            "devices": max((task.layout.devices for task in tasks), default=0),
            "chunk_memory_bytes": max((task.memory for task in tasks), default=0),
            "disk_bytes": sum(task.disk for task in tasks),
        }

    def run(
        self,
        *,
        shard: tuple[int, int] | None = None,
        slurm: Slurm | None = None,
        progress: bool = False,
    ) -> None:
        """Compute and store the runs that the store lacks."""
        require(not (shard and slurm), "SLURM makes its own shards: give one or the other")
        if slurm:
            return run_on_slurm(self, slurm, progress=progress)
        remaining, total, prepare = self.remaining(shard), self.share(shard).sum(), self._preparer()
        counts = int(total), int(total - remaining.sum())
        with jax.enable_x64(self.float64):
            with spinner(f"{self.experiment.name}: preparing", show=progress):
                tasks = self._plan(remaining, prepare)
            self.store.claim(self.manifest)
            pieces = sum(chunks.count(task.work, task.layout.shape) for task in tasks)
            label = f"{self.experiment.name}, in {counted(pieces, 'chunk')}"
            with progress_bar(
                label if tasks else self.experiment.name, *counts, show=progress
            ) as advance:
                while tasks:  # Popping frees each compiled program when its work is done.
                    task = tasks.pop(0)
                    self._compute(task, prepare(*task.point.values()), advance)
        return None

    def dataset(self, *, partial: bool = False) -> xr.Dataset:
        """Return this sweep's runs from the store, as `load` does."""
        manifest = self.store.manifest() or self.manifest
        return results.assemble(self.store, manifest, self.axes, partial=partial)

    def _config_at(self, point: dict[str, Any]) -> Any:
        first = {name: self.axes[name][0].item() for name in self._batched[1:]}
        return dataclasses.replace(self.config, **first, **point)

    def _preparer(self) -> Callable[..., Prepared]:
        """Return the host work by static setting, keeping only a few results in memory."""

        @lru_cache(maxsize=8)
        def prepare(*values: Any) -> Prepared:
            if self.experiment.prepare is None:
                return Prepared(self.inputs)
            config = self._config_at(dict(zip(self._static, values, strict=True)))
            prepared = self.experiment.prepare(static_view(config), *self.inputs)
            require(isinstance(prepared, Prepared), "prepare must return a remapjax.Prepared")
            return prepared

        return prepare

    def _plan(self, remaining: np.ndarray, prepare: Callable[..., Prepared]) -> list[_Task]:
        """Prepare and trace every static setting that has work left, so that faults show first."""
        static_axes = [list(self.axes).index(name) for name in self._static]
        by_setting = np.moveaxis(remaining, static_axes, range(len(static_axes)))
        indices = np.ndindex(by_setting.shape[: len(static_axes)])
        tasks = []
        for index, point in zip(indices, grid_points(self.axes, self._static), strict=True):
            if work := chunks.blocks(by_setting[index]):
                try:
                    tasks.append(self._task(point, work, prepare(*point.values())))
                except InputError as error:
                    raise at_point(point, error) from None
        self.store.require_room(sum(task.disk for task in tasks))
        return tasks

    def _task(self, point: dict[str, Any], work: list[chunks.Block], prepared: Prepared) -> _Task:
        batch = Batch(self.experiment, self._config_at(point), self._batched[1:], prepared.inputs)
        context = check_context(self.experiment, self.axes, batch.outputs, prepared.context)
        count = jax.local_device_count()
        runs = devices.default_runs_per_device(self.experiment.runs_per_core)
        if self.chunk_size:
            count = min(count, self.chunk_size)
            runs = self.chunk_size // count
        else:  # Long runs go in smaller chunks, so that a crash costs about two minutes.
            whole = chunks.lay_out(work, runs, count)
            if (excess := batch.work(whole) / devices.operations_per_chunk()) > 1:
                fewer = int(math.prod(whole.per_device) / excess)
                runs = min(runs, max(_FEWEST_RUNS_PER_DEVICE, fewer))
        layout, memory = batch.fit(work, runs, int(self.memory or devices.default_memory()), count)
        require(
            memory <= (self.memory or memory),
            f"even the smallest chunk needs about {decimal(memory)} of memory, "
            f"and the budget is {decimal(int(self.memory or 0))}",
        )
        disk = sum(batch.output_bytes(tuple(map(len, block))) for block in work)
        disk += chunks.count(work, layout.shape) * (context.nbytes + _FILE_OVERHEAD)
        return _Task(point, batch, work, layout, memory, disk)

    def _compute(self, task: _Task, prepared: Prepared, advance: Callable[[int], None]) -> None:
        run = task.batch.runner(task.layout, prepared.inputs)
        for block in chunks.cut(task.work, task.layout.shape):
            values = {n: self.axes[n][at] for n, at in zip(self._batched, block, strict=True)}
            outputs = {
                name: ((*task.batch.axes_of(name), *self.experiment.dims.get(name, ())), array)
                for name, array in run(list(values.values())).items()
            }
            self.store.add(
                chunk_dataset(outputs, values, task.point, prepared.context), self.manifest
            )
            advance(math.prod(map(len, block)))
