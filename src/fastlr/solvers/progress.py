"""When to stop, and the record of how a fit got there."""

from dataclasses import dataclass, field
from math import inf
from time import perf_counter
from typing import NamedTuple

import numpy as np

from fastlr.objective.problem import GAP_FLOOR, Point

HISTORY = np.dtype([("solver", "U18"), ("objective", "f8"), ("gap", "f8"), ("time", "f8")])
# A relative change of the objective that float64 can barely tell from rounding.
ROUNDING = 1e-13
# With no certificate, the decrement must fall this far below `tol`. It is only an estimate, and
# one extreme row on its way into the loss's tail can keep it small while hiding a better fit.
DECREMENT_MARGIN = 1e-8
# A decrement below this is negligible. So, at a stall, is one below this share of `tol`: rounding,
# not the solver, then holds the gap up.
NEGLIGIBLE, STALLED_SHARE = 1e-9, 0.01
# Iterations in a row in which nothing may improve; and in which the gap may fail to halve, and the
# objective to lose the last share.
IDLE_LIMIT, SLOW_LIMIT, HEADWAY = 3, 300, 0.01


class Stop(NamedTuple):
    """When a method is to return."""

    tol: float
    max_iter: int | None = None  # of all the methods together
    exact: bool = False  # go on to rounding, whatever `tol` says
    worst_start: float = inf  # an objective above this is not worth going on from


class BadStart(Exception):
    pass


class Estimate(NamedTuple):
    """What stands in for a gap where there is none. Both are shares of the objective."""

    decrement: np.ndarray  # the decrease that Newton's model promised
    rounding: np.ndarray


@dataclass
class History:
    """A `HISTORY` record for the start and for each iteration."""

    started: float = field(default_factory=perf_counter)
    records: list[tuple[str, float, float, float]] = field(default_factory=list)

    def add(self, solver: str, objective: list[float], gap: list[float]) -> None:
        # The objective is never negative, so a relative gap of 1 always holds.
        worst, time = min(max(gap), 1.0), perf_counter() - self.started
        self.records.append((solver, sum(objective), worst, time))


class Progress:
    """How far a fit has come, which only these methods change. Arrays have an entry per problem.

    A problem that is `done` keeps its `gap`, and so its coefficients must not move.
    """

    def __init__(self, size: int, stop: Stop, history: History, solver: str = "") -> None:
        self.size, self.stop, self.history = size, stop, history
        self.target = 0.0 if stop.exact else stop.tol
        self.at_a_stall = max(NEGLIGIBLE, STALLED_SHARE * min(stop.tol, 0.01))
        self.objective = self.gap = np.full(size, inf)
        self.done = np.zeros(size, bool)
        self.step: np.ndarray | None = None  # the last one, to tell separable classes by
        self.hand_over(solver)

    def hand_over(self, solver: str, patience: float = inf, idle_limit: int = IDLE_LIMIT) -> None:
        """To another method, which may succeed where the last one stalled.

        `patience` is how many passes it may still need before it hands over in turn.
        """
        self.solver, self.patience, self.pending = solver, patience, ~self.done
        self._stalls = [_Stall(idle_limit) for _ in range(self.size)]

    @property
    def n_iter(self) -> int:
        return max(len(self.history.records) - 1, 0)

    @property
    def exhausted(self) -> bool:
        return self.stop.max_iter is not None and len(self.history.records) > self.stop.max_iter

    @property
    def finished(self) -> bool:
        """Whether the present method should return."""
        return self.exhausted or not self.pending.any()

    def sufficient(self, point: Point) -> np.ndarray:
        """The share of a step's squared error that may be left, for the target still to be met."""
        share = np.minimum(0.3 * self.target / np.minimum(point.gap, 1), 0.3)
        penalty = point.problem.penalty  # under pure L1 the gap is linear in the error
        return penalty.certifiable * (share if penalty.has_l2 else share**2)

    def rests_on(self, point: Point, step: np.ndarray | None = None) -> np.ndarray:
        """Where this step, or any small enough, may be read as convergence for want of a gap."""
        idle = [stall.idle > 0 for stall in self._stalls]
        if point.problem.penalty.certifiable and not any(idle):
            return np.zeros(self.size, bool)
        most = np.where(idle, self.at_a_stall, np.where(point.gap == inf, NEGLIGIBLE, -inf))
        promised = 0 if step is None else point.decrease(step)
        return self.pending & (point.gap > self.stop.tol) & (promised <= most * point.objective)

    def start(self, objective: np.ndarray, gap: np.ndarray) -> None:
        """Note the point that the method starts from."""
        self._check_start(objective.max())
        self.objective, self.gap = objective, np.where(self.done, self.gap, gap)
        self.close(gap <= self.target)
        if not self.history.records:
            self.history.add(self.solver, objective.tolist(), self.gap.tolist())

    def replay(self, records: list[tuple[float, float]], point: Point) -> None:
        """Note the objectives and estimated gaps of steps taken elsewhere, and where they led."""
        for objective, gap in [*records, (point.objective[0], point.gap[0])]:
            self._check_start(objective)
            self.history.add(self.solver, [objective], [gap])
        self.objective, self.gap = point.objective, point.gap

    def _check_start(self, objective: float) -> None:
        if not (self.history.records or objective <= self.stop.worst_start):
            raise BadStart

    def close(self, problems: np.ndarray) -> None:
        """These need no more solving."""
        self.done, self.pending = self.done | problems, self.pending & ~problems

    def advance(
        self,
        objective: np.ndarray,
        gap: np.ndarray,
        estimate: Estimate | None = None,
        step: np.ndarray | None = None,
        all_moved: bool = False,
    ) -> None:
        """Note an iteration."""
        moved = self.pending | all_moved
        if step is not None:
            self.step = step if self.step is None else np.where(moved, step, self.step)
        self.gap, self.done, self.pending = self.gap.copy(), self.done.copy(), moved.copy()
        for k in moved.nonzero()[0].tolist():
            stall = self._stalls[k]
            stall.note(float(self.objective[k]), float(objective[k]), float(gap[k]))
            decrement, rounding = (float(part[k]) for part in estimate) if estimate else (inf, 0)
            self.gap[k], self.done[k] = self._judge(float(gap[k]), decrement, rounding, stall)
            self.pending[k] = not (self.done[k] or stall.is_idle or stall.is_slow)
        self.objective = objective
        self.history.add(self.solver, objective.tolist(), self.gap.tolist())

    def _judge(
        self, gap: float, decrement: float, rounding: float, stall: "_Stall"
    ) -> tuple[float, bool]:
        """One problem's gap as it is to be reported, and whether the problem is solved."""
        if gap <= self.target or (gap <= self.stop.tol and decrement <= ROUNDING):
            return gap, True
        estimate = max(decrement, 0) + rounding + GAP_FLOOR
        rounded = stall.is_idle and decrement <= self.at_a_stall
        if gap == inf:
            enough = max(DECREMENT_MARGIN * min(self.target, 0.01), ROUNDING)
            solved = rounded or decrement <= enough
            return estimate if solved or not (stall.is_idle or stall.is_slow) else inf, solved
        return estimate if rounded and gap > self.stop.tol else gap, rounded


class _Stall:
    """Counts the iterations in which one problem gets nowhere."""

    best_gap = marked_objective = inf
    idle = slow = 0
    is_idle = is_slow = False

    def __init__(self, idle_limit: int) -> None:
        self.idle_limit = idle_limit

    def note(self, before: float, objective: float, gap: float) -> None:
        self.idle = 0 if objective < before * (1 - ROUNDING) else self.idle + 1
        self.slow += 1
        if gap < 0.5 * self.best_gap or objective < (1 - HEADWAY) * self.marked_objective:
            self.best_gap, self.marked_objective = min(gap, self.best_gap), objective
            self.idle = self.slow = 0
        self.is_idle, self.is_slow = self.idle >= self.idle_limit, self.slow >= SLOW_LIMIT
