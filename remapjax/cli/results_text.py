"""A sweep's outcome, in words."""

from collections.abc import Iterator

from remapjax.cli.comparison_text import comparison, verdict
from remapjax.cli.text import Summary, columns, estimate, number, pairs, recording

_MOST_ROWS = 40
_COUNTS = {"seeds", "runs", "missing_runs", "diverged_runs", "grid_points"}
_SHOWN_ELSEWHERE = {
    "experiment",
    "precision",
    "simulated",
    "points",
    "out",
    "figures",
    "tables",
    *_COUNTS,
}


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
    elif "error_drop" in rest.get("comparison", ()):
        yield from comparison(rest["comparison"])
    elif "comparisons" in rest:
        for setting in rest["comparisons"][:_MOST_ROWS]:
            yield "\nAt " + ", ".join(f"{name}={number(x)}" for name, x in setting["at"].items())
            yield from verdict(setting)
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
    files = {"Results": summary["out"], "Figures": ", ".join(summary["figures"]) or "none"}
    yield from pairs(files | ({"Tables": summary["tables"]} if "tables" in summary else {}))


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
    final = estimate(summary["relative_value_error"], *summary["relative_value_error_interval"])
    yield "Value error, as a share of the error at w = 0, with its 95% interval:"
    yield from columns(
        [
            ("  learners, at the end", final),
            ("  TD fixed point", number(summary["fixed_point_relative_value_error"])),
            ("  least-squares floor", number(summary["floor_relative_value_error"])),
        ]
    )
    if summary.get("theory_holds") is False:
        yield "No theory is drawn: the rate is too high for it, or the bins or cells too many."


def _points(summary: Summary) -> Iterator[str]:
    points = summary["points"][:_MOST_ROWS]
    if not points[0]["outputs"]:
        return
    rows = [(*points[0]["at"], *points[0]["outputs"], "diverged")]
    for point in points:
        means = [
            estimate(output["mean"], output["low"], output["high"])
            + (f" of {output['count']:,}" if 0 < output["count"] < summary["seeds"] else "")
            for output in point["outputs"].values()
        ]
        rows.append((*map(number, point["at"].values()), *means, f"{point['diverged_runs']:,}"))
    yield f"Means over {summary['seeds']:,} seeds, with 95% intervals:"
    yield from columns(rows)
    if more := summary["grid_points"] - len(points):
        yield f"... and {more:,} more grid points: see summary.json, or remapjax.load"
