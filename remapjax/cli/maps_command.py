"""`remapjax maps`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from remapjax._core.checks import require
from remapjax._core.writing import as_json
from remapjax.cli import text
from remapjax.cli.folders import Folder
from remapjax.cli.options import Json, ReadingOptions, recordings_at
from remapjax.readers.options import Reading

if TYPE_CHECKING:
    import remapjax.recordings

_CUTTING = Parameter(group=Group("Cutting into trials", sort_key=0))
_WINDOW = 120.0


def maps(
    source: Path | None = None,
    /,
    *,
    laps: Annotated[bool, _CUTTING] = False,
    window: Annotated[float | None, _CUTTING] = None,
    trials: Annotated[Path | None, _CUTTING] = None,
    method: Literal["linkage", "crp"] = "linkage",
    bin_size: float | None = None,
    layout: Literal["auto", "track", "arena"] = "auto",
    min_speed: float = 0.02,
    out: Path | None = None,
    json: Json = False,
    reading: ReadingOptions = Reading(),
) -> None:
    """Find how many maps the cells use, and when they switch.

    Args:
        source: A TOML file that lists trials, or one recording to cut into them. By default trials
            are simulated.
        laps: Cut by laps. That is the default for one recording on a track.
        window: Cut into windows of so many seconds. By default 120, for one recording in an arena.
        trials: Cut by a table with columns start and end, and any of name, label and day. By
            default none.
        method: How trials are grouped. The paper's prior, crp, is less accurate on real recordings.
        bin_size: Side of a bin, in metres. By default 0.1, or 0.05 on a track.
        layout: On a track, a state is a place and a running direction. By default the path tells.
        min_speed: Speed below which samples are left out, in m/s.
        out: The folder for the page, figures and tables. By default a new one here.
        json: Print the summary as JSON, and nothing else.
        reading: How to read one recording.
    """
    cuts = laps, window, trials
    require(
        laps + (window is not None) + bool(trials) <= 1, "give one of --laps, --window, --trials"
    )
    name = f"{source.resolve().stem if source else 'simulated'}-maps"
    folder = Folder(out, name, source, cuts, method, bin_size, layout, min_speed, reading)
    from remapjax import analysis
    from remapjax.report.results import write_page
    from remapjax.sweeps.progress import report, spinner

    with spinner("finding maps", show=True):
        given = _trials(source, reading, layout, *cuts)
        found = analysis.find_maps(
            given,
            method=method,
            bin_size=bin_size,
            layout=layout,
            min_speed=min_speed,
            report=report,
        )
        report("drawing")
        figures, where = found.figures(), folder.claim(as_json(found.summary).encode())
        question = "How many maps do the cells use?"
        write_page(where, question, *found.words(), figures, found.tables())
    lines = [str(found), "", f"Report  {where / 'report.html'}"]
    text.show(found.summary | {"out": str(where)}, lambda _: lines, json)


def _trials(
    source: Path | None,
    reading: Reading,
    layout: str,
    laps: bool,
    window: float | None,
    table: Path | None,
) -> "list[remapjax.recordings.Trial]":
    from remapjax import recordings
    from remapjax.space.tracks import is_track

    if source and source.suffix.lower() != ".toml":
        recording = recordings.read(source, **reading.given())
        if table:
            return recordings.cut_by_table(recording, table)
        if not laps and window is None:
            laps, window = layout != "arena" and is_track(recording.path), _WINDOW
            print(f"cutting {'by laps' if laps else f'every {window:g} s'} ...", file=sys.stderr)
        wholes = [recordings.Trial(recording)]
    else:
        require(not table, "--trials cuts one recording. In a TOML file, give each start and end")
        require(not (source and reading.given()), f"give the reading options as keys in {source}")
        recordings_at(None, reading)
        wholes = recordings.read_trials(source) if source else recordings.simulate_trials()
    if laps:
        return [lap for whole in wholes for lap in recordings.cut_into_laps(whole)]
    if window is None:
        return wholes
    return [part for whole in wholes for part in recordings.cut_into_windows(whole, window)]
