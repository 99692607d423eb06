"""Newton's method on the explicit Hessian. Scale and correlation cost it nothing."""

import numpy as np

from fastlr.objective.problem import Point, Problem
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
        self.table = variables(problem)
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def __call__(self, point: Point) -> np.ndarray:
        self._check_sample(point)
        hessians = point.problem.hessians(point, self.stride)
        model = hessians, point.gradient, point.coefficients
        step = minimise(*model, self.table, self.progress.pending, point.problem.penalty.smooth)
        if self.stride > 1:
            flat = step.reshape(-1, len(hessians))
            bend = np.einsum("ik,kij,jk->k", flat, hessians, flat)
            self.last = step, point.problem.dots(point.gradient, step), bend
        return step

    def _check_sample(self, point: Point) -> None:
        """Take more rows if the slope along the last step did not change as the sample foretold."""
        if self.stride == 1 or self.last is None:
            return
        step, before, bend = self.last
        change = point.problem.dots(point.gradient, step) - before
        far = -before > 0.01 * point.objective  # there even the true Hessian foretells badly
        good = (TRUSTED[0] * bend <= change) & (change <= TRUSTED[1] * bend)
        if not (good | far | ~self.progress.pending).all() or self.progress.n_iter > 12:
            self.stride = self.stride // 8 | 1


def variables(problem: Problem) -> np.ndarray:
    """The penalty's table for the variables of one Hessian."""
    shape = problem.design.shape
    table = problem.penalty.table(shape.n_columns)[: shape.n_columns + problem.fit_intercept]
    return np.repeat(table, shape.n_lanes, axis=0) if shape.softmax else table


def minimise(
    hessians: np.ndarray,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    table: np.ndarray,
    pending: np.ndarray,
    smooth: bool,
) -> np.ndarray:
    """The step to the minimum of each pending problem's penalised quadratic model."""
    size, lanes = len(table), coefficients.shape[1]
    solver = quadratic.smooth_step if smooth else quadratic.kinked_step
    step = np.zeros(coefficients.shape)
    # One column per problem.
    now, slopes, out = (a.reshape(-1, len(hessians))[:size] for a in (coefficients, gradient, step))
    for k in pending.nonzero()[0] if size else ():
        hessian = hessians[k, :size, :size]
        if lanes > len(hessians):
            _fix_gauge(hessian, table, lanes)
        out[:, k] = solver(hessian, slopes[:, k], now[:, k], table)
    return step


def _fix_gauge(hessian: np.ndarray, table: np.ndarray, lanes: int) -> None:
    """Curve the directions that move all classes alike, where no L1 term has a say in them."""
    for start in range(0, len(table), lanes):
        if table[start, 0] == 0:
            own = hessian[start : start + lanes, start : start + lanes]
            own += own.diagonal().min() / lanes
