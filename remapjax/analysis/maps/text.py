"""The maps of some trials in words and tables. Maps count from 0, and trials from 1."""

from collections.abc import Iterator

from remapjax._core.checks import listed
from remapjax._core.words import Rows, Summary, counted

SURE = 0.9
_MOST_PAIRS_PRINTED, _MOST_LISTED = 10, 8


def answer(summary: Summary) -> Iterator[str | Rows]:
    """Say how many maps there are, when they switch, and how they differ."""
    count, labels, trials = summary["num_maps"], summary["labels"], summary["trials"]
    if summary["simulated"]:
        yield "These data are simulated."
    what = f"{summary['cells']:,} cells", f"{len(trials):,} trials"
    if not count:
        yield f"No map stands out from chance in these {what[1]} of {what[0]}."
        yield "Longer trials or more cells may show one. Check the clocks with `remapjax inspect`."
        return
    low, high = summary["num_maps_resampled"]
    spread = "the same number" if low == high == count else f"{low} to {high}"
    yield (
        f"The {what[0]} use {counted(count, 'map')} in {what[1]}. "
        f"Nine in ten resamples of the cells give {spread}."
    )
    if switches := summary["switches"]:
        at = [f"{trials[x['trial'] - 1]['name']} ({x['from']} to {x['to']})" for x in switches]
        yield f"They switch {counted(len(at), 'time')}, at trial {listed(at, _MOST_LISTED)}."
    sureness = zip(trials, summary["confidence"], strict=True)
    if unsure := [trial["name"] for trial, x in sureness if x is not None and x < SURE]:
        yield f"Unsure, with a confidence under {SURE:.0%}: trial {listed(unsure, _MOST_LISTED)}."
    if left := [trial for trial in trials if trial["unassigned_because"]]:
        for reason in dict.fromkeys(trial["unassigned_because"] for trial in left):
            names = [trial["name"] for trial in left if trial["unassigned_because"] == reason]
            yield f"Unassigned ({reason}): trial {listed(names, _MOST_LISTED)}."
    for part in summary["uneven"][:_MOST_LISTED]:
        yield (
            f"Map {part['map']} is uneven: the similarity kept between trial "
            f"{listed(_runs(part['trials']), _MOST_LISTED)} and the rest is only "
            f"{part['similarity_kept']:.2f}. It is not split, as {part['reason']}."
        )
    if summary["recordings_share_no_map"]:
        yield "No map is in two recordings. Check that a name means the same cell in each of them."
    if scored := summary["your_labels"]:
        index = scored["adjusted_rand_index"]
        yield f"Your labels agree by {index:z.2f} (adjusted Rand index: 1 is alike, 0 is chance)."
    rows = [("map", "trials", "which")]
    for number in range(count):
        own = [trial + 1 for trial, label in enumerate(labels) if label == number]
        rows.append((str(number), f"{len(own):,}", listed(_runs(own), _MOST_LISTED)))
    yield Rows(rows, "Each map's trials, counted from 1")
    if 0 < len(summary["pairs"]) <= _MOST_PAIRS_PRINTED:
        yield _pairs(summary)


def details(summary: Summary) -> Iterator[str | Rows]:
    """Give the tables that only the page has."""
    states = "places and running directions" if summary["is_track"] else "places"
    yield f"Maps are over {states}, in bins of {summary['bin_size_m']:.3g} m."
    if len(summary["pairs"]) > _MOST_PAIRS_PRINTED:
        yield _pairs(summary)
    if scored := summary["your_labels"]:
        headings = "your label", *(f"map {x}" for x in range(summary["num_maps"])), "unassigned"
        rows = [(label, *map(str, counts)) for label, counts in scored["counts"].items()]
        yield Rows([headings, *rows], "Your labels against the maps, in trials")
    rows = [("trial", "map", "confidence", "reliability", "running (s)", "cells", "your label")]
    for row in trial_rows(summary):
        rows.append(
            (
                row["name"],
                row["unassigned_because"] or str(row["map"]),
                _spelled(row["confidence"], ".0%"),
                _spelled(row["reliability"], "z.2f"),
                f"{row['running_s']:,.0f}",
                f"{row['cells']:,}",
                row["label"] or "",
            )
        )
    yield Rows(rows, "Each trial")


def trial_rows(summary: Summary) -> list[Summary]:
    """Return a row for each trial."""
    each = zip(summary["labels"], summary["confidence"], summary["trials"], strict=True)
    return [
        {"trial": number, "map": label, "confidence": confidence} | trial
        for number, (label, confidence, trial) in enumerate(each, start=1)
    ]


def _pairs(summary: Summary) -> Rows:
    rows = [("maps", "remapping", "similarity kept", "cells", "moved", "changed rate", "on or off")]
    for pair in summary["pairs"]:
        rows.append(
            (
                "{} and {}".format(*pair["maps"]),
                pair["remapping"] or "not comparable",
                _spelled(pair["similarity_kept"], "z.2f"),
                f"{pair['cells_judged']:,}",
                _spelled(pair["share_moved"], ".0%"),
                _spelled(pair["share_changed_rate"], ".0%"),
                _spelled(pair["share_switched"], ".0%"),
            )
        )
    return Rows(rows, "How the maps differ, in the cells with a field in either")


def _spelled(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _runs(numbers: list[int]) -> list[str]:
    firsts = [x for x in numbers if x - 1 not in numbers]
    lasts = [x for x in numbers if x + 1 not in numbers]
    return [str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]
