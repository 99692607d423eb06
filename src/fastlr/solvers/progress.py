"""When to stop, and the record of how a fit got there."""

from dataclasses import dataclass, field
from math import inf
from time import perf_counter

import numpy as np

from fastlr.objective.problem import GAP_FLOOR, Point

# A relative change of the objective that float64 can barely tell from rounding.
ROUNDING = 1e-13
# With no certificate, the decrement must fall this far below `tol`. It is only an estimate, and
# one extreme row on its way into the loss's tail can keep it small while hiding a better fit.
CAUTION = 1e-8
# At a stall, a decrement this small means that rounding, not the solver, holds the gap up.
SETTLED = 1e-9
# Iterations in a row in which the gap may fail to halve.
SLOW_LIMIT = 300


@dataclass
class Progress:
    """Shared by the solvers that take turns at one fit. Arrays have an entry per problem."""

    size: int
    tol: float
    max_iter: int | None = None
    exact: bool = False  # go on to rounding, whatever `tol` says
    seed: int = 0
    idle_limit: int = 3  # iterations in a row in which neither the objective nor the gap improves
    started: float = field(default_factory=perf_counter)

    def __post_init__(self) -> None:
        self.history: list[tuple[str, float, float, float]] = []
        self.solver = ""
        self.objective = self.gap = np.full(self.size, np.inf)
        self.done = np.zeros(self.size, bool)
        self.step: np.ndarray | None = None  # the last one, to tell separable classes by
        self.begin("")

    def begin(self, solver: str) -> None:
        """Hand over to another solver, which may succeed where the last one stalled."""
        self.solver, self.pending = solver, ~self.done
        self._watches = [_Watch() for _ in range(self.size)]

    @property
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 0)

    @property
    def target(self) -> float:
        return 0.0 if self.exact else self.tol

    @property
    def exhausted(self) -> bool:
        return bool(self.history) and self.max_iter is not None and self.n_iter >= self.max_iter

    @property
    def finished(self) -> bool:
        """Whether the present solver should return."""
        return self.exhausted or not self.pending.any()

    def sufficient(self, point: Point) -> np.ndarray:
        """The share of a step's squared error that may be left, for the target still to be met."""
        share = np.minimum(0.3 * self.target / np.minimum(point.gap, 1), 0.3)
        penalty = point.problem.penalty  # under pure L1 the gap is linear in the error
        return penalty.certifiable * (share if penalty.has_l2 else share**2)

    def start(self, objective: np.ndarray, gap: np.ndarray) -> None:
        """Note the point that a solver starts from."""
        self.objective, self.gap = objective, np.where(self.done, self.gap, gap)
        self.done = self.done | (gap <= self.target)
        self.pending = ~self.done
        if not self.history:
            self._record()

    def advance(
        self, objective: np.ndarray, gap: np.ndarray, decrement: np.ndarray | None = None
    ) -> None:
        """Note an iteration. `decrement` is the relative decrease that Newton's model promised."""
        self.gap, self.pending = self.gap.copy(), self.pending.copy()
        for k in self.pending.nonzero()[0].tolist():
            fell = objective[k] < self.objective[k] * (1 - ROUNDING)
            stalled = self._watches[k].stalls(fell, float(gap[k]), self.idle_limit)
            promised = inf if decrement is None else float(decrement[k])
            self.gap[k], self.done[k] = self._judge(float(gap[k]), promised, stalled)
            self.pending[k] = not (self.done[k] or stalled)
        self.objective = objective
        self._record()

    def _judge(self, gap: float, decrement: float, stalled: bool) -> tuple[float, bool]:
        """One problem's gap as it is to be reported, and whether the problem is solved."""
        if gap <= self.target or (gap <= self.tol and decrement <= ROUNDING):
            return gap, True
        estimate, settled = max(decrement, 0) + GAP_FLOOR, stalled and decrement <= SETTLED
        if gap == inf:
            return estimate, settled or decrement <= max(CAUTION * min(self.target, 0.01), ROUNDING)
        return estimate if settled and gap > self.tol else gap, settled

    def _record(self) -> None:
        # The objective is never negative, so a relative gap of 1 always holds.
        objective, gap = sum(self.objective.tolist()), min(max(self.gap.tolist()), 1.0)
        self.history.append((self.solver, objective, gap, perf_counter() - self.started))


class _Watch:
    """Counts the iterations in which one problem gets nowhere."""

    best, idle, slow = inf, 0, 0

    def stalls(self, objective_fell: bool, gap: float, idle_limit: int) -> bool:
        if gap < 0.5 * self.best:
            self.best, self.idle, self.slow = gap, 0, 0
        else:
            self.idle, self.slow = 0 if objective_fell else self.idle + 1, self.slow + 1
        return self.idle >= idle_limit or self.slow >= SLOW_LIMIT
