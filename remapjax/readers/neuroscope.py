"""Neuroscope files: `.whl` positions, with `.res` and `.clu` for each shank or merged."""

import re
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from remapjax._core.checks import InputError, require
from remapjax.readers.contents import Contents, visible_files
from remapjax.readers.options import Reading

NAME, ENDINGS, OPTIONS = "Neuroscope files", (".whl",), ("frame_rate", "sample_rate")
_SAMPLES_A_FRAME = 512
_LOST, _LOST_ON_SOME_RIGS = -1, 1023
_FIRST_CELL = 2  # Cluster 0 is artefacts, and 1 is unsorted spikes.


def read(source: Path, options: Reading) -> Contents:
    """Read the session of a `.whl` file, or of a folder's only one."""
    files = {x.name.lower(): x for x in visible_files(source if source.is_dir() else source.parent)}
    found = (
        [x for x in files.values() if x.suffix.lower() == ".whl"] if source.is_dir() else [source]
    )
    require(
        len(found) == 1,
        f"{source} holds {len(found)} sessions: name one by its position file, such as {found[0]}",
    )
    base = found[0].stem.lower()

    def beside(suffix: str) -> Path | None:
        """Find a file of this session or, as `<day>_<n>` is one phase, of its day."""
        return files.get(base + suffix) or files.get(re.sub(r"_\d+$", "", base) + suffix)

    shanks = {
        int(match[1])
        for name in files
        if (match := re.fullmatch(rf"{re.escape(base)}\.(?:res|clu)\.(\d+)", name))
    }
    merged = f"{base}.res" in files and f"{base}.clu" in files
    require(merged or shanks, f"there are no .res and .clu files beside {found[0].name}")
    notes = ["the merged .res and .clu are read, not those by shank"] if merged and shanks else []
    rate = options.sample_rate or _sample_rate(beside(".xml"), beside(".par"))
    described = beside(".des") if merged else None
    labels = described.read_text("utf-8-sig", "replace").rstrip().splitlines() if described else []
    types = {f"C{i + _FIRST_CELL}": label.strip() for i, label in enumerate(labels)}

    # A cell that is silent in this phase is still one of the day's cells.
    cells = {name: np.zeros(0) for name in types}
    last, spikes, noise = 0.0, 0, 0
    for shank in [None] if merged else sorted(shanks):
        pair = [f"{base}.{kind}" if merged else f"{base}.{kind}.{shank}" for kind in ("res", "clu")]
        for name in pair:
            require(name in files, f"{name} is missing: each shank needs both .res and .clu")
        samples, clusters = _spikes(files[pair[0]], files[pair[1]])
        last, spikes = max(last, samples.max(initial=0) / rate), spikes + len(samples)
        noise += int((clusters < _FIRST_CELL).sum())
        order = np.argsort(clusters, kind="stable")
        numbers, firsts = np.unique(clusters[order], return_index=True)
        for number, members in zip(numbers, np.split(order, firsts)[1:], strict=True):
            if number >= _FIRST_CELL:
                name = f"C{number}" if merged else f"S{shank}C{number}"
                require(
                    not types or name in types,
                    f"{described} describes {len(types)} cells, but there is a cluster {number}",
                )
                cells[name] = samples[members] / rate
    require(cells, f"no spike is in a cluster from {_FIRST_CELL} up: 0 and 1 are noise")
    if noise:
        notes.append(f"{noise:,} spikes in clusters 0 and 1 are noise, and not read")

    positions = _positions(found[0], notes)
    frame_rate = options.frame_rate or rate / _SAMPLES_A_FRAME
    duration = len(positions) / frame_rate
    if not options.frame_rate:
        # A rig of 480 samples a row would otherwise drift by a minute in a session, unseen.
        require(
            abs(duration - last) <= max(0.01 * duration, 10 * last / spikes),
            f"a .whl file has no times. At the usual {_SAMPLES_A_FRAME} samples a row it lasts "
            f"{duration:,.0f} s, but the spikes last {last:,.0f} s: give --frame-rate in Hz "
            f"({frame_rate:g} for {_SAMPLES_A_FRAME} samples a row, {rate / 480:.8g} for 480)",
        )
        notes.append(
            f"rows are taken as {_SAMPLES_A_FRAME} samples at {rate:g} Hz, as the spikes fit"
        )
    return Contents(
        np.arange(len(positions)) / frame_rate, positions, cells, notes, cell_types=types
    )


def _sample_rate(xml: Path | None, par: Path | None) -> float:
    file = xml or par
    if file is None:
        raise InputError("no .xml or .par file gives the spikes' sampling rate: give --sample-rate")
    try:
        if xml:
            rate = float(ElementTree.parse(xml).findtext("acquisitionSystem/samplingRate") or "")
        else:  # The second line starts with the sampling interval in microseconds.
            rate = 1e6 / float(file.read_text().splitlines()[1].split()[0])
    except (ElementTree.ParseError, ValueError, IndexError, ZeroDivisionError):
        rate = 0.0
    require(1e3 <= rate <= 1e6, f"{file} gives no sampling rate: give --sample-rate in Hz")
    return rate


def _spikes(res: Path, clu: Path) -> tuple[np.ndarray, np.ndarray]:
    samples, clusters = (_numbers(file, np.int64).ravel() for file in (res, clu))
    require(
        len(clusters[1:]) == len(samples),
        f"{res} has {len(samples):,} spikes, but {clu.name} labels {len(clusters[1:]):,} after "
        "its first line, which is a header",
    )
    return samples, clusters[1:]


def _positions(file: Path, notes: list[str]) -> np.ndarray:
    table = _numbers(file, float)
    require(table.size, f"{file} is empty, so there is no position")
    require(table.shape[1] in (2, 4), f"{file} must have 2 or 4 columns, got {table.shape[1]}")
    leds = table.reshape(len(table), -1, 2)
    leds[(leds == _LOST).any(axis=2) | (leds == _LOST_ON_SOME_RIGS).all(axis=2)] = np.nan
    seen = np.isfinite(leds).all(axis=2)
    best = seen.sum(axis=0).argmax()
    if seen.all(axis=1).sum() < 0.9 * seen[:, best].sum():
        notes.append(f"LED {best + 1} alone gives the position: the other is often lost")
        return leds[:, best]
    # Falling back on one LED would move the animal by half their distance.
    if leds.shape[1] == 2:
        notes.append("the position is midway between the two LEDs")
    return leds.mean(axis=1)


def _numbers(file: Path, kind: type) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):  # A shank may be empty.
            return np.loadtxt(file, kind, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{file} must be rows of plain numbers: {error!s:.120}") from None
