"""How often `compare` finds an effect in simulated studies that have none.

    python benchmarks/false_positives.py

Each study has 13 sessions with no attraction, and is tested at the fixed point. It takes about
45 minutes on one core.
"""

import jax
import numpy as np
from scipy import stats

from remapjax import fields, recordings
from remapjax._core.precision import in_float64
from remapjax.analysis import conditions, remapping
from remapjax.fields.measures import mean

CASES = {
    "No change": (200, {}, True),
    "Post rates 1.25 times higher": (200, {"post_gain": 1.25}, True),
    "Post lasts 5 minutes": (200, {"post_duration": 300}, True),
    "Pre runs to the goals, and post forages": (50, {"swap": True}, True),
    "Post lasts 5 minutes, with no matching": (50, {"post_duration": 300}, False),
}
STUDIES_AT_ONCE = 10


def p_values(seeds: range, change: dict[str, float], match: bool) -> np.ndarray:
    """Return each study's five p-values and its gain, in the order of the table's columns."""
    config, matched, goals = conditions.ComparisonConfig(match_sampling=match), [], []
    options, shifts = {name: value for name, value in change.items() if name != "swap"}, []
    for seed in seeds:
        for session in recordings.simulate_study(seed, attraction=0, **options).sessions:
            if "swap" in change:
                session = recordings.Session(session.name, session.post, session.pre, session.goals)
            matched.append(config.match(session))
            goals.append(session.goals)
            shifts.append(mean(remapping.shifts(config, session, matched[-1], len(shifts))[1]))
    shift = np.reshape(shifts, (len(seeds), 13, -1)).mean(axis=1).T
    settings = config.reward_width, config.discount, config.trace_decay
    tasks = conditions.stack(config, matched, goals)
    exact = jax.lax.map(lambda task: in_float64(conditions.references)(task, *settings), tasks)
    real, decoys = (
        np.asarray(x[:, :, 0] - x[:, :, 1], float).reshape(len(seeds), 13, 2, -1)
        for x in (exact["fixed_point_error_drop"], exact["decoy_error_drop"])
    )
    pre, post = real[..., 0].transpose(2, 0, 1)
    null = fields.Null(post.mean(axis=1), decoys[:, :, 1].mean(axis=1).T)
    paired = [stats.ttest_1samp(x, 0, axis=1).pvalue for x in (post, pre, post - pre)]
    return np.column_stack(
        [*paired, null.p_value, fields.Null(shift[0], shift[1:]).p_value, post.mean(axis=1)]
    )


def main() -> None:
    """Print the share of studies that reach p < 0.05."""
    print("| Case | Studies | Post | Pre | Interaction | Decoys | Field shift | Gain ± SE |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, (studies, *case) in CASES.items():
        seeds = range(studies)
        parts = [seeds[first : first + STUDIES_AT_ONCE] for first in seeds[::STUDIES_AT_ONCE]]
        *found, gains = np.vstack([p_values(part, *case) for part in parts]).T
        shares = " | ".join(f"{np.mean(p <= 0.05):.1%}" for p in found)
        gain = f"{gains.mean():.4f} ± {stats.sem(gains):.4f}"
        print(f"| {name} | {studies} | {shares} | {gain} |", flush=True)


if __name__ == "__main__":
    main()
