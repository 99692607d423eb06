"""Truncated Newton (Lin, Weng and Keerthi 2008), orthant-projected for L1 and bounds.

It needs only sums over rows, so it runs in memory, from disk and on Spark alike.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlr.objective.problem import Point, Problem
from fastlr.solvers import costs, crowded
from fastlr.solvers.curvature import Axes, Curvature, Pruned
from fastlr.solvers.descent import Damping, descend, with_exact_intercepts
from fastlr.solvers.preconditioner import Preconditioner
from fastlr.solvers.progress import Progress

# Hessian products for one step when there is no other method to hand over to.
MOST_PRODUCTS = 1000
# Times that coefficients which crossed zero or a bound are pinned there and the rest solved again.
MOST_ROUNDS = 4
# The loosest and the tightest that a step's linear system is solved, in the preconditioner's norm.
LOOSEST, TIGHTEST = 0.25, 1e-4
LOOSEST_PRUNED = 0.4  # a likeness of the Hessian repays less care
# Before a step is read as convergence, its residual is brought to this share of the objective:
# nearly equal columns can hide most of the decrement behind one that is very small.
THOROUGH = 1e-22
# The problem in float32 is solved to this share of `tol`, but no further than this gap.
ROUGH_SHARE, ROUGHEST = 0.8, 1e-8


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    if not costs.prunes(problem):
        point = problem.evaluate(start, order=2)
        return with_exact_intercepts(descend(point, progress, NewtonStep(progress)))
    # Most of the way is gone in float32. What is left, often nothing, is on the true rows.
    axes = Axes(problem)
    stop = progress.stop._replace(tol=max(ROUGH_SHARE * progress.target, ROUGHEST), exact=False)
    rough = Progress(1, stop, progress.history)
    rough.hand_over(progress.solver, progress.patience, idle_limit=1)
    point = descend(
        axes.problem.evaluate(axes.from_columns(start), 0), rough, NewtonStep(rough, axes)
    )
    point = problem.evaluate(axes.to_columns(point.coefficients), order=0)
    progress.history.records.pop()
    progress.replay([], point)
    return with_exact_intercepts(descend(point, progress, NewtonStep(progress, axes)))


class NewtonStep:
    """Hands over once a step has taken more Hessian products than its patience."""

    def __init__(self, progress: Progress, axes: Axes | None = None) -> None:
        self.axes, self.order = axes, 0 if axes else 2
        self.progress, self.patience = progress, progress.patience
        self.products, self.thorough = 0, False
        self.tails = Damping()
        self.crowded: crowded.Crowded | None = None  # made once: the curvature changes little
        self.damping = 1e-2  # Levenberg's, for L1: the Hessian is singular on one-hot fields

    def __call__(self, point: Point, taken: np.ndarray) -> np.ndarray | None:
        spent, self.products = self.products, 0
        if spent > self.patience:
            return None
        self.thorough, ridge = False, point.problem.penalty.diagonal
        more = self.tails(point, taken)
        if more is not None and self.axes:
            more = more.mean(axis=0)  # the same on any axes
        step = self._step(point, ridge if more is None else ridge + more)
        if self.progress.rests_on(point, step).any():
            self.thorough = True
            step = self._step(point, ridge)
            if self.products > self.patience and costs.cholesky_step(point.problem) < np.inf:
                return None
        return step

    def _step(self, point: Point, ridge: Any) -> np.ndarray:
        problem, penalty = point.problem, point.problem.penalty
        self.curvature = (
            Pruned(point, self.axes) if self.axes and not self.thorough else Curvature(point)
        )
        if not penalty.smooth:
            return self._projected(point, ridge)
        residual = -point.gradient
        residual[:-1] -= penalty.gradient(point.coefficients[:-1])
        system = Preconditioner(problem, self.curvature.moments, ridge)
        if ridge is penalty.diagonal and crowded.suits(problem):
            system.crowded = self.crowded = self.crowded or crowded.Crowded(point)
        return self.curvature.restored(
            self._conjugate_gradient(point, self.curvature.turned(residual), system)
        )

    def _conjugate_gradient(
        self, point: Point, residual: np.ndarray, precondition: Preconditioner
    ) -> np.ndarray:
        """Solve (H + ridge)·step = residual on the free coefficients, each problem on its own."""
        problem, step = point.problem, np.zeros(residual.shape)
        search = precondition(residual)
        size = problem.dots(residual, search)
        # Tighter as the optimum nears, which makes the convergence superlinear.
        loosest = LOOSEST_PRUNED if self.axes else LOOSEST
        aim = size * np.clip(np.sqrt(abs(size) / point.objective), TIGHTEST**2, loosest**2)
        if not problem.penalty.smooth:
            aim = np.maximum(aim, size * np.minimum(self.progress.sufficient(point), LOOSEST**2))
        if self.thorough:
            aim = np.minimum(aim, THOROUGH * point.objective)
        # Under L2 the gap is half the squared gradient over it, and the residual is the next one.
        penalty, enough = problem.penalty, 0.3 * self.progress.target * point.objective
        l2: Any = penalty.l2 if penalty.smooth and penalty.certifiable else 0.0
        units = np.vstack([l2, l2.min()]) if np.ndim(l2) else None
        enough *= l2 if units is None else 1
        most = min(self.patience, MOST_PRODUCTS)
        going = self.progress.pending & (size > 0)
        while going.any() and self.products <= most:
            product = self._product(search, precondition)
            curvature = problem.dots(search, product)
            going &= curvature > 0
            length = _ratio(size, curvature, going)
            step += length * search
            product *= length
            residual -= product
            scaled = precondition(residual)
            size, previous = problem.dots(residual, scaled), size
            going &= (size > aim) & (
                problem.dots(residual, residual if units is None else residual / units) > enough
            )
            search *= _ratio(size, previous, going)
            search += scaled
        return step

    def _product(self, direction: np.ndarray, system: Preconditioner) -> np.ndarray:
        self.products += 1
        product = self.curvature.times(direction)
        product[:-1] += system.ridge * direction[:-1]
        if system.free is not None:
            product[:-1] *= system.free
        return product

    def _projected(self, point: Point, ridge: Any) -> np.ndarray:
        """Newton's step in the box where the penalty is smooth and the objective first falls."""
        problem, penalty, W = point.problem, point.problem.penalty, point.coefficients[:-1]
        moments = self.curvature.moments
        up, down = penalty.rates(W, point.gradient[:-1])
        downhill = np.vstack([np.maximum(up, 0) - np.maximum(down, 0), -point.gradient[-1]])
        floor, ceiling = (wall - W for wall in penalty.orthant(W, downhill[:-1]))
        free = (downhill[:-1] != 0) | np.isclose(up, -down, rtol=1e-9, atol=0)
        ridge = ridge + (not self.thorough) * self.damping * Preconditioner.diagonal(moments)
        step = np.zeros(downhill.shape)

        def model(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The quadratic model's value, and its negative gradient."""
            product = self._product(step, Preconditioner(problem, moments, ridge))
            return problem.dots(step, 0.5 * product - downhill), downhill - product

        value, residual = np.zeros_like(point.objective), downhill.copy()
        for turn in range(MOST_ROUNDS):
            residual[:-1] *= free
            more = self._conjugate_gradient(
                point, residual, Preconditioner(problem, moments, ridge, free)
            )
            if ((step + more)[:-1] == np.clip((step + more)[:-1], floor, ceiling)).all():
                self.damping /= 2 if turn else 8
                return step + more
            step, value, residual, shortened = _projected_search(
                model, step, more, value, floor, ceiling
            )
            free &= (floor < step[:-1]) & (step[:-1] < ceiling) | (step[:-1] == 0) & (
                more[:-1] == 0
            )
        self.damping = min(self.damping * (4 if shortened else 0.5), 1.0)
        return step * (point.decrease(step) > 0)


def _projected_search(
    model: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    step: np.ndarray,
    more: np.ndarray,
    value: np.ndarray,
    floor: np.ndarray,
    ceiling: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Add as much of `more`, clipped to the box, as lowers the model (Moré and Toraldo 1991)."""
    size = np.ones_like(value)
    for _ in range(20):
        trial = step + size * more
        trial[:-1] = np.clip(trial[:-1], floor, ceiling)
        reached, residual = model(trial)
        if (reached <= value).all():
            break
        size = np.where(reached <= value, size, size / 4)
    return trial, reached, residual, bool((size < 1).any())


def _ratio(top: np.ndarray, bottom: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=where)
