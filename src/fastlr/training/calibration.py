"""The one multiplier of the logits that gives held-out rows the least log loss."""

import numpy as np

from fastlr.labels import links
from fastlr.metrics.outcomes import Outcomes

# With fewer held-out rows the estimate is noisier than the error that it would correct.
FEWEST_ROWS = 30
LEAST_SCALE, GREATEST_SCALE = 0.01, 100.0


def logit_scale(outcomes: Outcomes, learnt: np.ndarray) -> float:
    """Temperature scaling (Guo et al. 2017) against smoothed targets (Platt 1999).

    Only the lanes that every fold has `learnt` count: the others' logits are placeholders.
    """
    from scipy.optimize import brentq  # slow to load, and Spark's executors seldom need it

    logits, targets, weights = outcomes.logits, outcomes.targets, outcomes.weights
    softmax = outcomes.task.softmax
    if not learnt.all():
        rows = learnt[targets] if softmax else np.full(len(targets), True)
        targets = (np.cumsum(learnt) - 1)[targets[rows]] if softmax else targets[:, learnt]
        logits, weights = np.ascontiguousarray(logits[rows][:, learnt]), weights[rows]
    if max(weights.sum(), len(weights)) < FEWEST_ROWS or logits.shape[1] <= softmax:
        return 1.0
    weights = weights * max(1, 1 / weights.mean())  # they are counts, unless given as shares
    wanted = (_softmax_aim if softmax else _sigmoid_aim)(logits, targets, weights)

    def slope(log_scale: float) -> float:
        chances = (links.softmax if softmax else links.sigmoid)(np.exp(log_scale) * logits)
        return float(np.einsum("i,i", weights, np.einsum("ik,ik->i", chances, logits))) - wanted

    low, high = np.log(LEAST_SCALE), np.log(GREATEST_SCALE)
    if slope(low) >= 0:
        return LEAST_SCALE
    if slope(high) <= 0:
        return GREATEST_SCALE
    return float(np.exp(brentq(slope, low, high, xtol=1e-10)))


def _sigmoid_aim(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Σ weight·target·logit, as if one more positive and one more negative had been wrong."""
    n_positive = (weights * targets.sum(axis=1)).sum()
    n_negative = weights.sum() * logits.shape[1] - n_positive
    positive = (weights * (logits * targets).sum(axis=1)).sum()
    negative = (weights * logits.sum(axis=1)).sum() - positive
    return float(positive * (n_positive + 1) / (n_positive + 2) + negative / (n_negative + 2))


def _softmax_aim(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The same two errors in all: one for each class would swamp the real ones."""
    right = logits[np.arange(len(targets)), targets]
    wrong = (logits.sum(axis=1) - right) / (logits.shape[1] - 1)
    doubt = 2 / (weights.sum() + 4)
    return float((weights * ((1 - doubt) * right + doubt * wrong)).sum())
