"""The proximal Newton step by coordinate descent (Yuan, Ho and Lin 2012), with Anderson's
extrapolation (Bertrand and Massias 2021)."""

import numpy as np

from fastlr.design import MemoryDesign
from fastlr.kernels import core
from fastlr.matrix import Matrix
from fastlr.problem import Point
from fastlr.solvers.preconditioner import CANCELLED
from fastlr.solvers.progress import Progress

# Sweeps between extrapolations.
MEMORY = 5
MOST_SWEEPS = 1000
# A step is done when a sweep moves this share of what the first did. Each step is tighter.
FIRST_FORCING, TIGHTENING, LAST_FORCING = 0.03, 0.3, 1e-6


class Lane:
    """One lane's model, on the columns that are not zero or want to leave it. The kernel's input."""

    def __init__(self, point: Point, k: int, moving: np.ndarray, curvature: np.ndarray) -> None:
        problem = point.problem
        assert isinstance(problem.design, MemoryDesign)
        transposed = problem.design.block.matrix.transposed
        chosen = np.flatnonzero(moving)
        self.places = np.append(chosen, len(moving)), k
        self.roots = np.sqrt(curvature)
        self.columns = Matrix.allocate(transposed.lengths[chosen], len(curvature), np.float32)
        self.columns.n_jobs = transposed.n_jobs
        self.means, squares = np.empty((2, len(chosen)))
        self.columns.each(
            lambda part: core.weigh_columns(
                transposed,
                chosen[part],
                self.roots,
                self.columns[part],
                self.means[part],
                squares[part],
            )
        )
        self.inverse_total = problem.fit_intercept / curvature.sum()
        centred = squares - self.means * (self.means * self.inverse_total)
        self.curvatures = np.maximum(centred, CANCELLED * squares)
        self.gradient, self.start = point.gradient[self.places], point.coefficients[self.places]
        self.penalty = problem.penalty.take(chosen).table(len(chosen))

    def cost(self, x: np.ndarray) -> float:
        """The model's value, but for its quadratic term."""
        l1, l2, start = self.penalty[:, 0], self.penalty[:, 1], self.start
        return (self.gradient + 0.5 * l2 * (x + start)) @ (x - start) + l1 @ (abs(x) - abs(start))


class Model:
    """The quadratic model of one independent lane. Its state is the coefficients, then the image."""

    def __init__(self, lanes: list[Lane]) -> None:
        self.lanes = lanes
        ends = np.cumsum([len(lane.start) for lane in lanes])
        self.parts = [
            slice(end - len(lane.start), end) for lane, end in zip(lanes, ends, strict=True)
        ]
        self.size = int(ends[-1])
        images = np.zeros(len(lanes) * len(lanes[0].roots))
        self.state = np.concatenate([*(lane.start for lane in lanes), images])
        self.box = np.concatenate([lane.penalty[:, 2:] for lane in lanes]).T

    def sweep(self) -> float:
        return core.column_sweep(self.lanes[0], self.state[: self.size], self.state[self.size :])

    def quadratic(self, image: np.ndarray) -> float:
        return 0.5 * float(image @ image)

    def value(self, state: np.ndarray) -> float:
        costs = (lane.cost(state[part]) for lane, part in zip(self.lanes, self.parts, strict=True))
        return sum(costs) + self.quadratic(state[self.size :])

    def extrapolate(self, states: np.ndarray) -> None:
        """Jump to the combination of the last states that would move least, if it is better."""
        moves = np.diff(states[:, : self.size], axis=0)
        gram = moves @ moves.T
        gram.flat[:: len(gram) + 1] += 1e-10 * gram.trace() + 1e-300
        shares = np.linalg.solve(gram / gram.trace(), np.ones(len(gram)))
        trial = self.state + (shares / shares.sum()) @ (states[1:] - self.state)
        x, (lower, upper) = trial[: self.size], self.box
        if ((lower <= x) & (x <= upper)).all() and self.value(trial) < self.value(self.state):
            self.state = trial


class SoftmaxModel(Model):
    """Classes take turns, each seeing the others' changes of margin as a shift of its own."""

    def __init__(
        self, lanes: list[Lane], costs: np.ndarray, p: np.ndarray, rest: np.ndarray
    ) -> None:
        super().__init__(lanes)
        self.costs, self.p, self.rest = costs, p, rest

    def sweep(self) -> float:
        changes, moved = self.state[self.size :].reshape(self.p.shape), 0.0
        mean = np.einsum("ki,ki->i", self.p, changes)
        for lane, part, p, rest, change in zip(
            self.lanes, self.parts, self.p, self.rest, changes, strict=True
        ):
            before = (change - mean) / rest
            image = lane.roots * before
            moved += core.column_sweep(lane, self.state[part], image)
            more = np.divide(image, lane.roots, out=before.copy(), where=lane.roots > 0) - before
            change += more
            mean += p * more
        return moved

    def quadratic(self, image: np.ndarray) -> float:
        changes = image.reshape(self.p.shape)
        changes = changes - np.einsum("ki,ki->i", self.p, changes)
        return 0.5 * float(np.einsum("ki,ki,ki->i", self.p, changes, changes) @ self.costs)


class CoordinateStep:
    """Hands over once a step has taken more than `patience` sweeps."""

    def __init__(self, progress: Progress, patience: float) -> None:
        self.progress, self.patience = progress, patience
        self.sweeps, self.forcing = 0, FIRST_FORCING

    def __call__(self, point: Point) -> np.ndarray | None:
        if self.sweeps > self.patience:
            return None
        step, self.sweeps = np.zeros(point.coefficients.shape), 0
        for model in self._models(point):
            self._minimise(model)
            for lane, part in zip(model.lanes, model.parts, strict=True):
                step[lane.places] = model.state[part] - lane.start
        self.forcing = max(self.forcing * TIGHTENING, LAST_FORCING)
        return step

    def _models(self, point: Point):
        problem, design, W = point.problem, point.problem.design, point.coefficients[:-1]
        assert isinstance(design, MemoryDesign)
        moving = (np.maximum(*problem.penalty.rates(W, point.gradient[:-1])) > 0) | (W != 0)
        stored = design.curvature(problem.C, point.coefficients)
        if not problem.softmax:
            for k in np.flatnonzero(self.progress.pending):
                yield Model([Lane(point, k, moving[:, k], stored[k])])
            return
        costs = design.block.weigh(np.full((design.shape.n_rows, 1), problem.C))[:, 0]
        rest = np.maximum(1 - stored, CANCELLED)
        lanes = [
            Lane(point, k, moving[:, k], costs * stored[k] * rest[k]) for k in range(len(rest))
        ]
        yield SoftmaxModel(lanes, costs, stored, rest)

    def _minimise(self, model: Model) -> None:
        states, aim = np.empty((MEMORY + 1, len(model.state))), self.forcing * model.sweep()
        for sweep in range(int(min(self.patience + 1, MOST_SWEEPS))):
            place = sweep % MEMORY
            if place == 0:
                if sweep:
                    model.extrapolate(states)
                states[0] = model.state
            self.sweeps = max(self.sweeps, sweep + 2)
            if model.sweep() <= aim:
                return
            states[place + 1] = model.state
