"""The penalty Σⱼ l1ⱼ·|Wⱼ|₁ + l2ⱼ/2·|Wⱼ|², with bounds, on coefficients without the intercept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlr.support.lazy import cached_property


def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The inner product in each lane."""
    if first.shape[1] == 1:
        return first.T.dot(second)[0]
    return np.einsum("jk,jk->k", first, second)


@dataclass(frozen=True)
class Penalty:
    """Each part is one float for all columns, or a columns × 1 array."""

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

    def take(self, columns: np.ndarray) -> "Penalty":
        parts = self.l1, self.l2, self.lower, self.upper
        return Penalty(*(part[columns] if np.ndim(part) else part for part in parts))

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

    def clip(self, W: np.ndarray) -> np.ndarray:
        return np.clip(W, self.lower, self.upper) if self.bounded else W

    def shrink(self, V: np.ndarray, size: Any = 1.0) -> np.ndarray:
        """Soft thresholding."""
        return V - np.clip(V, -size * self.l1, size * self.l1)

    def rates(self, W: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How fast the objective falls as each coefficient goes up, and as it goes down."""
        slope = gradient + self.l2 * W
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
            excess = self.shrink(V)
            if self.has_l2:
                best = self.clip(excess / self.l2)
            else:
                best = self.clip(np.where(excess == 0, 0, np.copysign(np.inf, excess)))
            shortfall += dots(V, best) - self.value(best)
        return np.maximum(shortfall, 0)

    def reach(self, V: np.ndarray) -> np.ndarray:
        """By what factor V must shrink in each lane for its conjugate to be finite."""
        if not len(V):
            return np.zeros(V.shape[1])
        if self.bounded:
            V = np.where(np.isinf(np.where(V > 0, self.upper, self.lower)), V, 0)
        if np.ndim(self.l1):
            return abs(V / self.l1).max(axis=0)
        return np.maximum(V.max(axis=0), -V.min(axis=0)) / self.l1


def _somewhere(condition: Any) -> bool:
    return condition if isinstance(condition, bool) else bool(condition.any())


def _weighted_dots(weights: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if isinstance(weights, float):
        return weights * dots(first, second)
    return dots(weights * first, second)
