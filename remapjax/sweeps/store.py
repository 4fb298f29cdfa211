"""A folder of results that survives crashes: a manifest, and chunks that are whole or absent.

No file is ever changed. Each is written under a temporary name and renamed, and a chunk's name
holds the hash of its bytes, so processes need no lock and damage is always seen.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import xarray as xr
from rich.filesize import decimal

from remapjax._core.checks import InputError, require
from remapjax.sweeps.fingerprint import digest
from remapjax.sweeps.grid import Axes, union
from remapjax.sweeps.manifest import FORMAT_VERSION, IDENTITY, differences, seeds_of, sweep_id

_CHUNK_NAME = re.compile(r"seeds-(\d+)-(\d+)_([0-9a-f]{16})\.nc")
_TEMPORARY = ".writing-"


class Chunk(NamedTuple):
    """What one chunk file holds.

    Attributes:
        file: Where it is.
        labels: The values along the seed, grid and labelled dimensions.
        variables: Each variable's `dims`, `shape`, `dtype`, `attrs` and whether it is a `coord`.
        attrs: The context's attributes.
    """

    file: Path
    labels: Axes
    variables: dict[str, dict[str, Any]]
    attrs: dict[str, Any]


class Store:
    """The files of one sweep.

    Attributes:
        folder: Where they are.
        damaged: The chunk files met so far that cannot be trusted, and are ignored.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.damaged: list[str] = []
        self._chunks: dict[str, Chunk] = {}

    def manifest(self) -> dict[str, Any] | None:
        """Return the manifest, or None where there is none yet."""
        file = self.folder / "manifest.json"
        if not file.is_file():
            return None
        manifest = _read_json(file, "format_version")
        require(
            manifest["format_version"] == FORMAT_VERSION,
            f"{self.folder} is in format version {manifest['format_version']}, and this remapjax "
            f"reads version {FORMAT_VERSION}: upgrade remapjax",
        )
        return _read_json(file, *IDENTITY, "grid", "seeds", "units")

    def axes(self, manifest: dict[str, Any]) -> Axes:
        """Return every seed and setting that has been asked of this store."""
        extensions = sorted(self.folder.glob("extensions/[!.]*.json"))
        asked = [manifest, *(_read_json(file, "grid", "seeds") for file in extensions)]
        axes = {"seed": union(seeds_of(request["seeds"]) for request in asked)}
        axes |= {name: union(np.array(r["grid"][name]) for r in asked) for name in manifest["grid"]}
        if extensions:  # They have no order of their own.
            axes = {n: np.sort(v) if v.dtype.kind in "if" else v for n, v in axes.items()}
        return axes

    def check(self, manifest: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but this sweep, or a part or extension of it."""
        require(not self.folder.is_file(), f"{self.folder} is a file, not a folder for results")
        # Listed before the manifest is read, in case another process is making the store now.
        others = [path.name for path in self.folder.glob("[!.]*")]
        stored = self.manifest()
        if stored is None:
            require(
                not others,
                f"{self.folder} holds other files ({', '.join(others[:3])}) and no sweep: "
                "choose a new or empty folder",
            )
        elif found := list(differences(stored, self.axes(stored), manifest)):
            raise InputError(
                f"{self.folder} holds a different sweep: {'; '.join(found[:5])}. "
                "Nothing was changed: choose another folder"
            )

    def require_room(self, size: int) -> None:
        """Refuse to start what the disk cannot hold."""
        existing = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        free = shutil.disk_usage(existing).free
        require(
            size <= free,
            f"the results need about {decimal(size)}, and the disk of {self.folder} has "
            f"{decimal(free)} free: ask for fewer runs, record less, or use another disk",
        )

    def claim(self, manifest: dict[str, Any]) -> None:
        """Make the store for this sweep, or record the seeds and settings that it adds."""
        self.check(manifest)
        if self.manifest() is None:
            self.write("manifest.json", _json(manifest), exclusive=True)
            self.check(manifest)  # Another process may have won.
        stored = self.axes(self.manifest() or manifest)
        asked = {"seed": seeds_of(manifest["seeds"]), **manifest["grid"]}
        if not all(np.isin(values, stored[name]).all() for name, values in asked.items()):
            extension = _json({key: manifest[key] for key in ("grid", "seeds", "versions")})
            self.write(f"extensions/{digest(extension)}.json", extension)
        for leftover in self.folder.glob(f"chunks/{_TEMPORARY}*"):
            with contextlib.suppress(OSError):
                if time.time() - leftover.stat().st_mtime > 3600:
                    leftover.unlink()

    def chunks(self, manifest: dict[str, Any], seeds: np.ndarray | None = None) -> list[Chunk]:
        """Return the sound chunks, opening only those that may hold some of `seeds`."""
        low, high = (0, 2**32) if seeds is None else (seeds.min(), seeds.max())
        found, self.damaged = [], []
        for file in sorted(self.folder.glob("chunks/[!.]*.nc")):
            match = _CHUNK_NAME.fullmatch(file.name)
            if match and (int(match[1]) > high or int(match[2]) < low):
                continue
            chunk = self._chunks.get(file.name) or (match and _open(file, match[3], manifest))
            if chunk:
                found.append(self._chunks.setdefault(file.name, chunk))
            else:
                self.damaged.append(file.name)
        return found

    def add(self, dataset: xr.Dataset, manifest: dict[str, Any]) -> None:
        """Store a finished block of runs."""
        index = {
            "sweep": sweep_id(manifest),
            "labels": {name: dataset[name].values.tolist() for name in dataset.indexes},
            "variables": {
                name: {
                    "dims": variable.dims,
                    "shape": variable.shape,
                    "dtype": variable.dtype.str,
                    "attrs": variable.attrs,
                    "coord": name in dataset.coords,
                }
                for name, variable in dataset.variables.items()
                if name not in dataset.indexes
            },
            "attrs": dataset.attrs,
        }
        text = json.dumps(index, default=lambda number: number.tolist())
        # Built in memory: HDF5 does not survive a full disk.
        data = dataset.assign_attrs(remapjax_index=text).to_netcdf(engine="h5netcdf")
        seeds = dataset["seed"].values
        file = self.write(f"chunks/seeds-{seeds.min()}-{seeds.max()}_{digest(data)}.nc", data)
        self._chunks[file.name] = _chunk(file, json.loads(text))

    def write(self, name: str, data: Any, *, exclusive: bool = False) -> Path:
        """Write a file whole or not at all; if `exclusive`, only where there is none."""
        file = self.folder / name
        temporary = file.with_name(_TEMPORARY + uuid.uuid4().hex)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if exclusive:
                with contextlib.suppress(OSError):  # Some disks have no links.
                    os.link(temporary, file)
            if not (exclusive and file.exists()):
                temporary.replace(file)
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot write to {self.folder}: {error.strerror}. Finished chunks are kept, "
                "and the same command resumes",
            ) from None
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
        return file


def _open(file: Path, expected: str, manifest: dict[str, Any]) -> Chunk | None:
    """Return a chunk if it is whole and of this sweep. HDF5 never sees damaged bytes."""
    with file.open("rb") as stream:
        if not hashlib.file_digest(stream, "sha256").hexdigest().startswith(expected):
            return None
        with h5py.File(stream) as contents:
            index = json.loads(contents.attrs["remapjax_index"])
    return _chunk(file, index) if index["sweep"] == sweep_id(manifest) else None


def _chunk(file: Path, index: dict[str, Any]) -> Chunk:
    labels = {name: np.array(values) for name, values in index["labels"].items()}
    return Chunk(file, labels, index["variables"], index["attrs"])


def _json(contents: dict[str, Any]) -> bytes:
    return (json.dumps(contents, indent=1) + "\n").encode()


def _read_json(file: Path, *keys: str) -> dict[str, Any]:
    try:
        contents = json.loads(file.read_bytes())
    except ValueError:
        contents = None
    require(
        isinstance(contents, dict) and contents.keys() >= {*keys},
        f"{file} is damaged, or was not written by remapjax",
    )
    return contents
