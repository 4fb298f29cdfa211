"""Moser-lab MATLAB files: `<session>_pos.mat`, and one `<session>_T<n>C<n>.mat` for each cell."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from remapjax._core.checks import InputError, listed, require
from remapjax.readers.contents import Contents, visible_files
from remapjax.readers.options import Reading

_POSITIONS = "_pos.mat"
NAME, ENDINGS, OPTIONS = "Moser-lab files", (_POSITIONS,), ()


def read(source: Path, _options: Reading) -> Contents:
    """Read the session of a position file, or of a folder's only one."""
    folder = source if source.is_dir() else source.parent
    files = visible_files(folder)
    tracking = _tracking_file(source, files)
    session = tracking.name[: -len(_POSITIONS)]

    cells: dict[tuple[int, int], Path] = {}
    for file in files:
        if match := re.fullmatch(rf"{re.escape(session)}_t(\d+)c(\d+)\.mat", file.name, re.I):
            twin = cells.setdefault((int(match[1]), int(match[2])), file)
            require(twin == file, f"{twin} and {file.name} are the same cell: remove one")
    require(cells, f"{folder} holds no cell files, named like {session}_T1C1.mat")

    contents = _load(tracking)
    times, x, y = (_vector(tracking, contents, name) for name in ("post", "posx", "posy"))
    require(
        len(times) == len(x) == len(y),
        f"{tracking}: post, posx and posy must be equally long, "
        f"but have {len(times)}, {len(x)} and {len(y)} samples",
    )
    trains = {
        f"T{tetrode}C{cell}": _vector(file, _load(file), "cellTS")
        for (tetrode, cell), file in sorted(cells.items())
    }

    notes = []
    if np.size(contents.get("posx2", ())):
        notes.append("the second LED (posx2, posy2) is not used")
    if unused := sorted({file.name for file in {*files} - {tracking, *cells.values()}}):
        notes.append(f"not read: {listed(unused)}")
    return Contents(times, np.column_stack([x, y]), trains, notes, usually_metres=True)


def _tracking_file(source: Path, files: list[Path]) -> Path:
    candidates = files if source.is_dir() else [source]
    found = [file for file in candidates if file.name.lower().endswith(_POSITIONS)]
    require(
        len(found) == 1,
        f"{source} holds {len(found)} sessions: name one by its position file, such as {found[0]}",
    )
    return found[0]


def _load(file: Path) -> dict[str, Any]:
    try:
        contents = loadmat(file)
    except NotImplementedError:
        raise InputError(f"{file} is a MATLAB v7.3 file: save it again with -v7") from None
    except Exception as error:  # SciPy raises many kinds for a damaged file.
        raise InputError(
            f"{file} cannot be read: it is truncated, damaged or not a MATLAB file ({error})"
        ) from None
    return {name.lower(): value for name, value in contents.items() if not name.startswith("__")}


def _vector(file: Path, contents: dict[str, Any], name: str) -> np.ndarray:
    require(
        name.lower() in contents,
        f"{file} has no variable {name}; it holds {', '.join(contents) or 'nothing'}. "
        "It is truncated, or not in the Moser-lab layout",
    )
    array = np.asarray(contents[name.lower()])
    require(
        array.dtype.kind in "fiu" and (array.size == 0 or array.squeeze().ndim <= 1),
        f"{file}: {name} must be a row or column of numbers, got {array.dtype} {array.shape}",
    )
    return array.ravel()
