"""A smaller C where the usual one has learnt wrong labels by heart.

Held-out rows show that for nothing, since calibration must then rein the logits in. Only then are
other values fitted.
"""

from collections.abc import Callable

import numpy as np

from fastlr.metrics.outcomes import Outcomes
from fastlr.training.search import Best

# A fit is suspect if its logit scale is under the first. So is one whose scale is under the second
# if it is often wrong where it is surest. Higher values would make clean data pay for a search.
OVERSURE_SCALE, MIDDLING_SCALE = 0.75, 1.1
SUREST_SHARE, OFTEN = 0.25, 0.08
# With fewer held-out rows, chance would choose.
FEWEST_ROWS = 200
STEP, MOST_STEPS = 10**0.5, 5
# A smaller C may lose this share of the log loss. Wrong labels blur that score, and what they
# cost in accuracy goes on falling a little past its least.
SLACK = 0.002

# The logit scale of a search's best, and its calibrated logits beside the held-out labels.
Calibrated = Callable[[Best], tuple[float, Outcomes]]


def steadied(best: Best, fit_at: Callable[[float], Best], calibrated: Calibrated) -> Best:
    """`best`, which has one C, or what `fit_at` gives for a smaller one."""
    scale, outcomes = calibrated(best)
    if not _is_suspect(scale, outcomes):
        return best
    least = outcomes.mean(outcomes.row_losses())
    for _ in range(MOST_STEPS):
        trial = fit_at(float(f"{best.Cs[0] / STEP:.3g}"))
        outcomes = calibrated(trial)[1]
        loss = outcomes.mean(outcomes.row_losses())
        if not loss <= (1 + SLACK) * least:
            break
        best, least = trial, min(least, loss)
    return best


def _is_suspect(scale: float, outcomes: Outcomes) -> bool:
    task, weights = outcomes.task, outcomes.weights
    if max(weights.sum(), len(weights)) < FEWEST_ROWS or scale >= MIDDLING_SCALE:
        return False
    if scale < OVERSURE_SCALE or not task.exclusive:
        return scale < OVERSURE_SCALE
    chances = task.probabilities(outcomes.logits)
    order = np.argsort(-chances.max(axis=1), kind="stable")
    surest = order[: 1 + weights[order].cumsum().searchsorted(SUREST_SHARE * weights.sum())]
    wrong = ~outcomes.right(chances.argmax(axis=1))
    return bool(np.average(wrong[surest], weights=weights[surest]) > OFTEN)
