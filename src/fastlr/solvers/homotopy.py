"""One lane's solutions along an L1 path, on a set of columns that the path gives.

Nothing here is certified, so it works in float32 and keeps the margins in place of computing them.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import ssyrk

from fastlr.data.block import Block
from fastlr.data.matrix import Matrix
from fastlr.kernels import core
from fastlr.objective.problem import Problem
from fastlr.solvers import costs
from fastlr.solvers.coordinate import Columns

# A step moves the columns that are pulled with this share of what it takes to leave zero.
HOT = 0.9
MOST_STEPS, MOST_SWEEPS, MOST_HALVINGS = 15, 30, 10
# A step's sweeps end when one moves between these shares of what the first did.
TIGHTEST, LOOSEST = 1e-4, 0.05
# The weighted columns are kept until some margin has moved this far.
STALE = 1.0
# The longest move of the intercept that is left to a single Newton step.
SHORT_STEP = 1e-3
# Sweeps on a Gram matrix cost next to nothing.
GRAM_SWEEPS = 100
# The least curvature, as a share of the greatest, whose root float32 can multiply and divide by.
FLATTEST = 1e-12


class Solution(NamedTuple):
    columns: np.ndarray  # rising
    weights: np.ndarray
    intercept: float
    margins: np.ndarray  # with any offsets

    def on(self, columns: np.ndarray) -> np.ndarray:
        """The weights of these columns, which include its own."""
        weights = np.zeros(len(columns))
        weights[columns.searchsorted(self.columns)] = self.weights
        return weights

    def towards(self, other: "Solution", share: float) -> "Solution":
        columns = np.union1d(self.columns, other.columns)
        weights = self.on(columns)
        return Solution(
            columns,
            weights=weights + share * (other.on(columns) - weights),
            intercept=self.intercept + share * (other.intercept - self.intercept),
            margins=self.margins + share * (other.margins - self.margins),
        )


class Terms(NamedTuple):
    """The loss at some margins, and its derivatives in each row."""

    loss: float
    residuals: np.ndarray
    curvature: np.ndarray
    intercept_step: float  # Newton's

    @classmethod
    def at(cls, problem: Problem, C: float, margins: np.ndarray) -> "Terms":
        totals, (residuals, curvature) = np.zeros((3, 1)), np.empty((2, len(margins), 1))
        labels, nothing = problem.memory.block, Matrix.without_columns(len(margins))
        block = Block(nothing, labels.targets, 1, labels.weights, margins[:, None])
        core.evaluate(block, C, np.zeros((1, 1)), totals, stored=curvature, residuals=residuals)
        step = -problem.fit_intercept * residuals.sum() / totals[2, 0]
        return cls(totals[0, 0], residuals[:, 0], curvature[:, 0], step)

    def divergence(self, duals: np.ndarray) -> float:
        """A bound on Σ KL(dual ‖ p): χ², or half of it at the least curvature between the two."""
        apart = abs(duals - self.residuals)
        least = np.maximum(2 * (self.curvature - apart), self.curvature)
        return apart @ np.divide(apart, least, out=np.zeros(len(apart)), where=apart > 0)


def correct(problem: Problem, guess: Solution, columns: np.ndarray, aim: float) -> Solution:
    """Proximal Newton from the guess, until the gap on these columns seems to be below `aim`."""
    transposed = problem.memory.block.matrix.transposed
    penalty, W = problem.penalty.take(columns), guess.on(columns)[:, None]
    intercept, margins, gradient = guess.intercept, guess.margins, np.empty(W.shape)
    terms, model, drift = Terms.at(problem, problem.C, margins), None, 0.0
    objective = terms.loss + penalty.value(W)[0]
    for _ in range(MOST_STEPS):
        core.row_products(transposed, columns, terms.residuals, gradient[:, 0])
        share = penalty.feasible_share(-gradient)
        gap = penalty.fenchel_young(W, gradient * -share)[0] / objective + np.sum(1 - share) ** 2
        slope = -terms.intercept_step * terms.curvature.sum()
        if (
            gap - slope * terms.intercept_step / objective <= aim
            and abs(terms.intercept_step) <= SHORT_STEP
        ):
            break
        if model is None or drift > STALE or penalty.pulled(gradient, 1)[~model.hot].any():
            hot = (penalty.pulled(gradient, HOT) | (W != 0))[:, 0]
            model, drift = _Model(problem, columns, hot, terms.curvature), 0.0
        forcing = min(max(0.3 * (aim / (gap + aim)) ** 2, TIGHTEST), LOOSEST)
        step, change = model.step(np.append(gradient[model.hot], slope), W[model.hot, 0], forcing)
        for _ in range(MOST_HALVINGS):
            trial = W.copy()
            trial[model.hot, 0] += step[:-1]
            reached = Terms.at(problem, problem.C, moved := margins + change)
            if (value := reached.loss + penalty.value(trial)[0]) <= objective * (1 + aim / 100):
                break
            step, change = step / 2, change / 2
        else:
            break
        W, intercept, margins, terms, objective = trial, intercept + step[-1], moved, reached, value
        drift += abs(change).max()
    used = W[:, 0] != 0
    return Solution(columns[used], W[used, 0], intercept, margins)


class _Model:
    """Newton's quadratic model on the `hot` ones of the columns."""

    def __init__(
        self, problem: Problem, columns: np.ndarray, hot: np.ndarray, curvature: np.ndarray
    ) -> None:
        self.hot, self.gram = hot, None
        curvature = np.maximum(curvature, FLATTEST * curvature.max())
        self.columns = model = Columns(problem, columns[hot], curvature)
        if costs.gram_pays(model.matrix):
            half = ssyrk(1, model.matrix.values.T, trans=1)
            centring = np.outer(model.means, model.means * model.inverse_total)
            self.gram = np.ascontiguousarray(half + np.triu(half, 1).T - centring)

    def step(
        self, gradient: np.ndarray, start: np.ndarray, forcing: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The step, with the intercept's last, and what it adds to the margins."""
        model, start = self.columns, np.append(start, 0)
        reached = start.copy()
        if self.gram is None:
            image = np.zeros(len(model.roots), np.float32)
            aim = forcing * core.column_sweep(model, gradient, reached, image)
            for _ in range(MOST_SWEEPS):
                if core.column_sweep(model, gradient, reached, image) <= aim:
                    break
            return reached - start, image / model.roots
        slopes = gradient[:-1] - model.means * (gradient[-1] * model.inverse_total)
        core.gram_sweeps(self.gram, model.penalty, reached[:-1], slopes, GRAM_SWEEPS)
        step = reached - start
        step[-1] = -(gradient[-1] + model.means @ step[:-1]) * model.inverse_total
        return step, step[:-1].astype(np.float32) @ model.matrix.values / model.roots + step[-1]
