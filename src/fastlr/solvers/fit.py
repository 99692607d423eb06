"""One fit from start to finish: set aside what needs no solving, run the plan, tidy the result."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from math import inf, isinf, log
from time import perf_counter
from typing import Any

import numpy as np

from fastlr.data.design import Design
from fastlr.objective.penalty import Penalty
from fastlr.objective.problem import Problem
from fastlr.solvers import costs, select
from fastlr.solvers.costs import LANES_PER_GROUP as LANES_PER_GROUP
from fastlr.solvers.progress import HISTORY, BadStart, History, Progress, Stop
from fastlr.support import threads
from fastlr.support.errors import InputError, Option

# The intercept of a label that never occurs: a probability of 1e-13.
NEVER = -30.0
# A last step that moves margins against their labels by less than this share never ends.
SEPARATION_SLACK = 1e-3
# A warm start is dropped if its objective is this many times that of guessing blindly.
WORSE_THAN_BLIND = 3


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
            raise InputError(Option("penalty_factor"), " must be finite and not negative")
        if self.bounds is not None:
            if not np.all((lower <= upper) & (lower < np.inf) & (upper > -np.inf)):
                rule = " must be (lower, upper), with lower <= upper in each column"
                raise InputError(Option("bounds"), rule)
            if design.shape.softmax:
                ovr = Option("multi_class", "ovr")
                raise InputError(Option("bounds"), " do not apply to softmax; use ", ovr)
        C, factor = (1.0, 0.0) if isinf(self.C) else (float(self.C), factor)
        l1, l2 = factor * float(self.l1_ratio), factor * (1 - float(self.l1_ratio))
        return Problem(design, C, Penalty(l1, l2, lower, upper), self.fit_intercept, self.seed)


@dataclass
class Fit:
    coefficients: np.ndarray  # (columns + 1) × lanes, C-ordered, with the intercepts last
    gap: float  # the worst lane's
    converged: bool  # whether it ended within `tol`, or at rounding
    separable: bool  # whether there is no finite optimum
    solver: str  # the method that finished
    history: np.ndarray  # a `HISTORY` record for the start and for each iteration
    skipped: np.ndarray  # whether each lane's label is constant, and its intercept ±`NEVER`

    @property
    def n_iter(self) -> int:
        return max(len(self.history) - 1, 0)


def fit(design: Design, settings: Settings, start: np.ndarray | None = None) -> Fit:
    """Solve from `start`, shaped like the coefficients, or else from the base rates."""
    shape = design.shape
    if start is not None and start.shape != (shape.n_columns + 1, shape.n_lanes):
        raise ValueError("the coefficients to start from do not match the columns and classes")
    large = max(shape.work, shape.n_columns**2) > costs.SMALL_DATA
    with threads.serial_blas() if large else nullcontext():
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
    if not (positive + negative).any():
        raise ValueError("there is nothing to learn from: every row has a weight of zero")
    varied = (np.minimum if settings.fit_intercept else np.maximum)(positive, negative) > 0
    groups, side_by_side = select.groups(problem, settings.solver, varied.nonzero()[0])

    def solve_group(group: np.ndarray) -> Fit:
        part = replace(problem, design=design.with_lanes(group))
        if start is not None:
            first = start.take(group, 1)
            if shape.softmax and problem.penalty.smooth:
                first -= first.mean(axis=1, keepdims=True)  # Newton's steps keep what classes share
            first[-1] *= settings.fit_intercept
            classes = len(group) if shape.softmax else 2
            blind = problem.C * (positive + negative)[group].max() * log(classes)
            with suppress(BadStart):
                warm = _run_plan(part, first, settings, History(started), WORSE_THAN_BLIND * blind)
                if warm.converged or warm.n_iter == settings.max_iter:
                    return warm
        first = np.zeros((shape.n_columns + 1, len(group)))
        if settings.fit_intercept:
            first[-1] = np.log(positive[group] / (1 if shape.softmax else negative[group]))
        return _run_plan(part, first, settings, History(started))

    if len(groups) == 1 and varied.all():
        return solve_group(groups[0])
    coefficients = np.zeros((shape.n_columns + 1, shape.n_lanes))
    coefficients[-1] = np.where(positive > 0, -NEVER, NEVER)

    def solve_in_place(group: np.ndarray) -> Fit:
        part = solve_group(group)
        unbroken = group[-1] - group[0] < len(group)  # a slice is copied many times faster
        coefficients[:, slice(group[0], group[-1] + 1) if unbroken else group] = part.coefficients
        return replace(part, coefficients=coefficients)

    fits = threads.run(solve_in_place, groups, side_by_side)
    return combine(coefficients, fits, skipped=~varied)


def _per_column(name: str, given: Any, default: float, n_columns: int) -> Any:
    if given is None:
        return default
    values = np.asarray(given, np.float64)
    if values.shape not in ((), (n_columns,)):
        raise InputError(Option(name), f" has shape {values.shape}; X has {n_columns} columns")
    return values[:, None] if values.ndim else float(values)


def _run_plan(
    problem: Problem,
    coefficients: np.ndarray,
    settings: Settings,
    history: History,
    worst_start: float = inf,
) -> Fit:
    penalty, size = problem.penalty, 1 if problem.softmax else coefficients.shape[1]
    if penalty.bounded:
        coefficients[:-1] = penalty.clip(coefficients[:-1])

    def run(methods: list[select.Method], start: np.ndarray, exact: bool) -> tuple[Any, Progress]:
        progress = Progress(
            size, Stop(settings.tol, settings.max_iter, exact, worst_start), history
        )
        for method in methods:
            progress.hand_over(method.name, method.patience, method.idle_limit)
            start = method.solve(problem, start, progress)
            if progress.done.all() or progress.exhausted:
                break
        return start, progress

    # Users compare small fits digit by digit, so those go on to rounding. A first-order method only
    # gets close, and second-order ones then polish what it found.
    methods, small = select.plan(problem, settings.solver), costs.is_small(problem)
    polish = small and not methods[0].second_order
    first = methods[:1] if polish else methods
    coefficients, progress = run(first, coefficients, exact=small and not polish)
    if small and (polish or not progress.done.all()) and not progress.exhausted:
        second_order = [method for method in select.plan(problem) if method.second_order]
        coefficients, progress = run(second_order, coefficients, exact=True)

    separable = False
    if not penalty.certifiable and progress.step is not None:
        endless = problem.separates(progress.step, SEPARATION_SLACK)
        separable = bool((endless | problem.separates(coefficients, slack=0)).any())
    if problem.softmax:
        coefficients[-1] -= coefficients[-1].mean()
        if progress.solver != select.DUAL.name:  # whose coefficients sum to zero by construction
            rows = np.flatnonzero(coefficients[:-1].any(axis=1))
            coefficients[rows] -= penalty.take(rows).common_part(coefficients[rows])
    gap = min(float(progress.gap.max()), 1.0)
    return Fit(
        coefficients,
        gap,
        converged=bool(progress.done.all()) or gap <= settings.tol,
        separable=separable,
        solver=history.records[-1][0],
        history=np.array(history.records, HISTORY),
        skipped=np.zeros(coefficients.shape[1], bool),
    )


def combine(coefficients: np.ndarray, fits: list[Fit], skipped: np.ndarray | None = None) -> Fit:
    """Several groups' fits as one, in which a group that has finished keeps its last record.

    Unless `skipped` is given, the fits' lanes are taken to lie side by side.
    """
    history = np.empty(0, HISTORY)
    if fits:
        history = max(fits, key=lambda part: part.n_iter).history.copy()
        steps = np.arange(len(history))
        records = np.array([part.history[np.minimum(steps, part.n_iter)] for part in fits])
        history["objective"] = records["objective"].sum(axis=0)
        history["gap"], history["time"] = records["gap"].max(axis=0), records["time"].max(axis=0)
    return Fit(
        coefficients,
        gap=max((part.gap for part in fits), default=0.0),
        converged=all(part.converged for part in fits),
        separable=any(part.separable for part in fits),
        solver=str(history["solver"][-1]) if len(history) else "none",
        history=history,
        skipped=np.concatenate([part.skipped for part in fits]) if skipped is None else skipped,
    )
