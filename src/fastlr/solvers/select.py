"""Which methods to try, in order. Each hands over, warm, to the next if its progress is poor."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlr.data.design import MemoryDesign
from fastlr.objective.problem import Problem
from fastlr.solvers import cholesky, costs, dual, newton, prox_newton, textbook
from fastlr.solvers.progress import Progress

Solver = Callable[[Problem, np.ndarray, Progress], np.ndarray]

SOLVERS: dict[str, Callable[..., np.ndarray]] = {
    "dual-cd": dual.solve,
    "newton": newton.solve,
    "cholesky": cholesky.solve,
    "prox-newton": prox_newton.solve,
    "gradient-descent": textbook.gradient_descent,
    "conjugate-gradient": textbook.conjugate_gradient,
    "l-bfgs": textbook.l_bfgs,
}

# With more rows than columns, the dual's epochs grow with C·|x|²·p·(1 − p); past this, Newton wins.
STIFF = 2
# Epochs that the dual may still need before Newton is the better bet, on tall and on wide data.
TALL_PATIENCE, WIDE_PATIENCE = 30, 300
# The dual computes in float32.
LARGEST_DUAL_NORM = 1e24


def plan(problem: Problem, name: str = "auto") -> list[tuple[str, Solver]]:
    if name != "auto":
        if reason := _objection(problem, name):
            raise ValueError(f'solver="{name}" {reason}; use solver="auto"')
        return [(name, SOLVERS[name])]
    shape, penalty = problem.design.shape, problem.penalty
    patience = costs.cholesky_in_passes(problem)
    last: list[tuple[str, Solver]] = [("cholesky", cholesky.solve)] if patience < np.inf else []
    if patience <= costs.CHEAP_CHOLESKY:
        return last
    if not (penalty.smooth or _objection(problem, "prox-newton")):
        return [("prox-newton", prox_newton.solve)]
    steps: list[tuple[str, Solver]] = [("newton", partial(newton.solve, patience=patience)), *last]
    if not _objection(problem, "dual-cd") and _suits_dual(problem):
        epochs = WIDE_PATIENCE if shape.n_columns >= shape.n_rows else TALL_PATIENCE
        steps.insert(0, ("dual-cd", partial(dual.solve, patience=min(epochs, 5 * patience))))
    return steps


def _objection(problem: Problem, name: str) -> str | None:
    """Why this method cannot solve the problem."""
    penalty, design = problem.penalty, problem.design
    if name in ("dual-cd", "prox-newton") and not isinstance(design, MemoryDesign):
        return "needs the rows in memory"
    if name == "dual-cd":
        assert isinstance(design, MemoryDesign)
        if not (penalty.smooth and isinstance(penalty.l2, float) and penalty.l2 == 1):
            return "needs a plain L2 penalty, with no penalty_factor or bounds"
        if design.block.matrix.norms.max() > LARGEST_DUAL_NORM:
            return "cannot hold values as large as these"
    if name == "cholesky" and costs.cholesky_step(problem) == np.inf:
        return f"would need too large a Hessian for {design.shape.n_columns:,} columns"
    if name in ("conjugate-gradient", "l-bfgs") and penalty.has_l1:
        return "cannot take an L1 penalty"
    if name == "conjugate-gradient" and penalty.bounded:
        return "cannot take bounds"
    return None


def _suits_dual(problem: Problem) -> bool:
    design, shape = problem.design, problem.design.shape
    assert isinstance(design, MemoryDesign)
    matrix = design.block.matrix
    if shape.n_columns >= shape.n_rows:
        return True
    if shape.ones and matrix.norms.min() == matrix.norms.max():
        return False  # one-hot fields, which Newton's preconditioner all but inverts
    positive, negative = design.label_weights
    variance = (positive * negative / (positive + negative)).max() / shape.n_rows
    spread = (1 - shape.n_columns / shape.n_rows) ** 2
    return bool(problem.C * matrix.norms.mean() * variance * spread <= STIFF)
