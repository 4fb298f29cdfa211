"""Summaries in words, for a person at a terminal."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rich.filesize import decimal

from remapjax.checks import listed
from remapjax.tables import as_json

Summary = dict[str, Any]


def show(summary: Summary, in_words: Callable[[Summary], Iterable[str]], json: bool) -> None:
    """Print a summary on standard output."""
    print(as_json(summary) if json else "\n".join(in_words(summary)))


def pairs(summary: Summary) -> Iterator[str]:
    """Give each name beside its value."""
    rows = []
    for name, value in summary.items():
        if name.endswith("_mean_low_high"):
            rows.append((name.removesuffix("_mean_low_high"), estimate(*value)))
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
    counted = "in summed activity" if summary.get("activity") == "binned" else "spikes"
    rows = [
        (
            "Simulated rat" if summary["simulated"] else "Recording",
            f"{summary['cells']:,} cells, {summary['spikes']:,} {counted}, "
            f"{summary['duration_s']:,.0f} s at {summary['frame_rate_hz']:.4g} Hz",
        ),
        *_details(summary),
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
        ("Dropped frames", causes(summary["dropped_frames"])),
        ("Dropped spikes", causes(summary["dropped_spikes"])),
        ("Silent cells", ", ".join(summary["silent_cells"]) or "none"),
        *(("Note", note) for note in summary["notes"]),
    ]
    return columns(rows, first_width=14)


def _details(summary: Summary) -> Iterator[tuple[str, str]]:
    if "frames" in summary:  # Stored summaries may lack these.
        shortest, longest = (1000 * x for x in summary["frame_interval_range_s"])
        yield "Cells", listed(summary["cell_names"], 8) or "none"
        yield (
            "Frames",
            (
                f"{summary['frames']:,} from {summary['start_s']:.10g} s, "
                f"{shortest:,.0f} to {longest:,.0f} ms apart"
            ),
        )


def estimate(mean: float | None, low: float | None, high: float | None) -> str:
    """Spell a mean, with its interval if it has one."""
    return number(mean) + (f" [{number(low)}, {number(high)}]" if low is not None else "")


def causes(counts: dict[str, int]) -> str:
    """Spell the counts that are not 0."""
    found = [f"{count:,} {cause.replace('_', ' ')}" for cause, count in counts.items() if count]
    return ", ".join(found) or "none"


def number(value: Any) -> str:
    """Spell a value briefly."""
    if isinstance(value, list):
        return ", ".join(map(number, value))
    if value is None:
        return "none"
    return (
        f"{value:z.4g}"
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
