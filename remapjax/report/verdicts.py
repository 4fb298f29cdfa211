"""How a claim is judged from its measurements."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from scipy import stats

from remapjax._core.checks import require
from remapjax._core.words import Estimate, Summary
from remapjax.sweeps import Claim, Trial
from remapjax.sweeps.summary import estimate, without_diverged

HOLDS, CONDITIONAL, FAILS = "holds", "holds under stated conditions", "does not hold"


def judge(claim: Claim, datasets: Mapping[str, xr.Dataset]) -> Summary | None:
    """Return a claim with its trials on each run, and its verdict; or None if it has no trial.

    Runs flagged as `diverged` are counted, and left out.

    A trial passes if the effect's 95% interval lies above the threshold, and that of its paired
    difference from the control above 0. Where the effect is a share, the control's interval must
    also lie below the threshold. The claim holds if all pass, and does not if none does.
    """
    trials = []
    for run, whole in datasets.items():
        dataset = without_diverged(whole)
        left_out = whole.sizes.get("seed", 0) - dataset.sizes.get("seed", 0)
        for trial in claim.trials(dataset):
            require(isinstance(trial, Trial), "a claim's trials must yield or list each Trial")
            effect, control = np.asarray(trial.effect), np.asarray(trial.control)
            require(
                effect.ndim == 1 and control.shape in ((), effect.shape),
                f"a trial's effect and control must have one value for each seed or session, got "
                f"shapes {effect.shape} and {control.shape}",
            )
            control = np.broadcast_to(control, effect.shape)
            difference = effect.astype(float) - control
            found: Summary = {
                "effect": _interval(effect),
                "control": _interval(control),
                "difference": estimate(difference),
            }
            reason = _why_not(found, claim.threshold, share=effect.dtype == bool)
            found |= {"passes": not reason, "reason": reason}
            failed = int((~np.isfinite(difference)).sum())
            counts = {"size": len(effect) + left_out, "failed": failed + left_out}
            trials.append({"run": run, "condition": trial.condition, **found, **counts})
    if not trials:
        return None
    passed = [trial["passes"] for trial in trials]
    words = {
        name: getattr(claim, name)
        for name in ("source", "statement", "measure", "control", "threshold")
    }
    verdict = HOLDS if all(passed) else CONDITIONAL if any(passed) else FAILS
    return words | {"verdict": verdict, "trials": trials}


def _why_not(found: Summary, threshold: float, *, share: bool) -> str:
    if found["effect"][1] is None or found["difference"][1] is None:
        return "too few runs succeeded"
    if found["effect"][1] <= threshold:
        return "not seen"
    if found["difference"][1] <= 0:
        return "seen, but no larger than in the control"
    return "seen in the control too" if share and found["control"][2] >= threshold else ""


def _interval(values: np.ndarray) -> Estimate:
    """Return the mean and its 95% interval: Wilson's for a share, and otherwise Student's."""
    if values.dtype != bool or not len(values):
        return estimate(values)
    interval = stats.binomtest(int(values.sum()), len(values)).proportion_ci(method="wilson")
    return Estimate(float(values.mean()), float(interval.low), float(interval.high))
