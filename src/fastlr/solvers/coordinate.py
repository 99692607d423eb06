"""The proximal Newton step by coordinate descent (Yuan, Ho and Lin 2012)."""

from collections.abc import Callable

import numpy as np

from fastlr.design import MemoryDesign
from fastlr.kernels import core
from fastlr.matrix import Matrix
from fastlr.problem import Point
from fastlr.solvers.preconditioner import CANCELLED
from fastlr.solvers.progress import Progress

MOST_SWEEPS = 1000
# A step is done when a sweep moves this share of what the first did. Each step is tighter.
FIRST_FORCING, TIGHTENING, LAST_FORCING = 0.03, 0.4, 1e-4
# How far one coefficient may move its rows' margins in a step. A rare column whose rows are
# confidently wrong has next to no curvature, and its overshoot would shorten the whole step.
RADIUS = 2.0
GROW, SHRINK = 1.3, 3


class Lane:
    """One lane's model, on the columns that are not zero or want to leave it: the kernel's input."""

    def __init__(
        self, point: Point, k: int, moving: np.ndarray, curvature: np.ndarray, radius: float
    ) -> None:
        problem = point.problem
        assert isinstance(problem.design, MemoryDesign)
        transposed, chosen = problem.design.block.matrix.transposed, np.flatnonzero(moving)
        lengths = transposed.lengths[chosen]
        self.places = np.append(chosen, len(moving)), k
        self.roots = roots = np.sqrt(curvature)
        self.columns = columns = Matrix.allocate(lengths, len(roots), np.float32, transposed.n_jobs)
        means, squares = np.empty((2, len(chosen)))

        def weigh(part: slice) -> None:
            core.weigh_columns(
                transposed, chosen[part], roots, columns[part], means[part], squares[part]
            )

        columns.each(weigh)
        self.means, self.inverse_total = means, problem.fit_intercept / curvature.sum()
        centred = squares - means * (means * self.inverse_total)
        self.curvatures = np.maximum(centred, CANCELLED * squares)
        self.gradient, self.start = point.gradient[self.places], point.coefficients[self.places]
        self.coefficients = self.start.copy()
        self.penalty = table = problem.penalty.take(chosen).table(len(chosen))
        reach = radius * np.sqrt((lengths + 1e-300) / (transposed.norms[chosen] + 1e-300))
        table[:-1, 2] = np.maximum(table[:-1, 2], self.start[:-1] - reach)
        table[:-1, 3] = np.minimum(table[:-1, 3], self.start[:-1] + reach)

    def sweep(self, image: np.ndarray) -> float:
        return core.column_sweep(self, self.coefficients, image)


class CoordinateStep:
    """Hands over once a step has taken more than `patience` sweeps."""

    def __init__(self, progress: Progress, patience: float) -> None:
        self.progress, self.patience = progress, patience
        self.sweeps, self.forcing = 0, FIRST_FORCING
        self.radius, self.aim = np.full(progress.size, RADIUS), None

    def __call__(self, point: Point) -> np.ndarray | None:
        if self.sweeps > self.patience:
            return None
        problem, design, W = point.problem, point.problem.design, point.coefficients[:-1]
        assert isinstance(design, MemoryDesign)
        moving = (np.maximum(*problem.penalty.rates(W, point.gradient[:-1])) > 0) | (W != 0)
        stored = design.curvature(problem.C, point.coefficients)
        # No tighter than the target needs. Under pure L1 the gap is linear in the error.
        wanted = np.minimum(0.3 * self.progress.target / np.minimum(point.gap, 1), 0.3)
        wanted *= problem.penalty.certifiable
        forcing = np.maximum(self.forcing, wanted if problem.penalty.has_l2 else wanted**2)
        self.sweeps, self.forcing = 0, max(self.forcing * TIGHTENING, LAST_FORCING)

        if self.aim is not None:
            cut = problem.merge((point.coefficients != self.aim).sum(axis=0)) > 0
            self.radius *= np.where(cut, 1 / SHRINK, GROW)
        step, radius = np.zeros(point.coefficients.shape), self.radius
        for k in np.flatnonzero(self.progress.pending):
            if problem.softmax:
                lanes, sweep = _softmax_model(point, moving, stored, radius[k])
            else:
                lanes, sweep = _logistic_model(Lane(point, k, moving[:, k], stored[k], radius[k]))
            aim, sweeps = forcing[k] * sweep(), 2
            while sweep() > aim and sweeps <= min(self.patience, MOST_SWEEPS):
                sweeps += 1
            self.sweeps = max(self.sweeps, sweeps)
            for lane in lanes:
                step[lane.places] = lane.coefficients - lane.start
        if problem.softmax:
            step[:-1] -= problem.penalty.common_part(W + step[:-1])
        self.aim = point.coefficients + step
        return step


def _logistic_model(lane: Lane) -> tuple[list[Lane], Callable[[], float]]:
    image = np.zeros(len(lane.roots))
    return [lane], lambda: lane.sweep(image)


def _softmax_model(
    point: Point, moving: np.ndarray, p: np.ndarray, radius: float
) -> tuple[list[Lane], Callable[[], float]]:
    """Classes take turns, each seeing the others' changes of margin as a shift of its own."""
    design = point.problem.design
    assert isinstance(design, MemoryDesign)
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
