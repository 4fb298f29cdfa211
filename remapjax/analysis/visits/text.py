"""The contexts in a table of visits, in words."""

from collections.abc import Iterator

from remapjax._core.words import Summary, brief, columns, counted


def in_words(summary: Summary) -> Iterator[str]:
    """Spell `FoundContexts.summary`."""

    def cue(entry: Summary) -> str:
        if not entry["used"]:
            return "never varies, so it is not used"
        if entry["angle"]:
            return f"an angle in {entry['angle']}"
        if entry["kind"] in ("label", "scale"):
            values = f"a {entry['kind']} with {entry['distinct_values']} values"
            return f"{values}, which makes contexts only together with another cue"
        words = f"prior set to its mean, {entry['prior_mean']:.4g}, and sd, {entry['prior_sd']:.4g}"
        if lines := entry["outlier_lines"]:
            words += f", without {len(lines):,} far values (the first on line {lines[0]})"
        if entry["rounded_to"]:
            return f"{words}; taken as rounded to {entry['rounded_to']:.4g}"
        if summary["model"] == "paper" and entry["distinct_values"] <= len(summary["labels"]) / 10:
            return f"{words}; each of its {entry['distinct_values']} values may make a context"
        return words

    notes = summary["notes"]
    notes = notes if len(notes) <= 10 else [*notes[:9], f"and {len(notes) - 9:,} more"]
    yield from columns(
        [
            ("Visits", f"{len(summary['labels']):,}, with {summary['empty_cells']:,} empty cells"),
            *(("Cue", f"{entry['name']}: {cue(entry)}") for entry in summary["cues"]),
            *(("Not a cue", f"{name}: {why}") for name, why in summary["unused_columns"].items()),
            *(("Note", note) for note in notes),
        ]
    )
    count = summary["num_contexts"]
    answer = f"\n{counted(count, 'context')} at a concentration of {summary['concentration']:g}."
    if summary["probabilities_withheld"]:
        yield f"{answer} The filter's probabilities are withheld:"
        exact = " The odds below are exact." if count > 1 else ""
        yield f"{summary['probabilities_withheld']}.{exact}"
    else:
        yield f"{answer} The probability of that count is {summary['probability_of_count']:.3f}."
    for split in summary["splits"] or []:
        since = (
            f"more likely than not from visit {split['from_visit']}"
            if split["from_visit"]
            else "less likely than not"
        )
        yield f"  {split['contexts']} or more: {since}; {split['probability']:.3f} at the end"

    shown = [entry["name"] for entry in summary["cues"]][:6]
    rows = [
        [
            "context",
            "visits",
            "first",
            *shown,
            "against merging with its nearest" if count > 1 else "",
        ]
    ]
    for number, entry in enumerate(summary["contexts"]):
        cells = [
            number,
            entry["visits"],
            entry["first_visit"],
            *(entry["centre"][n] for n in shown),
        ]
        apart = entry.get("apart")
        odds = apart and (
            f"{apart['nearest']}: log odds {apart['log_odds']:.1f}, "
            f"ahead from visit {apart['from_visit']}"
        )
        rows.append([*map(brief, cells), odds or ""])
    yield ""
    yield from columns(rows)
    for name, odds in summary["proposal_log_odds"].items():
        yield f"Your labels in {name} have log odds {odds:.1f} against these."
