"""Proximal Newton on a growing working set of columns (Johnson and Guestrin 2015).

Only the set's columns are ever transposed. The gap is always that of the whole problem.
"""

import numpy as np

from fastlr.design import MemoryDesign
from fastlr.problem import Point, Problem
from fastlr.solvers import costs
from fastlr.solvers.cholesky import CholeskyStep
from fastlr.solvers.coordinate import CoordinateStep
from fastlr.solvers.descent import advance, descend, settle
from fastlr.solvers.progress import ROUNDING, Progress

# The set holds the support and as many candidates again: at first, one for this many rows.
ROWS_PER_CANDIDATE, FEWEST_CANDIDATES = 10, 100
# A subproblem's gap is cut to this share: little while columns that want in are still left out.
WHILE_GROWING, ONCE_COMPLETE = 0.3, 0.01


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    point = problem.evaluate(start)
    progress.start(point.objective, point.gap)
    while not progress.finished:
        columns, complete = _working_set(point, progress.pending)
        kept = np.append(columns, len(start) - 1)
        coefficients = np.zeros(start.shape)
        coefficients[kept], shortfall = _solve_on(columns, point, progress, complete)
        before, point = point, problem.evaluate(coefficients)
        decrement = np.maximum(1 - point.objective / before.objective, shortfall)
        advance(progress, point, coefficients - before.coefficients, decrement)
    return settle(point)


def _working_set(point: Point, pending: np.ndarray) -> tuple[np.ndarray, bool]:
    """The support and the columns nearest to joining it; and whether all that want to are in."""
    problem, W, gradient = point.problem, point.coefficients[:-1], point.gradient[:-1]
    used = W.any(axis=1)
    pull = abs(gradient if pending.all() else gradient * pending).max(axis=1, keepdims=True)
    near = np.flatnonzero((pull > 0.5 * problem.penalty.l1)[:, 0] & ~used)
    rates = np.maximum(*problem.penalty.take(near).rates(W[near], gradient[near]))
    eagerness = np.where(pending, rates, -np.inf).max(axis=1)
    room = max(used.sum(), problem.design.shape.n_rows // ROWS_PER_CANDIDATE, FEWEST_CANDIDATES)
    if len(near) > room:
        near = near[np.argpartition(eagerness, -room)[-room:]]
    used[near] = True
    return np.flatnonzero(used), bool((eagerness > 0).sum() <= room)


def _solve_on(
    columns: np.ndarray, point: Point, outer: Progress, complete: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The subproblem's coefficients, and its gap where it could not be solved."""
    problem, design = point.problem, point.problem.design
    assert isinstance(design, MemoryDesign)
    design = design.with_matrix(design.block.matrix.select(columns))
    part = Problem(design, problem.C, problem.penalty.take(columns), problem.fit_intercept)
    point = part.evaluate(point.coefficients[np.append(columns, -1)])
    gap = min(float(point.gap[outer.pending].max()), 1.0)
    tol = max(gap * (ONCE_COMPLETE if complete else WHILE_GROWING), ROUNDING)
    progress = Progress(outer.size, min(max(tol, 0.3 * outer.target), 0.5 * gap))
    progress.exact = outer.exact and complete
    progress.done = ~outer.pending
    patience = costs.cholesky_in_passes(part)
    if patience > costs.CHEAP_CHOLESKY:
        point = descend(point, progress, CoordinateStep(progress, patience))
    if np.isfinite(patience) and not progress.done.all():
        progress.begin("cholesky")
        point = descend(point, progress, CholeskyStep(part, progress))
    return point.coefficients, np.where(progress.done, 0, progress.gap)
