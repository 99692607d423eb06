"""One fit from start to finish: set aside what needs no solving, run the plan, tidy the result."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import ceil, isinf
from time import perf_counter
from typing import Any

import numpy as np

from fastlr.data.design import Design, MemoryDesign
from fastlr.objective.penalty import Penalty
from fastlr.objective.problem import Problem
from fastlr.solvers import costs, select
from fastlr.solvers.progress import Progress
from fastlr.support import threads

HISTORY = np.dtype([("solver", "U18"), ("objective", "f8"), ("gap", "f8"), ("time", "f8")])
# The intercept of a label that never occurs: a probability of 1e-13.
NEVER = -30.0
# Labels that share a pass. Methods that visit rows or columns one by one take fewer, so that
# groups can run side by side and those that converge early stop early.
LANES_PER_GROUP, LANES_PER_SERIAL_GROUP = 32, 16
# A last step that moves margins against their labels by less than this share never ends.
SEPARATION_SLACK = 1e-3


@dataclass(frozen=True)
class Settings:
    """The objective and how to solve it. The caller has checked each value's own range."""

    C: float = 1.0
    l1_ratio: float = 0.0
    penalty_factor: Any = None  # one per column
    bounds: tuple[Any, Any] | None = None  # lower and upper: None, a number, or one per column
    fit_intercept: bool = True
    tol: float = 1e-4
    max_iter: int | None = None
    solver: str = "auto"
    seed: int = 0

    def problem(self, design: Design) -> Problem:
        n_columns = design.shape.n_columns
        factor = _per_column("penalty_factor", self.penalty_factor, 1.0, n_columns)
        lower, upper = (None, None) if self.bounds is None else self.bounds
        lower = _per_column("bounds", lower, -np.inf, n_columns)
        upper = _per_column("bounds", upper, np.inf, n_columns)
        if self.penalty_factor is not None and not np.all(np.isfinite(factor) & (factor >= 0)):
            raise ValueError("penalty_factor must be finite and not negative")
        if self.bounds is not None:
            if not np.all((lower <= upper) & (lower < np.inf) & (upper > -np.inf)):
                raise ValueError(
                    "bounds must be (lower, upper), with lower <= upper in each column"
                )
            if design.shape.softmax:
                raise ValueError('bounds do not apply to softmax; use multi_class="ovr"')
        if isinf(self.C):
            return Problem(design, 1.0, Penalty(0.0, 0.0, lower, upper), self.fit_intercept)
        l1, l2 = factor * float(self.l1_ratio), factor * (1 - float(self.l1_ratio))
        return Problem(design, float(self.C), Penalty(l1, l2, lower, upper), self.fit_intercept)


@dataclass
class Fit:
    coefficients: np.ndarray  # (columns + 1) × lanes, C-ordered, with the intercepts last
    gap: float  # the worst lane's
    converged: bool  # whether it ended within `tol`, or at rounding
    separable: bool  # whether there is no finite optimum
    solver: str  # the method that finished
    history: np.ndarray  # a `HISTORY` record for the start and for each iteration

    @property
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 0)


def fit(design: Design, settings: Settings, start: np.ndarray | None = None) -> Fit:
    """Solve from `start`, shaped like the coefficients, or else from the base rates."""
    shape = design.shape
    if start is not None and start.shape != (shape.n_columns + 1, shape.n_lanes):
        raise ValueError("the coefficients to start from do not match the columns and classes")
    with threads.serial_blas() if shape.work > costs.SMALL_DATA else nullcontext():
        if not (settings.fit_intercept and design.centred):
            return _fit_lanes(settings.problem(design), settings, start)
        centred, shift = design.centred
        start = None if start is None else shift.apply(start)
        result = _fit_lanes(settings.problem(centred), settings, start)
        return replace(result, coefficients=shift.undo(result.coefficients))


def _fit_lanes(problem: Problem, settings: Settings, start: np.ndarray | None) -> Fit:
    """Give constant labels a fixed intercept, and solve the others in groups."""
    design, shape, started = problem.design, problem.design.shape, perf_counter()
    positive, negative = design.label_weights
    if not (positive + negative).all():
        raise ValueError("there is nothing to learn from: every row has a weight of zero")
    varied = (positive > 0) & (negative > 0) | (not settings.fit_intercept)
    groups = _groups(problem, settings.solver, varied.nonzero()[0])

    def solve(group: np.ndarray) -> Fit:
        first = (
            np.zeros((shape.n_columns + 1, len(group))) if start is None else start.take(group, 1)
        )
        if start is not None and shape.softmax and problem.penalty.smooth:
            first -= first.mean(axis=1, keepdims=True)  # Newton's steps keep what classes share
        if not settings.fit_intercept:
            first[-1] = 0
        elif start is None:
            first[-1] = np.log(positive[group] / (1 if shape.softmax else negative[group]))
        return _solve(replace(problem, design=design.with_lanes(group)), first, settings, started)

    if len(groups) == 1 and varied.all():
        return solve(groups[0])
    coefficients = np.zeros((shape.n_columns + 1, shape.n_lanes))
    coefficients[-1] = np.where(positive > 0, -NEVER, NEVER)

    def solve_in_place(group: np.ndarray) -> Fit:
        part = solve(group)
        unbroken = group[-1] - group[0] < len(group)  # a slice is copied many times faster
        coefficients[:, slice(group[0], group[-1] + 1) if unbroken else group] = part.coefficients
        return replace(part, coefficients=coefficients)

    count = threads.count(design.n_jobs, shape.work) if isinstance(design, MemoryDesign) else 1
    fits = threads.run(solve_in_place, groups, count if len(groups) >= count else 1)
    return combine(coefficients, fits)


def _per_column(name: str, given: Any, default: float, n_columns: int) -> Any:
    if given is None:
        return default
    values = np.asarray(given, np.float64)
    if values.shape not in ((), (n_columns,)):
        raise ValueError(f"{name} has shape {values.shape}; X has {n_columns} columns")
    return values[:, None] if values.ndim else float(values)


def _groups(problem: Problem, solver: str, lanes: np.ndarray) -> list[np.ndarray]:
    """The lanes that are solved together."""
    design = problem.design
    if problem.softmax or len(lanes) <= 1:
        return [lanes] if len(lanes) else []
    parts = ceil(len(lanes) / LANES_PER_GROUP)
    if isinstance(design, MemoryDesign):
        first = select.plan(problem)[0][0] if solver == "auto" else solver
        if first in ("dual-cd", "prox-newton"):
            count = threads.count(design.n_jobs, design.shape.work)
            parts = max(ceil(len(lanes) / LANES_PER_SERIAL_GROUP), min(count, len(lanes)))
    width = ceil(len(lanes) / parts)
    width += -width % 4 if width > 8 else 0  # whole SIMD registers
    return [lanes[first : first + width] for first in range(0, len(lanes), width)]


def _solve(problem: Problem, coefficients: np.ndarray, settings: Settings, started: float) -> Fit:
    penalty, size = problem.penalty, 1 if problem.softmax else coefficients.shape[1]
    if penalty.bounded:
        coefficients[:-1] = penalty.clip(coefficients[:-1])
    small, forced = costs.is_small(problem), settings.solver != "auto"
    progress = Progress(size, settings.tol, settings.max_iter, small, settings.seed)
    progress.started = started
    steps = select.plan(problem, settings.solver)
    if small and forced:
        steps += select.plan(problem)
    for name, solver in steps:
        if progress.done.all() or progress.exhausted:
            break
        # First-order methods only get close; a second-order one then goes on to rounding.
        progress.exact = small and name in ("newton", "cholesky", "prox-newton")
        progress.begin(name)
        coefficients = solver(problem, coefficients, progress)
        if small and not progress.exact and not progress.exhausted:
            progress.done[:] = False

    separable = False
    if not penalty.certifiable and progress.step is not None:
        endless = problem.separates(progress.step, SEPARATION_SLACK)
        separable = bool((endless | problem.separates(coefficients, slack=0)).any())
    if problem.softmax:
        coefficients[-1] -= coefficients[-1].mean()
        if progress.solver != "dual-cd":  # whose coefficients sum to zero by construction
            rows = np.flatnonzero(coefficients[:-1].any(axis=1))
            coefficients[rows] -= penalty.take(rows).common_part(coefficients[rows])
    gap = min(float(progress.gap.max()), 1.0)
    converged = bool(progress.done.all()) or gap <= settings.tol
    name = settings.solver if forced else progress.solver
    return Fit(coefficients, gap, converged, separable, name, np.array(progress.history, HISTORY))


def combine(coefficients: np.ndarray, fits: list[Fit]) -> Fit:
    """Several groups' fits as one, in which a group that has finished keeps its last record."""
    if not fits:
        return Fit(coefficients, 0.0, True, False, "none", np.empty(0, HISTORY))
    longest = max(fits, key=lambda part: part.n_iter)
    history, steps = longest.history.copy(), np.arange(longest.n_iter + 1)
    records = np.array([part.history[np.minimum(steps, part.n_iter)] for part in fits])
    history["objective"] = records["objective"].sum(axis=0)
    history["gap"], history["time"] = records["gap"].max(axis=0), records["time"].max(axis=0)
    gap, converged = max(part.gap for part in fits), all(part.converged for part in fits)
    separable = any(part.separable for part in fits)
    return Fit(coefficients, gap, converged, separable, longest.solver, history)
