"""Which methods to try, in order. Each hands over, warm, to the next if its progress is poor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from fastlr.data.design import MemoryDesign
from fastlr.objective.problem import Problem
from fastlr.solvers import cholesky, costs, dual, newton, prox_newton, textbook
from fastlr.solvers.coordinate import CoordinateStep
from fastlr.solvers.descent import Steps
from fastlr.solvers.progress import IDLE_LIMIT, Progress
from fastlr.support import threads
from fastlr.support.errors import InputError, Option


class Method(NamedTuple):
    """A solver, and what it needs."""

    name: str
    solve: Callable[[Problem, np.ndarray, Progress], np.ndarray]
    second_order: bool = False  # whether it can go on to rounding
    in_memory: bool = False  # whether it visits single rows or columns
    takes_l1: bool = True
    takes_bounds: bool = True
    limit: Callable[[Problem], str | None] = lambda _: None  # any other objection
    patience: float = inf  # these two are as in `Progress.hand_over`
    idle_limit: int = IDLE_LIMIT

    def objection(self, problem: Problem) -> str | None:
        """Why it cannot solve the problem."""
        if self.in_memory and not isinstance(problem.design, MemoryDesign):
            return "needs the rows in memory"
        if self.in_memory and problem.memory.block.cell_weights is not None:
            return "takes labels with weights of their own one at a time"
        if problem.penalty.has_l1 and not self.takes_l1:
            return "cannot take an L1 penalty"
        if problem.penalty.bounded and not self.takes_bounds:
            return "cannot take bounds"
        return self.limit(problem)


def _on_working_set(problem: Problem) -> list[tuple[Steps, float]]:
    """The ways of finding proximal Newton's step that take turns, each with its patience."""
    passes, shape = costs.cholesky_in_passes(problem), problem.design.shape
    last: list[tuple[Steps, float]] = [(cholesky.CholeskyStep, inf)] if passes < inf else []
    if passes <= costs.CHEAP_CHOLESKY:
        return last
    ways: list[Steps] = [CoordinateStep, newton.NewtonStep]
    # Sweeps miss what must move together: a one-hot field's columns, or a column's many classes.
    many = shape.softmax and shape.n_lanes >= costs.MANY_CLASSES
    many = many and shape.n_rows >= costs.ROWS_FOR_MANY_CLASSES * shape.n_columns
    if many or (shape.n_rows > shape.n_columns and problem.design.fields):
        ways.reverse()
    return [(way, min(passes, costs.WORKING_SET_PATIENCE)) for way in ways] + last


_prox_newton = partial(prox_newton.solve, choose=_on_working_set)
_textbook = partial(Method, takes_l1=False, idle_limit=textbook.IDLE_LIMIT)
METHODS = (
    DUAL := Method("dual-cd", dual.solve, in_memory=True, limit=dual.limit),
    NEWTON := Method("newton", newton.solve, second_order=True),
    CHOLESKY := Method("cholesky", cholesky.solve, second_order=True, limit=cholesky.limit),
    PROX_NEWTON := Method("prox-newton", _prox_newton, second_order=True, in_memory=True),
    _textbook("gradient-descent", textbook.gradient_descent, takes_l1=True),
    _textbook("conjugate-gradient", textbook.conjugate_gradient, takes_bounds=False),
    _textbook("l-bfgs", textbook.l_bfgs),
)
SOLVERS = {method.name: method for method in METHODS}


def plan(problem: Problem, name: str = "auto") -> list[Method]:
    if name != "auto":
        if reason := SOLVERS[name].objection(problem):
            raise InputError(Option("solver", name), f" {reason}; use ", Option("solver", "auto"))
        return [SOLVERS[name]]
    shape, passes = problem.design.shape, costs.cholesky_in_passes(problem)
    last = [CHOLESKY] if passes < inf else []
    if passes <= costs.CHEAP_CHOLESKY:
        return last
    if not (problem.penalty.smooth or PROX_NEWTON.objection(problem)):
        return [PROX_NEWTON]
    methods = [NEWTON._replace(patience=passes), *last]
    if not DUAL.objection(problem) and _suits_dual(problem):
        epochs = costs.WIDE_PATIENCE if shape.n_columns >= shape.n_rows else costs.TALL_PATIENCE
        methods.insert(0, DUAL._replace(patience=min(epochs, costs.CHOLESKY_STEPS * passes)))
    return methods


def _suits_dual(problem: Problem) -> bool:
    shape, norms = problem.design.shape, problem.memory.block.matrix.norms
    if shape.n_columns >= shape.n_rows:
        return True
    if costs.prunes(problem) and shape.n_rows >= costs.TURNED_ROWS_PER_COLUMN * shape.n_columns:
        return False  # as quick on one thread, and Newton's method uses them all
    if shape.n_rows >= costs.VERY_TALL * shape.n_columns:
        return False
    if shape.ones and norms.min() == norms.max():
        return False  # one-hot fields, which Newton's preconditioner all but inverts
    positive, negative = problem.design.label_weights
    variance = (positive * negative / (positive + negative)).max() / shape.n_rows
    spread = (1 - shape.n_columns / shape.n_rows) ** 2
    lead = max(len(problem.memory.runs) / costs.DUAL_THREADS, 1)  # of Newton's passes, in threads
    return bool(problem.C * norms.mean() * variance * spread * lead**2 <= costs.STIFF)


def groups(problem: Problem, name: str, lanes: np.ndarray) -> tuple[list[np.ndarray], int]:
    """The lanes that are solved together, and how many such groups run side by side."""
    design = problem.design
    if problem.softmax or len(lanes) <= 1:
        return [lanes] if len(lanes) else [], 1
    parts, count, serial = ceil(len(lanes) / costs.LANES_PER_GROUP), 1, False
    if isinstance(design, MemoryDesign):
        count = threads.count(design.n_jobs, design.shape.work)
        together = costs.LANES_PER_SERIAL_GROUP
        if design.block.cell_weights is not None:  # which, for one lane, are the rows' weights
            problem, together = replace(problem, design=design.with_lanes(lanes[:1])), 1
        if serial := (plan(problem)[0] if name == "auto" else SOLVERS[name]).in_memory:
            parts = max(ceil(len(lanes) / together), min(count, len(lanes)))
    width = ceil(len(lanes) / parts)
    width += -width % 4 if width > 8 else 0  # whole SIMD registers
    cut = [lanes[first : first + width] for first in range(0, len(lanes), width)]
    return cut, count if serial or len(cut) >= count else 1
