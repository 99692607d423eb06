"""Newton's method on the explicit Hessian. Scale and correlation cost it nothing."""

import numpy as np

from fastlr.objective.penalty import L1
from fastlr.objective.problem import Point, Problem
from fastlr.solvers import costs, quadratic
from fastlr.solvers.descent import descend, with_exact_intercepts
from fastlr.solvers.progress import Progress

# A sampled Hessian that delivers outside this share of its promise has missed something.
TRUSTED = 0.7, 1.5
# It is not judged on steps that promise this share of the objective: the true one would miss too.
FAR = 0.01
# If it fails, or after this many steps, the sample grows by this factor.
SAMPLED_STEPS, GROWTH = 12, 8


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    return with_exact_intercepts(descend(problem.evaluate(start), progress, CholeskyStep(progress)))


def limit(problem: Problem) -> str | None:
    if costs.cholesky_step(problem) == np.inf:
        return f"would need too large a Hessian for {problem.design.shape.n_columns:,} columns"
    return None


class CholeskyStep:
    order = 1

    def __init__(self, progress: Progress) -> None:
        self.progress, self.stride = progress, 0
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def __call__(self, point: Point) -> np.ndarray:
        problem = point.problem
        self.stride = self.stride or costs.hessian_stride(problem)
        self._check_sample(point)
        hessians = problem.hessians(point, self.stride)
        step = minimise(
            problem, hessians, point.gradient, point.coefficients, self.progress.pending
        )
        if self.stride > 1:
            flat = step.reshape(-1, len(hessians))
            bend = np.einsum("ik,kij,jk->k", flat, hessians, flat)
            self.last = step, problem.dots(point.gradient, step), bend
        return step

    def _check_sample(self, point: Point) -> None:
        """Take more rows if the slope along the last step did not change as the sample foretold."""
        if self.stride == 1 or self.last is None:
            return
        step, before, bend = self.last
        change = point.problem.dots(point.gradient, step) - before
        far = -before > FAR * point.objective
        good = (TRUSTED[0] * bend <= change) & (change <= TRUSTED[1] * bend)
        if not (good | far | ~self.progress.pending).all() or self.progress.n_iter > SAMPLED_STEPS:
            self.stride = self.stride // GROWTH | 1


def minimise(
    problem: Problem,
    hessians: np.ndarray,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    pending: np.ndarray,
) -> np.ndarray:
    """The step to the minimum of each pending problem's penalised quadratic model."""
    table = problem.table
    size, lanes = len(table), coefficients.shape[1]
    solver = quadratic.smooth_step if problem.penalty.smooth else quadratic.kinked_step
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
        if table[start, L1] == 0:
            own = hessian[start : start + lanes, start : start + lanes]
            own += own.diagonal().min() / lanes
