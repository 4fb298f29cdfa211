"""What a recording holds, in words."""

from collections.abc import Iterator

from remapjax._core.checks import listed
from remapjax._core.words import Summary, causes, columns, counted


def in_words(summary: Summary) -> Iterator[str]:
    """Spell `Recording.summary`."""
    return columns(as_rows(summary), first_width=14)


def as_rows(summary: Summary) -> list[tuple[str, str]]:
    """Return the same, as names beside their values."""
    (left, right), (bottom, top) = summary["x_range_m"], summary["y_range_m"]
    activity = "in summed activity" if summary.get("activity") == "binned" else "spikes"
    return [
        (
            "Simulated rat" if summary["simulated"] else "Recording",
            f"{counted(summary['cells'], 'cell')}, {summary['spikes']:,} {activity}, "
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
        ("Silent cells", listed(summary["silent_cells"], 20) or "none"),
        *(("Note", note) for note in summary["notes"]),
    ]


def _details(summary: Summary) -> Iterator[tuple[str, str]]:
    if "frames" in summary:  # Stored summaries may lack these.
        shortest, longest = (1000 * x for x in summary["frame_interval_range_s"])
        yield "Cells", listed(summary["cell_names"], 8) or "none"
        if left_out := summary.get("cells_left_out"):
            yield "Not cells", f"{causes(left_out)}, as the file labels them"
        yield (
            "Frames",
            (
                f"{summary['frames']:,} from {summary['start_s']:.10g} s, "
                f"{shortest:,.0f} to {longest:,.0f} ms apart"
            ),
        )
