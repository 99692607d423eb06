"""Proximal Newton on a growing working set of columns (Johnson and Guestrin 2015).

Only the set's columns are ever transposed. The gap is always that of the whole problem.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle

import numpy as np

from fastlr.data.design import MemoryDesign
from fastlr.objective.problem import Point, Problem
from fastlr.solvers import costs
from fastlr.solvers.descent import Steps, advance, descend, with_exact_intercepts
from fastlr.solvers.progress import ROUNDING, History, Progress, Stop
from fastlr.support.lazy import cached_property

# The ways of finding a step that suit a working set, each with its patience.
Choice = Callable[[Problem], list[tuple[Steps, float]]]

# The set holds the support and as many candidates again: at first, one for this many rows.
ROWS_PER_CANDIDATE, FEWEST_CANDIDATES = 8, 100
# A candidate is pulled with at least this share of what it takes to leave zero.
NEAR = 0.6
# Newton steps on a set that still leaves out columns which want in.
STEPS_WHILE_GROWING = 3
# Each subproblem's gap is cut to this share.
CUT = 0.01


def solve(problem: Problem, start: np.ndarray, progress: Progress, choose: Choice) -> np.ndarray:
    point = problem.evaluate(start, order=0)
    progress.start(point.objective, point.gap)
    while not progress.finished:
        columns, complete = _working_set(point, progress.pending)
        if _is_most_of(problem.memory, columns):
            return with_exact_intercepts(_descend(point, progress, choose))
        kept = np.append(columns, -1)
        design, penalty = Restricted(problem.memory, columns), problem.penalty.take(columns)
        inner = replace(problem, design=design, penalty=penalty).evaluate(point.coefficients[kept])
        inner_progress = _inner_progress(inner, progress, complete)
        coefficients = np.zeros(start.shape)
        coefficients[kept] = with_exact_intercepts(_descend(inner, inner_progress, choose))
        before, point = point, problem.evaluate(coefficients, order=0)
        shortfall = np.where(inner_progress.done, 0, inner_progress.gap)
        decrement = np.maximum(1 - point.objective / before.objective, shortfall)
        advance(progress, point, coefficients - before.coefficients, decrement)
    return with_exact_intercepts(point)


def _working_set(point: Point, pending: np.ndarray) -> tuple[np.ndarray, bool]:
    """The support and the columns nearest to joining it; and whether all that want to are in."""
    problem, W, gradient = point.problem, point.coefficients[:-1], point.gradient[:-1]
    used, pulled = np.zeros((2, len(W)), bool)
    used[np.flatnonzero(W != 0) // W.shape[1]] = True
    pulled[np.flatnonzero(problem.penalty.pulled(gradient, NEAR)) // W.shape[1]] = True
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
    if shape.n_columns * shape.n_lanes * costs.ENTRIES_PER_COEFFICIENT > shape.nnz:
        return False
    return bool(
        design.block.matrix.column_lengths[columns].sum() >= costs.MOST_OF_THE_ENTRIES * shape.nnz
    )


class Restricted(MemoryDesign):
    """A copy of some of a design's columns."""

    def __init__(self, whole: MemoryDesign, columns: np.ndarray) -> None:
        block = replace(whole.block, matrix=whole.block.matrix.select(columns))
        super().__init__(block, whole.n_jobs)
        self.whole, self.columns = whole, columns

    @cached_property
    def fields(self) -> list[slice]:
        """What is left of the whole's. It no longer adds up to 1, and would not be found."""
        fields = self.whole.fields if self.shape.n_rows > self.whole.shape.n_columns else []
        return [slice(*np.searchsorted(self.columns, (f.start, f.stop))) for f in fields]


def _inner_progress(point: Point, outer: Progress, complete: bool) -> Progress:
    gap = min(float(point.gap[outer.pending].max()), 1.0)
    tol = min(max(CUT * gap, 0.3 * outer.target, ROUNDING), 0.5 * gap)
    stop = Stop(tol, max_iter=None if complete else STEPS_WHILE_GROWING)
    if outer.stop.exact and complete:
        stop = outer.stop._replace(max_iter=None)
    progress = Progress(outer.size, stop, History())
    progress.close(~outer.pending)
    return progress


def _descend(point: Point, progress: Progress, choose: Choice) -> Point:
    """The ways to find the step take turns, each when the one before makes poor progress."""
    ways = choose(point.problem)
    for way in cycle(ways):
        before, (steps, patience) = point.objective, way
        progress.hand_over(progress.solver, patience)
        point = descend(point, progress, steps(progress))
        stuck = way is ways[-1] and (point.objective >= before * (1 - ROUNDING)).all()
        if progress.done.all() or progress.exhausted or stuck:
            break
    return point
