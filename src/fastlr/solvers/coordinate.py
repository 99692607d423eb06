"""The proximal Newton step by coordinate descent (Yuan, Ho and Lin 2012)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.kernels import core
from fastlr.objective.penalty import LOWER, UPPER
from fastlr.objective.problem import Point, Problem
from fastlr.solvers import cholesky, costs
from fastlr.solvers.preconditioner import CANCELLED
from fastlr.solvers.progress import Progress

# Sweeps for one step. If they do not suffice, about this many variables are then solved exactly.
MOST_SWEEPS, BLOCK = 15, 400
# Once such steps have cost this many passes in a row, the block is larger if that is affordable.
CREEPING, LARGE_BLOCK = 50, 1200
# A step is done when a sweep moves this share of what the first did. Each step is tighter.
FIRST_FORCING, TIGHTENING, LAST_FORCING = 0.03, 0.4, 1e-4
# How far one coefficient may move its rows' margins in a step. A rare column whose rows are
# confidently wrong has next to no curvature, and its overshoot would shorten the whole step.
RADIUS = 2.0
GROW, SHRINK = 1.3, 1 / 3  # after a full step, and after one that the line search cut


class Columns:
    """Some columns, times the roots of the rows' curvature: all that sweeps need of the Hessian."""

    def __init__(self, problem: Problem, chosen: np.ndarray, curvature: np.ndarray) -> None:
        source, roots = problem.memory.block.matrix.transposed, np.sqrt(curvature)
        if source.indptr is None:
            values = np.empty((len(chosen), len(roots)), np.float32)
            matrix = replace(source, n_rows=len(chosen), values=values)
        else:
            matrix = Matrix.allocate(source.lengths[chosen], len(roots), np.float32, source.n_jobs)
        parts = matrix.each(lambda j: core.weigh_columns(source, chosen[j], roots, matrix[j]))
        self.matrix, self.roots, (self.means, squares) = matrix, roots, np.hstack(parts)
        self.inverse_total = problem.fit_intercept / curvature.sum()
        centred = squares - self.means * (self.means * self.inverse_total)
        self.curvatures = np.maximum(centred, CANCELLED * squares)
        self.penalty = problem.penalty.take(chosen).table(len(chosen))
        self.gains = np.empty(len(chosen))


class Lane(Columns):
    """One lane's model, on the columns that are not zero or want to leave it."""

    def __init__(
        self, point: Point, k: int, moving: np.ndarray, curvature: np.ndarray, radius: float
    ) -> None:
        super().__init__(point.problem, chosen := np.flatnonzero(moving), curvature)
        self.places = np.append(chosen, len(moving)), k
        self.gradient, self.start = point.gradient[self.places], point.coefficients[self.places]
        self.coefficients = self.start.copy()
        source, table = point.problem.memory.block.matrix.transposed, self.penalty[:-1]
        reach = radius * np.sqrt(
            (source.lengths[chosen] + 1e-300) / (source.norms[chosen] + 1e-300)
        )
        table[:, LOWER] = np.maximum(table[:, LOWER], self.start[:-1] - reach)
        table[:, UPPER] = np.minimum(table[:, UPPER], self.start[:-1] + reach)

    def sweep(self, image: np.ndarray) -> float:
        return core.column_sweep(self, self.gradient, self.coefficients, image)


class CoordinateStep:
    """Hands over once steps that ran out of sweeps have cost `patience` passes in a row."""

    order = 1

    def __init__(self, progress: Progress) -> None:
        self.progress, self.patience = progress, progress.patience
        self.spent, self.forcing = 0.0, FIRST_FORCING
        self.radius = np.full(progress.size, RADIUS / GROW)

    def __call__(self, point: Point, taken: np.ndarray) -> np.ndarray | None:
        if self.spent > self.patience:
            return None
        problem = point.problem
        self.radius *= np.where(taken < 1, SHRINK, GROW)
        step, unsolved, entries = self._sweep(point)
        self.forcing = max(self.forcing * TIGHTENING, LAST_FORCING)
        if unsolved.any():
            sweep = entries * costs.SWEPT_ENTRY_COST / costs.one_pass(problem.design.shape)
            self.spent += MOST_SWEEPS * sweep
            for size in [LARGE_BLOCK, BLOCK] if self.spent > CREEPING else [BLOCK]:
                if _solve_together(point, step, unsolved, self.progress.pending, size):
                    break
        else:
            self.spent = 0
        if problem.softmax:
            step[:-1] -= problem.penalty.common_part(point.coefficients[:-1] + step[:-1])
        # Sweeps are blind to columns that must move together, so their last word is not taken.
        return None if self.progress.rests_on(point, step).any() else step

    def _sweep(self, point: Point) -> tuple[np.ndarray, np.ndarray, int]:
        """The step, each column's gain when the sweeps ran out, and the entries in a sweep."""
        problem, design, W = point.problem, point.problem.memory, point.coefficients[:-1]
        moving = (np.maximum(*problem.penalty.rates(W, point.gradient[:-1])) > 0) | (W != 0)
        stored = design.curvature(problem.C, point.coefficients)
        forcing = np.maximum(self.forcing, self.progress.sufficient(point))
        step, unsolved, entries = np.zeros(point.coefficients.shape), np.zeros(len(W)), 0
        for k in np.flatnonzero(self.progress.pending).tolist():
            if problem.softmax:
                lanes, sweep = _softmax_model(point, moving, stored, self.radius[k])
            else:
                lane = Lane(point, k, moving[:, k], stored[k], self.radius[k])
                lanes, sweep = [lane], partial(lane.sweep, np.zeros(len(lane.roots)))
            aim = forcing[k] * sweep()
            solved = any(sweep() <= aim for _ in range(MOST_SWEEPS - 1))
            for lane in lanes:
                step[lane.places] = lane.coefficients - lane.start
                unsolved[lane.places[0][:-1]] += 0 if solved else lane.gains
                entries += lane.matrix.nnz
        return step, unsolved, entries


def _solve_together(
    point: Point, step: np.ndarray, unsolved: np.ndarray, pending: np.ndarray, size: int
) -> bool:
    """Add to `step` the model's exact minimum over the columns that still gained most, if cheap.

    Near-duplicates, or two classes of a rare column, must move together: sweeps do it by inches.
    """
    problem, design = point.problem, point.problem.memory
    room = max(size // design.shape.n_lanes if problem.softmax else size // 4, 2)
    columns = np.sort(np.argsort(-unsolved)[: min(room, np.count_nonzero(unsolved))])
    few = design.frozen(point.coefficients).with_matrix(design.block.matrix.select(columns))
    part = Problem(few, problem.C, problem.penalty.take(columns), problem.fit_intercept)
    if costs.cholesky_in_passes(part) > costs.BLOCK_PATIENCE:
        return False
    kept = np.append(columns, -1)
    origin = part.evaluate(np.zeros((len(kept), step.shape[1])), order=0)
    gradient = (point.gradient + problem.hessian_product(point, step))[kept]
    reached = (point.coefficients + step)[kept]
    step[kept] += cholesky.minimise(part.hessians(origin), origin, gradient, reached, pending)
    return True


def _softmax_model(
    point: Point, moving: np.ndarray, p: np.ndarray, radius: float
) -> tuple[list[Lane], Callable[[], float]]:
    """Classes take turns, each seeing the others' changes of margin as a shift of its own."""
    design = point.problem.memory
    costs = design.block.weigh(np.full((design.shape.n_rows, 1), point.problem.C))[:, 0]
    rest = np.maximum(1 - p, CANCELLED)
    lanes = [Lane(point, k, moving[:, k], costs * p[k] * rest[k], radius) for k in range(len(p))]
    roots = np.array([lane.roots for lane in lanes])
    into, out_of = roots / rest, np.divide(1, roots, out=np.zeros(p.shape), where=roots > 0)
    changes, mean = np.zeros(p.shape), np.zeros(p.shape[1])

    def sweep() -> float:
        moved = 0.0
        for k, lane in enumerate(lanes):
            before = (changes[k] - mean) * into[k]
            image = before.copy()
            moved += lane.sweep(image)
            more = (image - before) * out_of[k]
            changes[k] += more
            mean[:] += p[k] * more
        return moved

    return lanes, sweep
