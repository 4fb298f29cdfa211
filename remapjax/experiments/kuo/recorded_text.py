"""`learn` in words: the answer and one table, and for its page the rest."""

from collections.abc import Iterator

from remapjax._core.words import Rows, Summary, brief, counted, supported
from remapjax.analysis import controls
from remapjax.recordings.text import as_rows

_POOR_CHAIN = 0.2


def answer(summary: Summary) -> Iterator[str | Rows]:
    """Say what the learners made of the cells, and whether that means anything."""
    cells = counted(
        summary["cells"], "simulated place cell" if summary["simulated_cells"] else "cell"
    )
    if summary["simulated_cells"]:
        yield f"The recording has no cells, so {cells} stand in for them."
    if "relative_value_error" not in summary:
        return
    error, made = summary["relative_value_error"], summary["preparation"]
    states = f"{made['bins']:,} " + (
        "places and directions" if summary.get("is_track") else "places"
    )
    if error is None:
        yield "Every learner diverged: lower --learning-rate."
    elif error >= 1:
        yield f"Learning from {cells} ends worse than not learning: the error over {states} grows."
    else:
        yield f"Learning from {cells} removes {1 - error:.0%} of the value error over {states}."
    if controls.fits_anything(summary["cells"] - made["silent_cells"], made["bins"]):
        yield "So many cells could fit any values, whatever their fields: trust the held-out score."
    test = summary.get("against_shuffles", {})
    if test.get("beats_shuffles"):
        yield "On held-out time they do clearly better than the same cells shuffled in time."
    elif test.get("below_every_shuffle"):
        yield "On held-out time they do better than every shuffle in time, but by no clear margin."
    elif test.get("real") is not None:
        yield (
            "On held-out time they do no better than the same cells shuffled in time, so this "
            "says nothing about their fields."
        )
    if (fit := summary.get("returns_explained")) is not None:
        poor = ", so it is a poor model of this animal" if fit < _POOR_CHAIN else ""
        share = f"{max(fit, 0):.0%}"
        yield f"The fitted policy's values explain {share} of the animal's real returns{poor}."
    yield _table(summary, test)


def _table(summary: Summary, test: Summary) -> Rows:
    learners = supported(
        summary["relative_value_error"], *summary["relative_value_error_interval"], most=3
    )
    errors = {
        "TD fixed point": summary["fixed_point_relative_value_error"],
        "Least-squares floor": summary["floor_relative_value_error"],
        "Noiseless learner": summary.get("noiseless_error"),
        "  with a constant feature": summary.get("constant_error"),
    }
    if test.get("real") is not None:
        errors["  on held-out time"] = 1 + test["real"]
        errors["  the same, with cells shuffled"] = 1 + test["shuffled"]
    rows = [("", "error"), ("Learners, with a 95% interval over seeds", learners)]
    rows += [(words, f"{x:.2g}") for words, x in errors.items() if x is not None]
    return Rows(rows, "Value error, as a share of the error before learning")


def details(summary: Summary) -> Iterator[str | Rows]:
    """Say what was read, and what was dropped on the way to features and a policy."""
    yield Rows([("", ""), *as_rows(summary["recording"])], "What was read")
    if summary.get("theory_holds") is False:
        yield "No theory is drawn: it needs a low rate, no trace, and not too many bins or cells."
    if not (made := summary.get("preparation")):
        return

    def squares(steps: int) -> str:
        chain, animal = (made[f"{who}_squared_displacement_{steps}"] for who in ("chain", "animal"))
        return f"{brief(chain)} m², against the animal's {brief(animal)}"

    rows = [
        ("", ""),
        ("Bins kept", f"{made['bins']:,}"),
        ("Bins with too little running", f"{made['bins_never_run_through']:,}"),
        ("Bins not connected", f"{made['bins_not_connected']:,}"),
        ("Time in those", f"{made['seconds_in_dropped_bins']:,.1f} s"),
        ("Time in places never left or never reached", f"{made['one_way_s']:,.1f} s"),
        ("Trials or laps that start again", f"{made.get('restarts', 0):,}"),
        ("Cells with empty maps", f"{made['silent_cells']:,}"),
        ("The policy's share of the animal's occupancy", f"{made['occupancy_overlap']:.0%}"),
        ("Its squared displacement after 1 step", squares(1)),
        ("After 20 steps", squares(20)),
    ]
    if "slow_s" in made:
        rows.append(("Too slow", f"{made['slow_s']:,.1f} s, with {made['slow_spikes']:,} spikes"))
    yield Rows(rows, "From the recording to features and a policy")
