"""The scale and shifts of the logits that give held-out rows the least log loss.

Logits are stretched about those of the base rates, so a model that knows nothing falls back to
them. Two more numbers move all lanes alike, and each by its rarity: a shift of its own for each of
hundreds of classes would learn the held-out rows' noise.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlr.labels import links
from fastlr.metrics.outcomes import Outcomes, total

# With fewer held-out rows the estimate is noisier than the error that it would correct.
FEWEST_ROWS = 30
LEAST_SCALE, GREATEST_SCALE = 0.01, 100.0
# The prior's standard deviation for the two moves. More follows a few held-out rows too closely.
TYPICAL_MOVE = 0.2
# Stands for the rate of a class that has no rows.
LEAST_RATE = 1e-9
MOST_STEPS, SMALLEST_GAIN = 100, 1e-12


class Calibration(NamedTuple):
    scale: float = 1.0
    shift: np.ndarray | None = None  # one for each lane

    def logits(self, margins: np.ndarray) -> np.ndarray:
        return margins if self.shift is None else self.scale * margins + self.shift


def calibrate(outcomes: Outcomes, learnt: np.ndarray, label_weights: np.ndarray) -> Calibration:
    """Temperature scaling (Guo et al. 2017) against smoothed targets (Platt 1999).

    Only the lanes that every fold has `learnt` count: the others' logits are placeholders.
    `label_weights` has those of each lane's positive training rows, and of its others.
    """
    margins, targets, weights = outcomes.logits, outcomes.targets, outcomes.weights
    softmax = outcomes.task.softmax
    if not learnt.all():
        rows = learnt[targets] if softmax else np.full(len(targets), True)
        targets = (np.cumsum(learnt) - 1)[targets[rows]] if softmax else targets[:, learnt]
        margins, weights = np.ascontiguousarray(margins[rows][:, learnt]), weights[rows]
    if max(weights.sum(), len(weights)) < FEWEST_ROWS or margins.shape[1] <= softmax:
        return Calibration()
    weights = weights * max(1, 1 / weights.mean())  # they are counts, unless given as shares
    totals = np.maximum(np.sum(label_weights, 0), np.finfo(float).tiny)
    positive, negative = np.log(np.maximum(label_weights / totals, LEAST_RATE))
    base = positive if softmax else positive - negative
    seen = base.clip(base[learnt].min(), base[learnt].max())
    moves = np.array([np.full(len(base), not softmax), seen - base[learnt].mean()])
    shares = None if outcomes.shares is None else outcomes.shares[:, learnt]
    loss = _Loss(margins - base[learnt], base[learnt], moves[:, learnt], targets, weights, shares)
    scale, *amounts = _minimum(loss).tolist()
    return Calibration(scale, (1 - scale) * base + amounts @ moves)


class _Loss:
    """Of the logits `base + scale * evidence + amounts @ moves`, at a point (scale, *amounts)."""

    def __init__(
        self,
        evidence: np.ndarray,
        base: np.ndarray,
        moves: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        shares: np.ndarray | None,
    ) -> None:
        self.evidence, self.base, self.moves, self.weights = evidence, base, moves, weights
        self.softmax, self.shares = targets.ndim == 1, shares
        self.aim = total(weights, self._products(_smoothed(targets, weights, shares, len(base))))
        self.prior = np.array([0, 1, 1]) / TYPICAL_MOVE**2

    def _products(self, values: np.ndarray) -> np.ndarray:
        """Rows × 3: each row of `values` times the derivatives of that row's logits."""
        values = values if self.shares is None else values * self.shares
        along = np.einsum("ik,ik->i", values, self.evidence)
        return np.column_stack([along, np.einsum("ik,mk->im", values, self.moves)])

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits = point[0] * self.evidence + (self.base + point[1:] @ self.moves)
        chances = (links.softmax if self.softmax else links.sigmoid)(logits)
        means = self._products(chances)
        gradient = total(self.weights, means) - self.aim + self.prior * point
        if not self.softmax:
            chances *= np.subtract(1, chances, out=logits)
        hessian = np.diag(self.prior)
        for row, factor in zip(hessian, (self.evidence, *self.moves), strict=True):
            row += total(self.weights, self._products(np.multiply(chances, factor, out=logits)))
        if self.softmax:
            hessian -= np.einsum("i,ia,ib->ab", self.weights, means, means)
        return gradient, hessian


def _minimum(loss: _Loss) -> np.ndarray:
    """Newton's method, with the scale in its bounds. A step that overshoots by far is halved."""
    point, step, descent = np.array([1.0, 0, 0]), np.zeros(3), np.inf
    for _ in range(MOST_STEPS):
        gradient, hessian = loss.derivatives(point + step)
        if gradient @ step > descent / 2:
            step, descent = step / 2, descent / 2
            continue
        point += step
        hessian[0, 0] += SMALLEST_GAIN  # the evidence may be nothing but zeros
        step = -np.linalg.solve(hessian, gradient)
        step[0] = np.clip(point[0] + step[0], LEAST_SCALE, GREATEST_SCALE) - point[0]
        step[1:] = -np.linalg.solve(hessian[1:, 1:], gradient[1:] + hessian[1:, 0] * step[0])
        descent = -gradient @ step
        if descent < SMALLEST_GAIN * loss.weights.sum():
            return point + step
    return point


def _smoothed(targets: np.ndarray, weights: np.ndarray, shares: Any, n_lanes: int) -> np.ndarray:
    """Rows × lanes, as if two more rows had been wrong: one a class would swamp the real errors."""
    if targets.ndim == 1:
        doubt = 2 / (weights.sum() + 4)
        return np.where(targets[:, None] == np.arange(n_lanes), 1 - doubt, doubt / (n_lanes - 1))
    n_positive = total(weights, (targets if shares is None else targets * shares).sum(axis=1))
    n_negative = weights.sum() * n_lanes - n_positive
    return np.where(targets, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
