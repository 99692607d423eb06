"""The certificates of a path's points, solved or interpolated.

The dual's feasible set is convex. So a point between two solved ones is certified by a dual point
between theirs, with no pass over the rows.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlr.objective.problem import GAP_FLOOR, Problem
from fastlr.solvers.homotopy import Solution, Terms


class Anchor(NamedTuple):
    """A solution with a feasible dual point."""

    C: float
    solution: Solution
    duals: np.ndarray  # residuals, each within what its row can have, that sum to zero
    pull: np.ndarray  # −Xᵀ·duals, as columns × 1
    eagerness: np.ndarray  # how near each column is to leaving zero, which it does at 1


class Certified(NamedTuple):
    columns: np.ndarray
    weights: np.ndarray
    intercept: Any
    gap: float


def between(C: float, first: Anchor, second: Anchor) -> Solution:
    """Squared loss would make the path straight in 1/C, and separable classes in ln C."""
    if not first.C < C:
        return first.solution
    share = (first.C**-0.5 - C**-0.5) / (first.C**-0.5 - second.C**-0.5)
    return first.solution.towards(second.solution, share)


def anchors_of(problem: Problem, Cs: list[float], solutions: list[Solution]) -> list[Anchor]:
    """Exact margins and dual points, as the lanes of one pass each."""
    design = problem.memory
    used = np.unique(np.concatenate([solution.columns for solution in solutions]))
    table = np.array([np.append(s.on(used), s.intercept) for s in solutions]).T
    if design.shape.dense and 2 * len(used) < design.shape.n_columns:
        margins = design.with_matrix(design.block.matrix.select(used)).margins(table.copy("C"))
    else:
        coefficients = np.zeros((design.shape.n_columns + 1, len(Cs)))
        coefficients[np.append(used, -1)] = table
        margins = design.margins(coefficients)
    margins = margins.T.copy()
    duals = np.empty(margins.shape)
    for k, C in enumerate(Cs):
        _, residuals, curvature, step = Terms.at(problem, C, margins[k])
        # A longer step could take a probability out of [0, 1]. The labels are always feasible.
        duals[k] = (residuals + step * curvature) * (abs(step) <= 1)
    pulls, anchors = design.transposed_product(np.ascontiguousarray(-duals.T))[:-1], []
    for k, (C, solution) in enumerate(zip(Cs, solutions, strict=True)):
        pull = pulls[:, k : k + 1].copy()
        share, eagerness = problem.penalty.feasible_share(pull), problem.penalty.eagerness(pull)
        exact = solution._replace(margins=margins[k])
        anchors.append(Anchor(C, exact, duals[k] * share, pull * share, eagerness[:, 0]))
    return anchors


def certify(problem: Problem, C: float, first: Anchor, second: Anchor) -> Certified:
    """The point at C between two anchors, or at the one given twice."""
    solution, duals, share = between(C, first, second), first.duals, 0.0
    if C > first.C:
        # Shares straight in C keep each dual within what its row can have.
        share = (C - first.C) / (second.C - first.C)
        duals = duals + share * (second.duals - duals)
    terms, columns = Terms.at(problem, C, solution.margins), solution.columns
    if problem.penalty.has_l2:  # otherwise a column that is zero adds nothing to the gap
        columns = np.union1d(
            columns, np.flatnonzero(np.maximum(first.eagerness, second.eagerness) > 1)
        )
    penalty, W = problem.penalty.take(columns), solution.on(columns)[:, None]
    pull = first.pull[columns] + share * (second.pull[columns] - first.pull[columns])
    gap = terms.divergence(duals) + penalty.fenchel_young(W, pull)[0]
    gap = gap / (terms.loss + penalty.value(W)[0]) + GAP_FLOOR
    # A short step only lowers the objective, and makes the mean prediction the base rate.
    intercept = solution.intercept + terms.intercept_step * (abs(terms.intercept_step) < 0.1)
    return Certified(solution.columns, solution.weights, intercept, gap)
