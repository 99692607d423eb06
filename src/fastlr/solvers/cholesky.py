"""Newton's method on the explicit Hessian. Scale and correlation cost it nothing."""

import numpy as np

from fastlr.problem import Point, Problem
from fastlr.solvers import quadratic
from fastlr.solvers.descent import descend, settle
from fastlr.solvers.progress import Progress

# Rows per variable in a sampled Hessian: each step then cuts the distance about twentyfold.
ROWS_PER_VARIABLE = 400
# A sampled Hessian that delivers outside this share of its promise has missed something.
TRUSTED = 0.7, 1.5


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    return settle(descend(problem.evaluate(start), progress, CholeskyStep(problem, progress)))


def first_stride(problem: Problem) -> int:
    """One row in this many is enough for the Hessian of tall dense data."""
    shape = problem.design.shape
    if not (shape.dense and problem.penalty.certifiable):
        return 1
    variables = (shape.n_columns + 1) * (shape.n_lanes if shape.softmax else 1)
    return shape.n_rows // (ROWS_PER_VARIABLE * variables) | 1  # odd, as classes often alternate


class CholeskyStep:
    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.progress, self.stride = progress, first_stride(problem)
        self.expected: tuple[np.ndarray, np.ndarray] | None = None
        shape = problem.design.shape
        table = problem.penalty.table(shape.n_columns)[: shape.n_columns + problem.fit_intercept]
        self.table = np.repeat(table, shape.n_lanes, axis=0) if shape.softmax else table

    def __call__(self, point: Point) -> np.ndarray:
        problem, size = point.problem, len(self.table)
        self._check_sample(point)
        hessians = problem.hessians(point, self.stride)[:, :size, :size]
        # One row per problem.
        now, slopes = (a.reshape(-1, len(hessians)).T for a in (point.coefficients, point.gradient))
        steps = np.zeros(now.shape)
        for k in self.progress.pending.nonzero()[0]:
            if problem.softmax:
                _fix_gauge(hessians[k], self.table, point.coefficients.shape[1])
            model = hessians[k], slopes[k, :size], now[k, :size], self.table
            solver = quadratic.smooth_step if problem.penalty.smooth else quadratic.kinked_step
            steps[k, :size] = solver(*model)
        if self.stride > 1:
            bend = np.einsum("ki,kij,kj->k", steps[:, :size], hessians, steps[:, :size])
            self.expected = steps, (slopes * steps).sum(axis=1), bend
        return np.ascontiguousarray(steps.T).reshape(point.coefficients.shape)

    def _check_sample(self, point: Point) -> None:
        """Take more rows if the slope along the last step did not change as the sample foretold."""
        if self.stride == 1 or self.expected is None:
            return
        steps, before, bend = self.expected
        after = (point.gradient.reshape(-1, len(steps)).T * steps).sum(axis=1)
        far = -before > 0.01 * point.objective  # there even the true Hessian foretells badly
        good = (TRUSTED[0] * bend <= after - before) & (after - before <= TRUSTED[1] * bend)
        if not (good | far | ~self.progress.pending).all() or self.progress.n_iter > 12:
            self.stride = self.stride // 8 | 1


def _fix_gauge(hessian: np.ndarray, table: np.ndarray, lanes: int) -> None:
    """Curve the directions that move all classes alike, where no L1 term has a say in them."""
    for start in range(0, len(table), lanes):
        if table[start, 0] == 0:
            own = hessian[start : start + lanes, start : start + lanes]
            own += own.diagonal().min() / lanes
