"""Proximal Newton on a growing working set of columns (Johnson and Guestrin 2015).

Only the set's columns are ever transposed. The gap is always that of the whole problem.
"""

from itertools import cycle

import numpy as np

from fastlr.data.design import MemoryDesign
from fastlr.objective.problem import Point, Problem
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
# A set with this share of the entries is not copied out, if columns are few beside the entries.
MOST, ENTRIES_PER_COEFFICIENT = 0.7, 20


def solve(problem: Problem, start: np.ndarray, progress: Progress) -> np.ndarray:
    design = problem.design
    assert isinstance(design, MemoryDesign)
    point = problem.evaluate(start, order=0)
    progress.start(point.objective, point.gap)
    # A one-hot field's columns can all move together unseen, which single coordinates miss.
    one_hot = design.shape.n_rows > design.shape.n_columns and bool(design.fields)
    while not progress.finished:
        columns, complete = _working_set(point, progress.pending)
        if _is_most_of(design, columns):
            point.order = 1
            return settle(_descend(point, progress, one_hot))
        kept = np.append(columns, -1)
        part = _restrict(problem, design, columns, one_hot)
        inner = part.evaluate(point.coefficients[kept], order=1 + one_hot)
        inner_progress = _inner_progress(inner, progress, complete)
        coefficients = np.zeros(start.shape)
        coefficients[kept] = settle(_descend(inner, inner_progress, one_hot))
        before, point = point, problem.evaluate(coefficients, order=0)
        shortfall = np.where(inner_progress.done, 0, inner_progress.gap)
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
    room = max(int(used.sum()), first)
    if len(near) > room:
        near = near[np.argpartition(eagerness, -room)[-room:]]
    used[near] = True
    return np.flatnonzero(used), bool((eagerness > 0).sum() <= room)


def _is_most_of(design: MemoryDesign, columns: np.ndarray) -> bool:
    """Whether the other columns cost so little that copying the set out would cost more."""
    shape = design.shape
    if shape.n_columns * shape.n_lanes * ENTRIES_PER_COEFFICIENT > shape.nnz:
        return False
    return bool(design.block.matrix.column_lengths[columns].sum() >= MOST * shape.nnz)


def _restrict(problem: Problem, whole: MemoryDesign, columns: np.ndarray, one_hot: bool) -> Problem:
    design = whole.with_matrix(whole.block.matrix.select(columns))
    # What is left of a field no longer adds up to 1, and would not be found.
    fields = whole.fields if one_hot else []
    design.fields = [slice(*np.searchsorted(columns, (f.start, f.stop))) for f in fields]
    return Problem(design, problem.C, problem.penalty.take(columns), problem.fit_intercept)


def _inner_progress(point: Point, outer: Progress, complete: bool) -> Progress:
    gap = min(float(point.gap[outer.pending].max()), 1.0)
    progress = Progress(outer.size, min(max(CUT * gap, 0.3 * outer.target, ROUNDING), 0.5 * gap))
    progress.max_iter = None if complete else STEPS_WHILE_GROWING
    progress.exact, progress.done = outer.exact and complete, ~outer.pending
    return progress


def _descend(point: Point, progress: Progress, one_hot: bool) -> Point:
    """Three ways to find the step take turns, each when the one before makes poor progress."""
    problem, cholesky = point.problem, costs.cholesky_in_passes(point.problem)
    directions: list[Direction] = []
    if cholesky > costs.CHEAP_CHOLESKY:
        patience = min(cholesky, PATIENCE)
        directions = [CoordinateStep(progress, patience), NewtonStep(progress, patience)]
        directions = directions[::-1] if one_hot else directions
    if cholesky < np.inf:
        directions.append(CholeskyStep(problem, progress))
    for direction in cycle(directions):
        before = point.objective
        if isinstance(direction, NewtonStep) and point.order < 2:
            point = problem.evaluate(point.coefficients, order=2)
        progress.begin(progress.solver)
        point = descend(point, progress, direction)
        stuck = direction is directions[-1] and (point.objective >= before * (1 - ROUNDING)).all()
        if progress.done.all() or progress.exhausted or stuck:
            break
    return point
