"""A whole L1 path of one lane, with each point certified.

Some points are solved, on a working set, and certified together in one pass over the rows. The
points between them are interpolated, and so are their dual points. The dual's feasible set is
convex, so that certifies them too, with no pass at all.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import log
from typing import Any, NamedTuple

import numpy as np

from fastlr.objective.problem import GAP_FLOOR, Problem
from fastlr.solvers import costs
from fastlr.solvers.homotopy import Solution, Terms, correct
from fastlr.support import threads

# Points are certified together until C has grown by this factor, or there are this many.
BATCH_SPAN, MOST_IN_A_BATCH = 2.5, 10
# The working set has the columns that are forecast to come this near to leaving zero, but at most
# this many for each in the support, and this many more.
NEAR, SET_GROWTH, SET_MARGIN = 0.7, 6, 1000
# The shares of `tol` that a solved point's gap aims at, and an interpolated one's.
SOLVED_SHARE, BETWEEN_SHARE = 0.3, 0.7
# Solved points are at first this far apart in ln C. The gaps between them grow as this power.
FIRST_STRIDE, STRIDE_POWER = 0.15, 2.5
# A far point is approached in steps of this factor in C, each solved to this gap.
APPROACH, APPROACH_GAP = 3.0, 0.03
MOST_TRIES = 4
# The least `tol` that float32 columns can meet.
FINEST = 5e-7
# A thread must have this many points to repay its approach. Later points cost more, so a stretch
# ends at this power of its share of the threads.
POINTS_PER_THREAD, BALANCE = 12, 0.4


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


def _follow(
    problem: Problem, Cs: list[float], tol: float, intercept: float
) -> Iterator[tuple[int, Certified]]:
    """Each place in the rising `Cs` with its point. A gap above `tol` is for a fit to mend.

    `intercept` is the best with no coefficients. The problem's own C is ignored.
    """
    offsets, shape = problem.memory.block.offsets, problem.design.shape
    margins = np.full(shape.n_rows, intercept) + (0 if offsets is None else offsets[:, 0])
    null = Solution(np.empty(0, np.int64), np.empty(0), intercept, margins)
    (front,) = _anchors(problem, [Cs[0]], [null])
    front = front._replace(C=Cs[0] / max(front.eagerness.max(), 1))
    while Cs[0] > front.C * APPROACH:
        C = front.C * APPROACH
        near = correct(replace(problem, C=C), front.solution, _set(problem, front, C), APPROACH_GAP)
        (front,) = _anchors(problem, [C], [near])

    trail, stride, last = [(front.C, front.solution)], FIRST_STRIDE, -1
    earlier: Anchor | None = None
    anchors: dict[int, Anchor] = {}
    waiting: dict[int, tuple[Solution, np.ndarray, int]] = {}  # a guess, its set, and tries so far
    spans: list[tuple[int, int]] = []  # pairs of solved places with others between them
    while last < len(Cs) - 1 or waiting:
        batch = {
            k: correct(replace(problem, C=Cs[k]), guess, columns, SOLVED_SHARE * tol / (1 + tries))
            for k, (guess, columns, tries) in waiting.items()
        }
        end = min(BATCH_SPAN * trail[-1][0], Cs[-1])
        columns, begun = _set(problem, front, end, earlier), last
        while last < len(Cs) - 1 and len(batch) < MOST_IN_A_BATCH:
            reach = int(np.searchsorted(Cs, Cs[last] * np.exp(stride), "right")) - 1
            k = max(reach, last + 1) if last >= 0 else 0
            if Cs[k] > end and last > begun and len(columns) < shape.n_columns:
                break
            guess = _extrapolated(trail, Cs[k])
            columns = np.union1d(columns, guess.columns)
            batch[k] = correct(replace(problem, C=Cs[k]), guess, columns, SOLVED_SHARE * tol)
            spans += [(last, k)] * (k > last + 1)
            trail, last = [trail[-1], (Cs[k], batch[k])], k

        tried, waiting, earlier = waiting, {}, front
        for k, anchor in zip(
            batch, _anchors(problem, [Cs[k] for k in batch], [*batch.values()]), strict=True
        ):
            front, tries = anchor if k == last else front, tried[k][2] + 1 if k in tried else 1
            point = _certify(problem, anchor.C, anchor, anchor)
            if point.gap > tol * BETWEEN_SHARE and tries < MOST_TRIES:
                waiting[k] = anchor.solution, _set(problem, anchor, anchor.C), tries
            else:
                anchors[k] = anchor
                yield k, point

        ready = [span for span in spans if span[0] in anchors and span[1] in anchors]
        spans, fitting = [span for span in spans if span not in ready], 2 * stride
        for first, second in ready:
            ends, middle = (anchors[first], anchors[second]), (first + second) // 2
            places = sorted(range(first + 1, second), key=lambda k: abs(k - middle))
            points = {}
            for k in places:
                points[k] = _certify(problem, Cs[k], *ends)
                if points[k].gap > tol:
                    guess = ends[0].solution.towards(ends[1].solution, _share(Cs[k], *ends))
                    waiting[k] = (
                        guess,
                        np.union1d(_set(problem, ends[1], ends[1].C), guess.columns),
                        0,
                    )
                    spans += [(a, b) for a, b in pairwise((first, k, second)) if b > a + 1]
                    break
            else:
                yield from points.items()
            worst = max(point.gap for point in points.values())
            fitting = log(ends[1].C / ends[0].C) * (BETWEEN_SHARE * tol / worst) ** (
                1 / STRIDE_POWER
            )
        stride = min(fitting, 2 * stride) if ready else 1.2 * stride
        wanted = {last, *waiting, *(k for span in spans for k in span)}
        anchors = {k: anchor for k, anchor in anchors.items() if k in wanted}


def _set(problem: Problem, anchor: Anchor, C: float, earlier: Anchor | None = None) -> np.ndarray:
    """The support, and the columns that may join it by C. The pull is about straight in C."""
    own, eagerness = anchor.solution.columns, anchor.eagerness
    if earlier is None or not earlier.C < anchor.C:
        eagerness = eagerness * (C / anchor.C)
    else:
        more = (anchor.pull - earlier.pull) * ((C - anchor.C) / (anchor.C - earlier.C))
        eagerness = np.maximum(eagerness, problem.penalty.eagerness(anchor.pull + more)[:, 0])
    near, room = np.flatnonzero(eagerness > NEAR), SET_GROWTH * len(own) + SET_MARGIN
    if len(near) > room:
        near = near[np.argpartition(eagerness[near], -room)[-room:]]
    return np.union1d(own, near)


def _extrapolated(trail: list[tuple[float, Solution]], C: float) -> Solution:
    (first, before), (second, last) = trail[0], trail[-1]
    if not first < second:
        return last
    return last.towards(before, -min(log(C / second) / log(second / first), 1.5))


def _share(C: float, first: Anchor, second: Anchor) -> float:
    """Squared loss would make the path straight in 1/C, and separable classes in ln C."""
    return (first.C**-0.5 - C**-0.5) / (first.C**-0.5 - second.C**-0.5) if C > first.C else 0.0


def _anchors(problem: Problem, Cs: list[float], solutions: list[Solution]) -> list[Anchor]:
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


def _certify(problem: Problem, C: float, first: Anchor, second: Anchor) -> Certified:
    """The point at C between two anchors, or at the one given twice."""
    solution, duals, share = first.solution, first.duals, 0.0
    if second is not first and C > first.C:
        # Shares straight in C keep each dual within what its row can have.
        solution = solution.towards(second.solution, _share(C, first, second))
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


def suits(problem: Problem, tol: float) -> bool:
    """Other paths are walked a fit at a time."""
    penalty, shape = problem.penalty, problem.design.shape
    plain = penalty.has_l1 and penalty.certifiable and not penalty.bounded and shape.n_lanes == 1
    plain = plain and problem.memory.block.cell_weights is None
    if not plain or tol < FINEST or costs.is_small(problem):
        return False
    return bool(
        np.min(problem.design.label_weights) > 0
        and problem.memory.block.matrix.norms.max() < costs.LARGEST_NORM
    )


def solve(problem: Problem, Cs: list[float], tol: float, intercept: float) -> list[Certified]:
    """A point for each of the rising `Cs`. Each thread follows a stretch of the path."""
    design = problem.memory
    count = min(threads.count(design.n_jobs, design.shape.work), 1 + len(Cs) // POINTS_PER_THREAD)
    cuts = [round(len(Cs) * (k / count) ** BALANCE) for k in range(count + 1)]
    _ = design.block.matrix.transposed  # made once, by all the threads

    def stretch(ends: tuple[int, int]) -> list[Certified]:
        points = dict(threads.watch(_follow(problem, Cs[slice(*ends)], tol, intercept)))
        return [points[k] for k in range(len(points))]

    with threads.serial_blas():
        return sum(threads.run(stretch, [(a, b) for a, b in pairwise(cuts) if a < b], count), [])
