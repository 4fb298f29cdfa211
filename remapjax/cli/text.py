"""Summaries in words, for a person at a terminal."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich.filesize import decimal

Summary = dict[str, Any]
_MOST_ROWS = 40
_COUNTS = {"seeds", "runs", "missing_runs", "diverged_runs", "grid_points"}
_SHOWN_ELSEWHERE = {"experiment", "precision", "simulated", "points", "out", "figures", *_COUNTS}


def show(summary: Summary, in_words: Callable[[Summary], Iterable[str]], json: bool) -> None:
    """Print a summary on standard output."""
    print(as_json(summary) if json else "\n".join(in_words(summary)))


def as_json(summary: Summary) -> str:
    """Return strict JSON, with null for a number that is not finite."""
    loose = json.dumps(
        summary,
        default=lambda array: array.values.tolist() if hasattr(array, "dims") else array.tolist(),
    )
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=1)


def pairs(summary: Summary) -> Iterator[str]:
    """Give each name beside its value."""
    rows = []
    for name, value in summary.items():
        if name.endswith("_mean_low_high"):
            rows.append((name.removesuffix("_mean_low_high"), _estimate(*value)))
        else:
            rows.append((name.replace("_median_5_95", " (median, 5%, 95%)"), number(value)))
    return columns([(name.replace("_", " "), value) for name, value in rows])


def parameters(fields: Summary) -> Iterator[str]:
    """Tabulate an experiment's parameters."""
    rows = [("parameter", "default", "unit", "kind", "meaning")]
    for name, field in fields.items():
        choices = f" ({', '.join(map(str, field['choices']))})" if field["choices"] else ""
        default = json.dumps(field["default"], separators=(",", ":")).strip('"')
        kind = "traced" if field["traced"] else "static"
        rows.append((name, default, field["unit"], kind, field["help"] + choices))
    yield from columns(rows)
    yield "\nA traced parameter sweeps without recompiling; a static one compiles once a value."


def dry_run(plan: Summary) -> Iterator[str]:
    """Give the size of a sweep."""
    sized = {
        name.removesuffix("_bytes"): f"about {decimal(size)}" if name.endswith("_bytes") else size
        for name, size in plan.items()
    }
    yield "Dry run: nothing was computed or written."
    yield from pairs(sized)


def recording(summary: Summary) -> Iterator[str]:
    """Say what a recording holds and what was dropped."""
    (left, right), (bottom, top) = summary["x_range_m"], summary["y_range_m"]
    rows = [
        (
            "Simulated rat" if summary["simulated"] else "Recording",
            f"{summary['cells']:,} cells, {summary['spikes']:,} spikes, "
            f"{summary['duration_s']:,.0f} s at {summary['frame_rate_hz']:.4g} Hz",
        ),
        (
            "Path",
            f"x {left:.2f} to {right:.2f} m, y {bottom:.2f} to {top:.2f} m, "
            f"median speed {summary['median_speed_m_per_s']:.2f} m/s",
        ),
        (
            "Lost tracking",
            f"{summary['lost_tracking_fraction']:.2%} of frames; {summary['untracked_s']:,.1f} s "
            f"untracked, with {summary['tracking_breaks']:,} breaks",
        ),
        ("Dropped frames", _causes(summary["dropped_frames"])),
        ("Dropped spikes", _causes(summary["dropped_spikes"])),
        ("Silent cells", ", ".join(summary["silent_cells"]) or "none"),
        *(("Note", note) for note in summary["notes"]),
    ]
    return columns(rows, first_width=14)


def results(summary: Summary) -> Iterator[str]:
    """Give a sweep's outcome."""
    rest = {name: value for name, value in summary.items() if name not in _SHOWN_ELSEWHERE}
    if "recording" in rest and "cells" in rest:
        yield from recording(rest.pop("recording"))
        del rest["cells"]
        yield from _preparation(rest.pop("preparation")) if "preparation" in rest else ()
        yield ""
    data = " on simulated data" if summary.get("simulated") else ""
    missing = f", {summary['missing_runs']:,} missing" if summary["missing_runs"] else ""
    yield (
        f"{summary['experiment']}{data}: {summary['runs']:,} runs in {summary['precision']}, "
        f"{summary['diverged_runs']:,} diverged{missing}"
    )
    if "floor_relative_value_error" in rest:
        yield from _learning(rest)
    else:
        # An experiment's own summary of one setting says more than the means of its outputs.
        if summary["grid_points"] > 1 or len(rest) < 3:
            yield from _points(summary)
        elif any(name.endswith("_mean_low_high") for name in rest):
            yield f"Means over {summary['seeds']:,} seeds, with 95% intervals:"
        yield from pairs(rest)
    if summary["diverged_runs"]:
        yield "Diverged runs, and searches that failed, are left out of all means."
    yield ""
    yield from pairs(
        {"Results": summary["out"], "Figures": ", ".join(summary["figures"]) or "none"}
    )


def _preparation(made: Summary) -> Iterator[str]:
    def squares(steps: int) -> str:
        chain, animal = (made[f"{who}_squared_displacement_{steps}"] for who in ("chain", "animal"))
        return f"{number(chain)} against {number(animal)} m²"

    rows = [
        ("Speed filter", f"left out {made['slow_s']:,.1f} s and {made['slow_spikes']:,} spikes"),
        (
            "Bins",
            f"{made['bins']:,} kept; dropped {made['bins_never_run_through']:,} never run through "
            f"and {made['bins_not_connected']:,} not connected "
            f"({made['seconds_in_dropped_bins']:,.1f} s, "
            f"{made['spikes_in_dropped_bins']:,} spikes)",
        ),
        ("Empty maps", f"{made['silent_cells']:,} cells"),
        (
            "Policy",
            f"shares {made['occupancy_overlap']:.0%} of the animal's occupancy; left out "
            f"{made['one_way_s']:,.1f} s in places never left or never reached",
        ),
        ("", f"squared displacement, against the animal's, after 1 step: {squares(1)}"),
        ("", f"after 20 steps: {squares(20)}"),
    ]
    return columns(rows, first_width=14)


def _learning(summary: Summary) -> Iterator[str]:
    final = _estimate(summary["relative_value_error"], *summary["relative_value_error_interval"])
    yield "Value error, as a share of the error at w = 0, with its 95% interval:"
    yield from columns(
        [
            ("  learners, at the end", final),
            ("  TD fixed point", number(summary["fixed_point_relative_value_error"])),
            ("  least-squares floor", number(summary["floor_relative_value_error"])),
        ]
    )


def _points(summary: Summary) -> Iterator[str]:
    points = summary["points"][:_MOST_ROWS]
    if not points[0]["outputs"]:
        return
    rows = [(*points[0]["at"], *points[0]["outputs"], "diverged")]
    for point in points:
        means = [
            _estimate(output["mean"], output["low"], output["high"])
            + (f" of {output['count']:,}" if 0 < output["count"] < summary["seeds"] else "")
            for output in point["outputs"].values()
        ]
        rows.append((*map(number, point["at"].values()), *means, f"{point['diverged_runs']:,}"))
    yield f"Means over {summary['seeds']:,} seeds, with 95% intervals:"
    yield from columns(rows)
    if more := summary["grid_points"] - len(points):
        yield f"... and {more:,} more grid points: see summary.json, or remapjax.load"


def _estimate(mean: float | None, low: float | None, high: float | None) -> str:
    return number(mean) + (f" [{number(low)}, {number(high)}]" if low is not None else "")


def _causes(counts: dict[str, int]) -> str:
    found = [f"{count:,} {cause.replace('_', ' ')}" for cause, count in counts.items() if count]
    return ", ".join(found) or "none"


def number(value: Any) -> str:
    """Spell a value briefly."""
    if isinstance(value, list):
        return ", ".join(map(number, value))
    if value is None:
        return "none"
    return (
        f"{value:.4g}"
        if isinstance(value, float)
        else f"{value:,}"
        if type(value) is int
        else str(value)
    )


def columns(rows: Sequence[Sequence[str]], first_width: int = 0) -> Iterator[str]:
    """Line rows up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join([cells[0].ljust(first_width), *cells[1:]]).rstrip()
