"""The classical first-order methods, for teaching and comparison. "auto" never picks them."""

from typing import Any

import numpy as np

from fastlr.objective.penalty import LOWER
from fastlr.objective.problem import Point, Problem
from fastlr.solvers.descent import line_search, with_exact_intercepts
from fastlr.solvers.newton import NewtonStep
from fastlr.solvers.progress import Progress

# The gap of a first-order method falls by fits and starts, long after the objective looks still.
IDLE_LIMIT = 50


def gradient_descent(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    """Proximal gradient descent, with the step size of Barzilai and Borwein (1988)."""
    penalty, point = problem.penalty, problem.evaluate(start)
    size = 1 / (1 + np.sqrt(problem.dots(point.gradient, point.gradient)))
    progress.start(point.objective, point.gap)
    while not progress.finished:
        aim = point.coefficients - size * point.gradient
        aim[:-1] = penalty.prox(aim[:-1], size)
        step = aim - point.coefficients
        before, (point, _) = point, line_search(point, step, point.decrease(step))
        step, change = point.coefficients - before.coefficients, point.gradient - before.gradient
        bend = problem.dots(step, change)
        size = np.divide(problem.dots(step, step), bend, out=size, where=bend > 0)
        _advance(progress, point)
    return with_exact_intercepts(point)


def conjugate_gradient(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    """Nonlinear conjugate gradients (Polak and Ribière 1969)."""
    return _on_scipy(problem, start, progress, method="CG", options={"gtol": 0, "maxiter": 10**9})


def l_bfgs(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    """Limited-memory BFGS with bounds (Byrd, Lu, Nocedal and Zhu 1995)."""
    options = {"gtol": 0, "ftol": 0, "maxiter": 10**9, "maxfun": 10**9, "maxls": 50}
    bounds = None
    if problem.penalty.bounded:
        bounds = np.repeat(problem.penalty.table(len(start) - 1)[:, LOWER:], start.shape[1], axis=0)
    return _on_scipy(problem, start, progress, method="L-BFGS-B", options=options, bounds=bounds)


def _on_scipy(problem: Problem, start: np.ndarray, progress: Progress, **how: Any) -> np.ndarray:
    from scipy.optimize import minimize

    latest = accepted = problem.evaluate(start)

    def at(flat: np.ndarray) -> Point:
        nonlocal latest
        if not np.array_equal(flat, latest.coefficients.ravel()):
            latest = problem.evaluate(flat.reshape(start.shape).copy())
        return latest

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        point = at(flat)
        gradient = point.gradient.copy()
        gradient[:-1] += problem.penalty.gradient(point.coefficients[:-1])
        return point.objective.sum(), gradient.ravel()

    def after_iteration(flat: np.ndarray) -> None:
        nonlocal accepted
        _advance(progress, accepted := at(flat))
        if progress.finished:
            raise StopIteration

    progress.start(latest.objective, latest.gap)
    if not progress.finished:
        minimize(objective, start.ravel(), jac=True, callback=after_iteration, **how)
    return with_exact_intercepts(accepted)


def _advance(progress: Progress, point: Point) -> None:
    """With no certificate, a lull is put to the test of Newton's decrement."""
    problem, gap, step = point.problem, point.gap, None
    lull = (progress.objective - point.objective <= progress.stop.tol * point.objective).all()
    if lull and not problem.penalty.certifiable:
        step = NewtonStep(progress)(point, np.ones(progress.size))
        assert step is not None
        gap = abs(point.decrease(step)) / point.objective
    progress.advance(point.objective, gap, step=step, all_moved=True)
