"""The devices that a sweep runs on, and how much of their memory it may use."""

import contextlib
import os
from pathlib import Path

import jax

_CPU_MEMORY, _CPU_MEMORY_PER_CORE = 2**30, 2**27


def use_all_cores() -> None:
    """Give JAX one device for each CPU core, which is what lets a sweep use them all.

    Call it before JAX's first computation. It leaves a device count that the user has set through
    `JAX_NUM_CPU_DEVICES` or `XLA_FLAGS`, and it changes nothing for GPUs.
    """
    forced = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not forced and jax.config.values["jax_num_cpu_devices"] < 0:
        # Unlike cpu_count, the affinity is what a cluster has granted.
        allowed = getattr(os, "sched_getaffinity", None)
        jax.config.update("jax_num_cpu_devices", len(allowed(0)) if allowed else os.cpu_count())


def cache_folder() -> Path:
    """Return where the commands keep what they can make again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "remapjax"


def use_compilation_cache() -> None:
    """Keep compiled programs between commands, in `JAX_COMPILATION_CACHE_DIR` if that is set."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = cache_folder()
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            return  # Compute nodes often cannot write to a home folder; they just compile.
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def default_runs_per_device(runs_per_core: int) -> int:
    """Return a batch large enough to be fast, and small enough that little is lost in a crash."""
    return runs_per_core if jax.default_backend() == "cpu" else 65_536


def operations_per_chunk() -> float:
    """Return about two minutes of one device's work. The figure for a GPU is a guess."""
    return 5e12 if jax.default_backend() == "cpu" else 5e14


def default_memory() -> int:
    """Return the bytes that a chunk may take, over all local devices."""
    devices = jax.local_devices()
    if limit := (devices[0].memory_stats() or {}).get("bytes_limit"):
        return int(limit) // 2 * len(devices)
    return max(_CPU_MEMORY, _CPU_MEMORY_PER_CORE * len(devices))
