"""A comparison of phases, in words."""

from collections.abc import Iterator

from remapjax._core.words import Summary, brief, causes, columns, interval
from remapjax.analysis.effects import ALPHA

_MOST_SETTINGS = 40
_TESTS = {
    "error_drop": "Learners' drop",
    "other_goals_error_drop": "  at other goals",
    "control_error_drop": "  with no attraction",
    "updates_to_half_drop": "Updates to half of it",
    "fixed_point_error_drop": "Fixed point's drop",
    "floor_error_drop": "Floor's drop",
}
_BY_PHASE = (
    ("bins run", "bins_run_through", ",.0f"),
    ("s outside", "seconds_outside_shared_bins", ",.0f"),
    ("s slow", "seconds_too_slow", ",.0f"),
    ("s in maps", "seconds_in_maps", ",.0f"),
    ("spikes kept", "share_of_spikes_kept", ".0%"),
    ("empty maps", "empty_maps", ",.0f"),
)
_NULLS = {"shift_toward_goals": "decoy goals"}


def in_words(summary: Summary) -> Iterator[str]:
    """Give one setting in full, or the verdict at each of a grid's."""
    if "comparison" in summary:
        yield from _one_setting(summary["comparison"])
    for setting in summary.get("comparisons", [])[:_MOST_SETTINGS]:
        yield "\nAt " + ", ".join(f"{name}={brief(x)}" for name, x in setting["at"].items())
        yield from _verdict(setting)


def _one_setting(found: Summary) -> Iterator[str]:
    """Say what one setting showed."""
    if "by_session" in found:
        yield from _sessions(found["by_session"])
    rows: list[tuple[str, ...]] = [
        ("", "policy", "pre features", "post features", "post less pre [95%]", "p")
    ]
    for key, words in _TESTS.items():
        for row, (policy, test) in enumerate(found.get(key, {}).items()):
            means = [brief(test[phase]) if phase in test else "" for phase in ("pre", "post")]
            effect = interval(test["effect"], test["low"], test["high"])
            name = policy.removesuffix("_policy")
            rows.append(("" if row else words, name, *means, effect, _p(test["p"])))
    yield "\nThe drop is (final - initial error) / initial: lower is better. The interaction is the"
    yield "difference under the post policy less that under the pre policy."
    yield from columns(rows)
    if found["sessions"] == 1:
        yield "One session gives no test across sessions: use the decoys."
    if failed := found["seeds_left_out_of_sessions"]:
        used = found["error_drop"]["post_policy"]["sessions"]
        yield (
            f"{failed:,} times a seed diverged in a session and was left out of its conditions; "
            f"{used} of {found['sessions']} sessions remain. Lower learning_rate."
        )

    nulls = [
        (f"fixed point's gain, {policy}", "decoy goals", test)
        for policy, test in found["gain_against_decoys"].items()
    ]
    measures = found.get("remapping", {})
    nulls += [(n, _NULLS.get(n, "cells shuffled"), x) for n, x in measures.items() if "p" in x]
    rows = [("", "observed", "null", "its median [5%, 95%]", "one-sided p")]
    for name, null, test in nulls:
        low, middle, high = test["null_5_50_95"]
        name = name.replace("_", " ") + (" (m)" if name in _NULLS else "")
        rows.append(
            (name, brief(test["observed"]), null, interval(middle, low, high), _p(test["p"]))
        )
    yield ""
    yield from columns(rows)
    for name, phases in measures.items():
        if "p" not in phases:
            parts = [
                f"{phase} {brief(x['mean'])}, above its shuffle in "
                f"{x['cells_above_chance']:,} of {x['cells_tested']:,} cells"
                for phase, x in phases.items()
            ]
            yield f"{name.replace('_', ' ')}: {'; '.join(parts)}"
    yield ""
    yield from _verdict(found)


def _verdict(found: Summary) -> Iterator[str]:
    """Answer the question in a line for each test."""
    for policy in "post", "pre":
        test, start = found["error_drop"][f"{policy}_policy"], f"Under the {policy} policy,"
        side = "better" if (test["effect"] or 0) < 0 else "worse"
        if test["effect"] is None:
            yield f"{start} every learner diverged."
        elif test["effect"] == 0:
            yield f"{start} the features do not differ at all."
        elif test["p"] is None:
            yield f"{start} the post features are {side} here, which is no test."
        elif test["p"] < ALPHA:
            yield f"{start} the post features are {side} to learn from (p = {_p(test['p'])})."
        else:
            yield f"{start} the features do not differ reliably (p = {_p(test['p'])})."
    sessions = found.get("by_session", {})
    chance = found["gain_against_decoys"]["post_policy"]["p"]
    if sessions and all(made["cells"] >= made["bins"] for made in sessions.values()):
        yield "There are as many cells as bins, so the decoys cannot be tested: see bin_size."
    elif chance is not None:
        gain = found["gain_against_decoys"]["post_policy"]["observed"]
        than = "gain no more" if chance > ALPHA else "gain more" if gain > 0 else "lose less"
        yield f"They {than} at the true goals than at decoys (post policy, p = {_p(chance)})."
    for name, made in sessions.items():
        keys = "outside_shared_bins", "in_shared_bins", "too_slow"
        for phase, outside, *inside in zip(
            made["recordings"], *(made[f"seconds_{x}"] for x in keys), strict=True
        ):
            if (share := outside / (outside + sum(inside))) > 0.3:
                yield (
                    f"In session {name}, {share:.0%} of the {phase} phase lies outside the shared "
                    "bins: check that the phases have one scale and origin."
                )


def _sessions(sessions: Summary) -> Iterator[str]:
    rows: list[dict[str, str]] = []
    remarks: dict[str, list[str]] = {}
    for name, made in sessions.items():
        for index, (phase, read) in enumerate(made["recordings"].items()):
            both = {
                "session": name,
                "cells": f"{made['cells']:,.0f}",
                "shared bins": f"{made['bins']:,.0f}",
            }
            row = dict.fromkeys(both, "") if index else both
            row |= {"phase": phase, "lost frames": f"{read['lost_tracking_fraction']:.1%}"}
            rows.append(row | {x: format(made[key][index], form) for x, key, form in _BY_PHASE})
            notes = list(read["notes"])
            notes += [
                f"dropped {what}: {causes(read[f'dropped_{what}'])}"
                for what in ("frames", "spikes")
                if any(read[f"dropped_{what}"].values())
            ]
            if read["activity"] == "maps":
                notes.append("ready-made maps are not matched for time or spikes")
            if made["cells"] >= made["bins"]:
                notes.append(
                    "with as many cells as bins any values fit exactly, so the fixed point, "
                    "the floor and the decoys say nothing"
                )
            for note in notes:
                remarks.setdefault(note, []).append(f"{name} {phase}")
    yield from columns([list(rows[0]), *(list(row.values()) for row in rows)])
    for note, where in remarks.items():
        yield f"{'All' if len(where) == 2 * len(sessions) else ', '.join(where)}: {note}"


def _p(value: float | None) -> str:
    return "-" if value is None else f"{value:.2g}"
