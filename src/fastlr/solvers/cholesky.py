"""Newton's method on the explicit Hessian. Scale and correlation cost it nothing."""

from functools import partial

import numpy as np

from fastlr.kernels import core
from fastlr.objective.penalty import L1
from fastlr.objective.problem import Point, Problem
from fastlr.solvers import costs
from fastlr.solvers.descent import Damping, descend, with_exact_intercepts
from fastlr.solvers.progress import ROUNDING, Progress
from fastlr.solvers.quadratic import Quadratic

# A sampled Hessian that delivers outside this share of its promise has missed something.
TRUSTED = 0.7, 1.5
# It is not judged on steps that promise this share of the objective: the true one would miss too.
FAR = 0.01
# If it fails, or after this many steps, the sample grows by this factor.
SAMPLED_STEPS, GROWTH = 12, 8
# A step is solved again, sharply, if the jitter holds back this share of what it promises. Below
# the second share, of the objective, that is only the gradient's rounding along exact copies.
HELD_BACK, NOISE = 0.01, 1e-18


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    if not (costs.is_tiny(problem) and progress.stop.max_iter is None):
        point = problem.evaluate(start)
    else:
        point, solved = _head_start(problem, start.copy(), progress)
        if solved:
            return point.coefficients
    return with_exact_intercepts(descend(point, progress, CholeskyStep(progress)))


def _head_start(problem: Problem, W: np.ndarray, progress: Progress) -> tuple[Point, bool]:
    """The plain steps are taken in compiled code. Only where they end is the gap worked out."""
    size = len(W) - 1 + problem.fit_intercept
    block, ridge = problem.memory.block, problem.penalty.ridge
    records, ended = core.newton_steps(block, problem.C, ridge, size, W, ROUNDING)
    point = problem.evaluate(W, order=0)
    progress.replay(records if ended else records[:-1], point)
    solved = ended and point.gap[0] <= progress.stop.tol
    progress.close(np.array([solved]))
    return point, solved


def limit(problem: Problem) -> str | None:
    if costs.cholesky_step(problem) == np.inf:
        return f"would need too large a Hessian for {problem.design.shape.n_columns:,} columns"
    return None


class CholeskyStep:
    order = 1

    def __init__(self, progress: Progress) -> None:
        self.progress, self.stride = progress, 0
        self.damping = Damping()
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def __call__(self, point: Point, taken: np.ndarray) -> np.ndarray:
        problem = point.problem
        self.stride = self.stride or costs.hessian_stride(problem)
        self._check_sample(point)
        hessians = problem.hessians(point, self.stride)
        model = point, point.gradient, point.coefficients, self.progress.pending
        damping = self.damping(point, taken)
        step = minimise(hessians if damping is None else hessians.copy(), *model, damping)
        if damping is not None and self.progress.rests_on(point, step).any():
            step = minimise(hessians, *model)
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
    hessians: np.ndarray,
    point: Point,
    gradient: np.ndarray,
    coefficients: np.ndarray,
    pending: np.ndarray,
    damping: np.ndarray | None = None,
) -> np.ndarray:
    """The step to the minimum of each pending problem's model, which has the point's `hessians`."""
    problem, step = point.problem, np.zeros(coefficients.shape)
    table, size = problem.table, len(problem.table)
    solver = Quadratic.smooth_step if problem.penalty.smooth else Quadratic.kinked_step
    # One column per problem.
    now, slopes, out = (a.reshape(-1, len(hessians))[:size] for a in (coefficients, gradient, step))
    for k in pending.nonzero()[0].tolist() if size else ():
        hessian = hessians[k, :size, :size]
        gauge = _fix_gauge(hessian, table, coefficients.shape[1]) if problem.softmax else None
        more = np.zeros(size)
        if damping is not None:
            more[: damping.size // len(hessians)] = damping.reshape(-1, len(hessians))[:, k]
            hessian[np.diag_indices(size)] += more
        model = Quadratic(hessian, table)
        out[:, k] = move = solver(model, slopes[:, k], now[:, k])
        held_back = model.jitter * (model.diagonal * move).dot(move)
        if held_back > max(HELD_BACK * move.dot(model.times(move)), NOISE * point.objective[k]):
            model.sharpen(partial(_product, point, k, gauge, more))
            out[:, k] = solver(model, slopes[:, k], now[:, k])
    return step


def _product(
    point: Point, k: int, gauge: np.ndarray | None, damping: np.ndarray, move: np.ndarray
) -> np.ndarray:
    """Problem `k`'s Hessian times a move of its variables, from the rows."""
    direction, count = np.zeros(point.coefficients.shape), len(point.objective)
    direction.reshape(-1, count)[: len(move), k] = move
    product = point.problem.hessian_product(point, direction)
    if gauge is not None:
        product[: len(gauge)] += (gauge * direction[: len(gauge)].sum(axis=1))[:, None]
    return product.reshape(-1, count)[: len(move), k] + damping * move


def _fix_gauge(hessian: np.ndarray, table: np.ndarray, lanes: int) -> np.ndarray:
    """Curve the directions that move all classes alike, where no L1 term has a say in them.

    Returns what was added to each column's block.
    """
    added = hessian.diagonal().reshape(-1, lanes).min(axis=1) / lanes * (table[::lanes, L1] == 0)
    blocks = np.arange(len(table)).reshape(-1, lanes)
    hessian[blocks[:, :, None], blocks[:, None]] += added[:, None, None]
    return added
