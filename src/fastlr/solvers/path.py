"""A whole L1 path of one lane: some points are solved, and the rest interpolated."""

from dataclasses import replace
from itertools import count, pairwise
from math import exp, log
from typing import NamedTuple

import numpy as np

from fastlr.objective.problem import Problem
from fastlr.solvers import costs
from fastlr.solvers.anchors import Anchor, Certified, anchors_of, between, certify
from fastlr.solvers.homotopy import Solution, correct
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
# The stride grows by the first factor while nothing is interpolated, and at most by the second.
CREEP, LEAP = 1.2, 2
# A far point is approached in steps of this factor in C, each solved to this gap.
APPROACH, APPROACH_GAP = 3.0, 0.03
# After this many tries at one point, the rest of the stretch is left to single fits.
MOST_TRIES = 4
# The least `tol` that float32 columns can meet.
FINEST = 5e-7
# A thread must have this many points to repay its approach. Later points cost more, so a stretch
# ends at this power of its share of the threads.
POINTS_PER_THREAD, BALANCE = 12, 0.25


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


def solve(
    problem: Problem, Cs: list[float], tol: float, intercept: float
) -> list[Certified | None]:
    """For each of the rising `Cs`, a point within `tol` if one was found.

    `intercept` is the best with no coefficients. The problem's own C is ignored.
    """
    design = problem.memory
    parts = min(threads.count(design.n_jobs, design.shape.work), 1 + len(Cs) // POINTS_PER_THREAD)
    cuts = [round(len(Cs) * (k / parts) ** BALANCE) for k in range(parts + 1)]
    _ = design.block.matrix.transposed  # made once, by all the threads

    def follow(part: list[float]) -> list[Certified | None]:
        return _Stretch(problem, part, tol, _approach(problem, part[0], intercept)).follow()

    with threads.serial_blas():
        return sum(threads.run(follow, [Cs[a:b] for a, b in pairwise(cuts) if a < b], parts), [])


def _approach(problem: Problem, C: float, intercept: float) -> Anchor:
    """A rough solution not far below C, reached from zero coefficients in long steps."""
    offsets = problem.memory.block.offsets
    margins = np.full(problem.design.shape.n_rows, intercept) + (
        0 if offsets is None else offsets[:, 0]
    )
    (front,) = anchors_of(
        problem, [C], [Solution(np.empty(0, np.int64), np.empty(0), intercept, margins)]
    )
    front = front._replace(C=C / max(front.eagerness.max(), 1))
    while (nearer := front.C * APPROACH) < C:
        columns = _working_set(problem, front, nearer)
        rough = correct(replace(problem, C=nearer), front.solution, columns, APPROACH_GAP)
        (front,) = anchors_of(problem, [nearer], [rough])
    return front


class _Attempt(NamedTuple):
    guess: Solution
    columns: np.ndarray
    tries: int = 0


class _Stretch:
    """One thread's part of the path. A place is an index of its `Cs`."""

    def __init__(self, problem: Problem, Cs: list[float], tol: float, front: Anchor) -> None:
        self.problem, self.Cs, self.tol = problem, Cs, tol
        self.points: list[Certified | None] = [None] * len(Cs)
        self.last, self.stride = -1, FIRST_STRIDE  # the furthest place solved, and the next step
        self.trail = [(front.C, front.solution)]  # the last two solutions
        self.fronts = [front]  # the furthest anchors of the last two batches
        self.anchors: dict[int, Anchor] = {}
        self.waiting: dict[int, _Attempt] = {}  # places behind the front that are to be solved
        self.spans: list[tuple[int, int]] = []  # pairs of solved places with others between them

    def follow(self) -> list[Certified | None]:
        for _ in threads.watch(count()):
            if self.last == len(self.Cs) - 1 and not self.waiting:
                break
            batch = {place: self._solve(place, attempt) for place, attempt in self.waiting.items()}
            self._go_on(batch)
            if not self._certify(batch):
                break
            self._interpolate()
        return self.points

    def _solve(self, place: int, attempt: _Attempt) -> Solution:
        aim = SOLVED_SHARE * self.tol / (1 + attempt.tries)
        return correct(replace(self.problem, C=self.Cs[place]), attempt.guess, attempt.columns, aim)

    def _go_on(self, batch: dict[int, Solution]) -> None:
        """Add further points to the batch, for as far as the working set was forecast."""
        Cs, shape, begun = self.Cs, self.problem.design.shape, self.last
        end = min(BATCH_SPAN * self.trail[-1][0], Cs[-1])
        columns = _working_set(self.problem, self.fronts[-1], end, self.fronts[0])
        # Each point of a batch takes a few vectors, which should stay small beside the matrix.
        most = min(MOST_IN_A_BATCH, 1 + shape.nnz // (2 * shape.n_columns))
        while self.last < len(Cs) - 1 and len(batch) < most:
            reach = int(np.searchsorted(Cs, Cs[self.last] * exp(self.stride), "right")) - 1
            place = max(reach, self.last + 1) if self.last >= 0 else 0
            if Cs[place] > end and self.last > begun and len(columns) < shape.n_columns:
                break
            guess = _extrapolated(self.trail, Cs[place])
            columns = np.union1d(columns, guess.columns)
            batch[place] = self._solve(place, _Attempt(guess, columns))
            self._add_spans(self.last, place)
            self.trail, self.last = [self.trail[-1], (Cs[place], batch[place])], place

    def _add_spans(self, *places: int) -> None:
        self.spans += [(first, second) for first, second in pairwise(places) if second > first + 1]

    def _certify(self, batch: dict[int, Solution]) -> bool:
        """Keep the batch's good points, and have the others wait. False if one is hopeless."""
        found = anchors_of(self.problem, [self.Cs[place] for place in batch], [*batch.values()])
        tried, self.waiting = self.waiting, {}
        for place, anchor in zip(batch, found, strict=True):
            if place == self.last:
                self.fronts = [
                    self.fronts[-1] if self.fronts[-1].C < anchor.C else self.fronts[0],
                    anchor,
                ]
            point = certify(self.problem, anchor.C, anchor, anchor)
            if point.gap <= BETWEEN_SHARE * self.tol:
                self.anchors[place], self.points[place] = anchor, point
                continue
            tries = 1 + (tried[place].tries if place in tried else 0)
            if tries == MOST_TRIES:
                return False
            columns = _working_set(self.problem, anchor, anchor.C)
            self.waiting[place] = _Attempt(anchor.solution, columns, tries)
        return True

    def _interpolate(self) -> None:
        """Fill the spans whose ends are certified, and set the stride by how well that went."""
        spans, self.spans, stride = self.spans, [], CREEP * self.stride
        for first, second in spans:
            if first in self.anchors and second in self.anchors:
                fitting = (BETWEEN_SHARE * self.tol / self._fill(first, second)) ** (
                    1 / STRIDE_POWER
                )
                stride = fitting * log(self.Cs[second] / self.Cs[first]) or stride
            else:
                self.spans.append((first, second))
        self.stride = min(stride, LEAP * self.stride, log(APPROACH))
        wanted = {self.last, *(place for span in self.spans for place in span)}
        self.anchors = {place: self.anchors[place] for place in wanted & self.anchors.keys()}

    def _fill(self, first: int, second: int) -> float:
        """From the middle out, until a point has to be solved after all. Returns the worst gap."""
        low, high, worst = self.anchors[first], self.anchors[second], 0.0
        for place in sorted(range(first + 1, second), key=lambda k: abs(2 * k - first - second)):
            point = certify(self.problem, self.Cs[place], low, high)
            if not point.gap <= self.tol:
                guess = between(self.Cs[place], low, high)
                columns = np.union1d(_working_set(self.problem, high, high.C), guess.columns)
                self.waiting[place] = _Attempt(guess, columns)
                self._add_spans(first, place, second)
                return min(1.0, point.gap)
            self.points[place], worst = point, max(worst, point.gap)
        return worst


def _working_set(
    problem: Problem, anchor: Anchor, C: float, earlier: Anchor | None = None
) -> np.ndarray:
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
