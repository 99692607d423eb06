"""Dual coordinate descent for L2 (Yu, Huang and Lin 2011), with an exact intercept.

Epochs estimate the gap for free, so a certificate is paid for only when it is likely to pass.
"""

import numpy as np

from fastlr.objective.problem import Problem
from fastlr.solvers import costs
from fastlr.solvers.dual_state import DUAL_GAP_FLOOR, Certificate, Duals
from fastlr.solvers.progress import Progress

# After this much improvement of the gap, float32 has no more digits to give, and the coefficients
# are rebuilt from the duals.
FLOAT32_REACH = 1e-8
MOST_EPOCHS = 40  # between two certificates


def limit(problem: Problem) -> str | None:
    if problem.penalty.ridge != 1:
        return "needs a plain L2 penalty, the same for every column and with no bounds"
    if problem.memory.block.matrix.norms.max() > costs.LARGEST_NORM:
        return "cannot hold values as large as these"
    return None


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    """Hands over once it seems that more further epochs are needed than its patience."""
    duals, best, patience = Duals(problem), Certificate(problem, start), progress.patience
    block, warm = problem.memory.block, bool(np.vdot(start[:-1], start[:-1]))
    soft = problem.C * block.row_weights @ block.matrix.norms <= costs.SOFT * block.n_rows
    if warm:
        margins = best.offer(start)
    else:
        duals.start_at_labels(start)
        margins = best.offer(start, duals.margins)
    if warm or soft:  # the start's own predictions are the better duals
        duals.logits = margins
        duals.rebase(best.rebuild(duals.logits, duals.residuals), start[-1])
    if soft:
        best.offer(duals.base.copy(), duals.margins.copy())
    progress.start(best.objective, best.gap)

    target = max(progress.target, DUAL_GAP_FLOOR)
    bias, base_gap, fewest = 1.0, _worst(best.gap, progress), 1 if warm or soft else 2
    while not progress.finished:
        before, aim = _worst(best.gap, progress), max(target, FLOAT32_REACH * base_gap)
        most = min(MOST_EPOCHS, progress.stop.max_iter or MOST_EPOCHS)
        estimates = _run_epochs(duals, progress, aim / bias, range(fewest, most), patience)
        if not np.isfinite(estimates[-1]):  # float32 overflowed
            break
        # On a copy: going on from the feasible duals would overshoot the intercept's multiplier.
        best.bound(duals.logits.copy(), np.empty(duals.logits.shape))
        best.offer(duals.coefficients())
        gap = _worst(best.gap, progress)
        progress.advance(best.objective, best.gap)
        if _epochs_left(before, gap, len(estimates), target) > patience and len(estimates) > 3:
            break
        if gap > aim:  # the estimates were too low, or the epochs too few: go on for longer
            bias = max(1.0, min(gap / max(_forecast(estimates), 1e-300), 100))
            fewest = min(2 * fewest, 8)
        elif not progress.finished:
            rebuilt, base_gap = best.rebuild(duals.logits, duals.residuals), gap
            duals.rebase(rebuilt, duals.base[-1] + duals.intercept[0])
    return best.coefficients


def _worst(values: np.ndarray, progress: Progress) -> float:
    return float(values[progress.pending].max(initial=0))


def _forecast(estimates: list[float]) -> float:
    """The gap now: an epoch's estimate is of the gap about one epoch before its end."""
    last = estimates[-1]
    return last * last / estimates[-2] if len(estimates) > 1 and last < estimates[-2] else last


def _epochs_left(before: float, now: float, epochs: int, target: float) -> float:
    rate = np.log(max(before, 1e-300) / max(now, 1e-300)) / epochs
    return float(np.log(max(now / target, 1)) / max(rate, 1e-9))


def _run_epochs(
    duals: Duals, progress: Progress, aim: float, number: range, patience: float
) -> list[float]:
    """Go on until the epochs' estimates of the gap, which are returned, reach `aim` or stall."""
    estimates: list[float] = []
    while len(estimates) < number.stop:
        gap, objective = duals.epoch()[:, : progress.size]
        estimates.append(_worst(gap / objective, progress))
        if len(estimates) >= number.start and not _forecast(estimates) > aim:
            break
        if len(estimates) >= 5 and _epochs_left(estimates[-4], estimates[-1], 3, aim) > patience:
            break
    return estimates
