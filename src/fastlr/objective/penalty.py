"""The penalty Σⱼ l1ⱼ·|Wⱼ|₁ + l2ⱼ/2·|Wⱼ|², with bounds, on coefficients without the intercept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlr.support.lazy import cached_property

EPSILON = float(np.finfo(float).eps)
# The columns of a penalty's `table`.
L1, L2, LOWER, UPPER = range(4)


def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The inner product in each lane."""
    if first.shape[1] == 1:
        return first.T.dot(second)[0]
    return np.einsum("jk,jk->k", first, second)


@dataclass(frozen=True)
class Penalty:
    """Each part is one float for all columns, or a columns × 1 array. Solvers use the methods."""

    l1: Any = 0.0
    l2: Any = 0.0
    lower: Any = -np.inf
    upper: Any = np.inf

    @cached_property
    def has_l1(self) -> bool:
        return _somewhere(self.l1 > 0)

    @cached_property
    def has_l2(self) -> bool:
        return _somewhere(self.l2 > 0)

    @cached_property
    def bounded(self) -> bool:
        return _somewhere(self.lower > -np.inf) or _somewhere(self.upper < np.inf)

    @cached_property
    def smooth(self) -> bool:
        return not (self.has_l1 or self.bounded)

    @cached_property
    def certifiable(self) -> bool:
        """Whether a duality gap is of use: an unpenalised column would need a gradient of 0."""
        return not _somewhere(self.l1 + self.l2 == 0)

    @cached_property
    def ridge(self) -> float:
        """The weight of a plain L2 penalty that is the same for all columns; otherwise 0."""
        return self.l2 if self.smooth and isinstance(self.l2, float) else 0.0

    @property
    def diagonal(self) -> Any:  # the Hessian of the smooth part
        return self.l2

    def take(self, columns: np.ndarray) -> "Penalty":
        parts = self.l1, self.l2, self.lower, self.upper
        return Penalty(*(part if isinstance(part, float) else part[columns] for part in parts))

    def table(self, n_columns: int) -> np.ndarray:
        """l1, l2, lower and upper for each column and, last, for the intercept."""
        table = np.empty((n_columns + 1, 4))
        for place, part in enumerate((self.l1, self.l2, self.lower, self.upper)):
            table[:-1, place : place + 1] = part
        table[-1] = 0, 0, -np.inf, np.inf
        return table

    def value(self, W: np.ndarray) -> np.ndarray:
        value = _weighted_dots(0.5 * self.l2, W, W) if self.has_l2 else np.zeros(W.shape[1])
        return value + _weighted_dots(self.l1, W, np.sign(W)) if self.has_l1 else value

    def gradient(self, W: np.ndarray) -> np.ndarray:  # of the smooth part
        return self.l2 * W

    def change(self, W: np.ndarray, step: np.ndarray) -> Any:
        """What a step adds in each lane: to first order in the smooth part, and exactly in L1."""
        change = _weighted_dots(self.l2, W, step) if self.has_l2 else np.zeros(W.shape[1])
        return change + (self.l1 * (abs(W + step) - abs(W))).sum(axis=0) if self.has_l1 else change

    def clip(self, W: np.ndarray) -> np.ndarray:
        return np.clip(W, self.lower, self.upper) if self.bounded else W

    def prox(self, V: np.ndarray, size: Any) -> np.ndarray:
        """The W that makes |W − V|²/2 + size·value(W) least."""
        return self.clip(_soft_threshold(V, size * self.l1) / (1 + size * self.l2))

    def orthant(self, W: np.ndarray, downhill: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The box around W in which the penalty is smooth. Zeros take the side that is downhill."""
        side = np.where(W == 0, downhill, W) * (self.l1 > 0)
        floor, ceiling = np.where(side > 0, 0, -np.inf), np.where(side < 0, 0, np.inf)
        return np.maximum(self.lower, floor), np.minimum(self.upper, ceiling)

    def recession(self, direction: np.ndarray) -> np.ndarray:
        """The part of a direction that can be followed for ever at no cost."""
        endless = np.isinf(np.where(direction > 0, self.upper, self.lower))
        return direction * (endless & (self.l1 + self.l2 == 0))

    def pulled(self, gradient: np.ndarray, share: float) -> np.ndarray:
        """Where the loss pulls with over this share of what it takes to leave zero."""
        return abs(gradient) > share * self.l1

    def rates(self, W: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How fast the objective falls as each coefficient goes up, and as it goes down."""
        slope = gradient + self.gradient(W)
        up = np.where(W < 0, self.l1, -self.l1) - slope
        down = np.where(W > 0, self.l1, -self.l1) + slope
        if self.bounded:
            up[self.upper <= W] = down[self.lower >= W] = -np.inf
        return up, down

    def common_part(self, W: np.ndarray) -> np.ndarray:
        """What to take from all of a column's lanes alike to make the penalty least.

        Softmax is blind to it. It is the mean under L2 or no penalty, the median nearest zero under
        L1, and between them the median of the coefficients and some points around their mean.
        """
        lanes, mean = W.shape[1], W.mean(axis=1, keepdims=True)
        if not self.has_l1:
            return mean
        spread = self.l1 / np.maximum(self.l2, 1e-100) * np.arange(-lanes, lanes + 1, 2) / lanes
        points = np.where((self.l1 > 0) & (self.l2 == 0), 0, mean) + spread
        return np.partition(np.hstack([W, points]), lanes, axis=1)[:, lanes, None]

    def fenchel_young(self, W: np.ndarray, V: np.ndarray) -> np.ndarray:
        """How far W falls short of the most that V·W − value(W) can be. V is overwritten.

        Under pure L1, V must be within `reach` 1.
        """
        if self.smooth:
            V -= self.l2 * W
            return _weighted_dots(0.5 / self.l2, V, V)
        shortfall = self.value(W) - dots(V, W)
        if self.has_l2 or self.bounded:
            excess = _soft_threshold(V, self.l1)
            if self.has_l2:
                best = self.clip(excess / self.l2)
            else:
                best = self.clip(np.where(excess == 0, 0, np.copysign(np.inf, excess)))
            shortfall += dots(V, best) - self.value(best)
        return np.maximum(shortfall, 0)

    def eagerness(self, V: np.ndarray) -> np.ndarray:
        """The pull V over what it takes to leave zero."""
        return abs(V) / np.where(self.l1 > 0, self.l1, np.inf)

    def feasible_share(self, V: np.ndarray) -> Any:
        """The share of V, in each lane, whose conjugate is finite whatever the rounding."""
        return 1.0 if self.has_l2 else 1 / np.maximum(self.reach(V) * (1 + 8 * EPSILON), 1)

    def reach(self, V: np.ndarray) -> np.ndarray:
        """By what factor V must shrink in each lane for its conjugate to be finite."""
        if self.bounded:
            V = np.where(np.isinf(np.where(V > 0, self.upper, self.lower)), V, 0)
        if not isinstance(self.l1, float):
            return self.eagerness(V).max(axis=0, initial=0)
        return np.maximum(V.max(axis=0, initial=0), -V.min(axis=0, initial=0)) / self.l1


def _soft_threshold(V: np.ndarray, threshold: Any) -> np.ndarray:
    return V - np.clip(V, -threshold, threshold)


def _somewhere(condition: Any) -> bool:
    return condition if isinstance(condition, bool) else bool(condition.any())


def _weighted_dots(weights: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if isinstance(weights, float):
        return weights * dots(first, second)
    return dots(weights * first, second)
