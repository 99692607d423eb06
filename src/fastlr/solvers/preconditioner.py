"""An approximate inverse of the Hessian, from sums that one pass gives."""

from typing import Any

import numpy as np

from fastlr.objective.penalty import dots
from fastlr.objective.problem import Problem
from fastlr.solvers import costs
from fastlr.solvers.crowded import Crowded

# A centred second moment below this share of the raw one is rounding.
CANCELLED = 1e-12


class Preconditioner:
    """The inverse diagonal of (Hessian + `ridge`), with columns centred under the curvature.

    Centring uncouples the intercept. A one-hot field's centred block is then diagonal less rank
    one, and is inverted exactly: the diagonal alone misses that its columns add up to a constant,
    and conjugate gradients would spend most of their passes finding that out. With no intercept to
    absorb them, the columns' means are put back as a term of rank one.
    """

    def __init__(
        self,
        problem: Problem,
        moments: list[np.ndarray],
        ridge: Any,
        free: np.ndarray | None = None,
    ) -> None:
        self.ridge, self.free = ridge, free
        self.crowded: Crowded | None = None  # which then stands in for its columns' part
        # The loss ignores what all classes share, and a smooth penalty wants none of it.
        self.gauge = slice(0 if problem.penalty.smooth else -1, None) if problem.softmax else None
        self.sums, total = moments[0][:-1], moments[0][-1]
        self.inverse_total = problem.fit_intercept / total
        fields = (
            problem.design.fields if problem.fit_intercept and not costs.prunes(problem) else []
        )
        diagonal = self.diagonal(moments)
        for field in fields:
            diagonal[field] = self.sums[field]
        diagonal += ridge
        usable = diagonal > 0 if free is None else (diagonal > 0) & free
        self.inverse = np.divide(1, diagonal, out=np.zeros(diagonal.shape), where=usable)
        self.rank_ones = []
        if not problem.fit_intercept:
            shares = self.sums * self.inverse
            self.rank_ones.append((slice(None), shares, -1 / (total + dots(shares, self.sums))))
        for field in fields:
            shares = self.sums[field] * self.inverse[field]
            rest = total - dots(shares, self.sums[field])
            weight = np.divide(1, rest, out=np.zeros_like(rest), where=rest > CANCELLED * total)
            self.rank_ones.append((field, shares, weight))

    @staticmethod
    def diagonal(moments: list[np.ndarray]) -> np.ndarray:
        """The diagonal of the loss's Hessian once the intercept is eliminated."""
        sums, squares = moments[0], moments[-1][:-1]
        return np.maximum(squares - sums[:-1] * (sums[:-1] / sums[-1]), CANCELLED * squares)

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        out = np.empty(residual.shape)
        scaled, mean = out[:-1], residual[-1] * self.inverse_total
        np.multiply(self.sums, -mean, out=scaled)
        scaled += residual[:-1]
        if crowded := self.crowded:
            solved = crowded.solve(scaled[crowded.columns], 1 / self.inverse_total)
        scaled *= self.inverse
        for field, shares, weight in self.rank_ones:
            scaled[field] += shares * (weight * dots(self.sums[field], scaled[field]))
        if crowded:
            scaled[crowded.columns] = solved
        out[-1] = mean - dots(self.sums, scaled) * self.inverse_total
        if self.gauge:
            out[self.gauge] -= out[self.gauge].mean(axis=1, keepdims=True)
        return out
