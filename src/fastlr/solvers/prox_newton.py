"""Proximal Newton on a growing working set of columns (Johnson and Guestrin 2015).

Only the set's columns are ever transposed. The gap is always that of the whole problem.
"""

import numpy as np

from fastlr.design import MemoryDesign
from fastlr.problem import Point, Problem
from fastlr.solvers import costs
from fastlr.solvers.cholesky import CholeskyStep
from fastlr.solvers.coordinate import CoordinateStep
from fastlr.solvers.descent import Direction, advance, descend, settle
from fastlr.solvers.newton import NewtonStep
from fastlr.solvers.progress import ROUNDING, Progress

# The set holds the support and as many candidates again: at first, one for this many rows.
ROWS_PER_CANDIDATE, FEWEST_CANDIDATES = 8, 100
# Newton steps on a set that still leaves out columns which want in.
STEPS_WHILE_GROWING = 3
# Each subproblem's gap is cut to this share.
CUT = 0.01
# Passes for one step, after which the next method takes over.
PATIENCE = 400


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    point = problem.evaluate(start, order=0)
    progress.start(point.objective, point.gap)
    shape = problem.design.shape
    # A one-hot field's columns can all move together unseen, which single coordinates miss.
    one_hot = shape.n_rows > shape.n_columns and bool(problem.design.fields)
    methods = ["newton", "coordinates"] if one_hot else ["coordinates", "newton"]
    while not progress.finished:
        columns, complete = _working_set(point, progress.pending)
        kept = np.append(columns, -1)
        part = _restrict(problem, columns, one_hot).evaluate(point.coefficients[kept], 1 + one_hot)
        part, shortfall = _solve_part(part, progress, complete, methods)
        coefficients = np.zeros(start.shape)
        coefficients[kept] = settle(part)
        before, point = point, problem.evaluate(coefficients, order=0)
        decrement = np.maximum(1 - point.objective / before.objective, shortfall)
        advance(progress, point, coefficients - before.coefficients, decrement)
    return settle(point)


def _working_set(point: Point, pending: np.ndarray) -> tuple[np.ndarray, bool]:
    """The support and the columns nearest to joining it; and whether all that want to are in."""
    problem, W, gradient = point.problem, point.coefficients[:-1], point.gradient[:-1]
    used, pulled = np.zeros((2, len(W)), bool)
    used[np.flatnonzero(W != 0) // W.shape[1]] = True
    pulled[np.flatnonzero(abs(gradient) > 0.6 * problem.penalty.l1) // W.shape[1]] = True
    near = np.flatnonzero(pulled & ~used)
    rates = np.maximum(*problem.penalty.take(near).rates(W[near], gradient[near]))
    eagerness = np.where(pending, rates, -np.inf).max(axis=1)
    first = max(problem.design.shape.n_rows // ROWS_PER_CANDIDATE, FEWEST_CANDIDATES)
    room = max(np.count_nonzero(used), first)
    if len(near) > room:
        near = near[np.argpartition(eagerness, -room)[-room:]]
    used[near] = True
    return np.flatnonzero(used), bool((eagerness > 0).sum() <= room)


def _restrict(problem: Problem, columns: np.ndarray, with_fields: bool) -> Problem:
    whole = problem.design
    assert isinstance(whole, MemoryDesign)
    design = whole.with_matrix(whole.block.matrix.select(columns))
    if with_fields:  # what is left of a field no longer adds up to 1, and would not be found
        design.fields = [slice(*np.searchsorted(columns, (f.start, f.stop))) for f in whole.fields]
    return Problem(design, problem.C, problem.penalty.take(columns), problem.fit_intercept)


def _solve_part(
    point: Point, outer: Progress, complete: bool, methods: list[str]
) -> tuple[Point, np.ndarray]:
    """The subproblem's solution, and its gap wherever it was not solved."""
    gap = min(float(point.gap[outer.pending].max()), 1.0)
    progress = Progress(outer.size, min(max(CUT * gap, 0.3 * outer.target, ROUNDING), 0.5 * gap))
    progress.max_iter = None if complete else STEPS_WHILE_GROWING
    progress.exact, progress.done = outer.exact and complete, ~outer.pending
    cholesky = costs.cholesky_in_passes(point.problem)
    for name in [*methods, "cholesky"]:
        direction: Direction
        if progress.done.all() or progress.exhausted:
            break
        if name == "cholesky" and cholesky < np.inf:
            direction = CholeskyStep(point.problem, progress)
        elif name == "cholesky" or cholesky <= costs.CHEAP_CHOLESKY:
            continue
        elif name == "newton":
            point = point if point.order == 2 else point.problem.evaluate(point.coefficients, 2)
            direction = NewtonStep(progress, min(cholesky, PATIENCE))
        else:
            direction = CoordinateStep(progress, min(cholesky, PATIENCE))
        progress.begin(name)
        point = descend(point, progress, direction)
    return point, np.where(progress.done, 0, progress.gap)
