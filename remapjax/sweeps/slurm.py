"""Running a sweep's shards as a SLURM job array, through submitit."""

import copy
import dataclasses
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import Any

from remapjax._core import checks
from remapjax._core.checks import InputError, require
from remapjax.sweeps import devices
from remapjax.sweeps.progress import progress_bar
from remapjax.sweeps.results import describe_missing

_LONGEST_WAIT = 30.0
_MOST_FAILED_POLLS = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class Slurm:
    """What to ask of a SLURM cluster. The results' folder must be visible from every node.

    Attributes:
        tasks: The width of the job array: how many shards the sweep is cut into.
        partition: The partition, or None for the cluster's default.
        gpus: GPUs for each task.
        cpus: CPU cores for each task.
        minutes: Time limit of each task. One that runs out keeps its finished chunks.
        options: Any other `sbatch` options, such as {"account": "lab", "mem": "8G"}.
    """

    tasks: int = 16
    partition: str | None = None
    gpus: int = 0
    cpus: int = 1
    minutes: int = 60
    options: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        checks.count("tasks", self.tasks, most=10_000)
        checks.count("gpus", self.gpus, least=0)
        checks.count("cpus", self.cpus)
        checks.count("minutes", self.minutes)
        # These go into the comments of a shell script, where a new line would start a command.
        for text in self.partition or "", *self.options, *self.options.values():
            require(str(text).isprintable(), f"a SLURM option cannot hold {text!r}")


def run_on_slurm(job: Any, slurm: Slurm, *, progress: bool) -> None:
    """Submit the shards of a `Sweep` that lack runs, and wait until they have left the queue."""
    total, remaining = job.dry_run()["runs"], job.remaining()
    shards = [
        (i, slurm.tasks) for i in range(slurm.tasks) if remaining[job.share((i, slurm.tasks))].any()
    ]
    if not shards:
        return job.store.claim(job.manifest)
    array = _submit(job, slurm, shards)
    logs = job.store.folder / "slurm"
    label, left = f"{job.experiment.name}, SLURM job {array}", int(remaining.sum())
    try:
        with progress_bar(label, total, total - left, show=progress) as advance:
            # Many clusters keep no accounts, so the queue and the chunk files are all there is.
            wait, failures = 0.5, 0
            queued: bool | None = True
            while queued is not False:
                time.sleep(wait)
                wait, queued = min(1.2 * wait, _LONGEST_WAIT), _in_queue(array)
                failures = failures + 1 if queued is None else 0
                require(
                    failures < _MOST_FAILED_POLLS,
                    f"squeue does not answer, and SLURM job {array} may still be running. "
                    "When it has ended, run the same command again",
                )
                remaining = job.remaining()
                if finished := left - int(remaining.sum()):
                    advance(finished)
                    left -= finished
    except KeyboardInterrupt:
        subprocess.run(["scancel", array], check=False)
        raise
    if left:
        missing = describe_missing(job.store, job.axes, ~remaining)
        texts = [log.read_text(errors="replace") for log in logs.glob(f"{array}_*.err")]
        causes = re.findall(r"^(?:[\w.]*Error:|slurmstepd.*error:).*", "\n".join(texts), re.M)
        cause = f" and end with: {causes[-1]}" if causes else ""
        raise InputError(
            f"SLURM job {array} has ended, and {missing}. Its logs are in {logs}{cause}"
        )
    return None


def _submit(job: Any, slurm: Slurm, shards: list[tuple[int, int]]) -> str:
    try:
        import cloudpickle
        import submitit
    except ImportError:
        raise InputError(
            'SLURM needs submitit: in the remapjax folder, run pip install ".[slurm]"'
        ) from None
    require(shutil.which("sbatch"), "there is no sbatch command: this is not a SLURM login node")
    # A user's file need not be importable on the nodes.
    module = sys.modules.get(getattr(job.experiment.simulate, "__module__", ""))
    if module and not module.__name__.startswith("remapjax."):
        cloudpickle.register_pickle_by_value(module)

    job.store.claim(job.manifest)
    folders = [os.path.realpath(folder) for folder in sys.path]  # For files that it imports.
    executor = submitit.SlurmExecutor(job.store.folder / "slurm")
    executor.update_parameters(
        job_name="remapjax",
        partition=slurm.partition,
        time=slurm.minutes,
        cpus_per_task=slurm.cpus,
        gpus_per_node=slurm.gpus or None,
        array_parallelism=slurm.tasks,
        additional_parameters=dict(slurm.options),
        setup=[f"export PYTHONPATH={shlex.quote(os.pathsep.join(folders))}"],
        wckey=None,
        use_srun=False,
    )
    travelling = copy.copy(job)
    travelling.store = type(job.store)(job.store.folder)  # Without its memory of the chunks.
    try:
        jobs = executor.map_array(_run_shard, [travelling] * len(shards), shards)
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"SLURM refused the job: {str(error).strip()}") from None
    return str(jobs[0].job_id).partition("_")[0]


def _run_shard(job: Any, shard: tuple[int, int]) -> None:
    # submitit ignores a cancellation, and gives up 90 s before the limit; a chunk needs neither.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    devices.use_all_cores()
    devices.use_compilation_cache()
    job.run(shard=shard, progress=True)


def _in_queue(array: str) -> bool | None:
    """Tell whether any task is waiting or running, or None if the controller does not say."""
    try:
        answer = subprocess.run(
            ["squeue", "--noheader", "--jobs", array], capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return None
    if answer.returncode:
        return False if "Invalid job id" in answer.stderr else None
    return bool(answer.stdout.strip())
