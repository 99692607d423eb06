"""What Newton's conjugate gradients know of the Hessian: all of it, or a cheaper likeness."""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.linalg import eigh

from fastlr.data.matrix import Matrix
from fastlr.kernels import core, dense
from fastlr.objective.problem import Point, Problem
from fastlr.solvers import costs
from fastlr.support import threads

# A row keeps a class whose mass there is this share of that class's mean curvature; or the second
# share, where too many would be left for pruning to pay.
PRUNING, LIGHT_PRUNING = 0.5, 1e-3
# Rows for each column from which the principal axes are found.
ROWS_PER_COLUMN = 8
# Columns are turned if their correlations are this many times what chance would give, unless some
# have this many times the median variance: float32 would then lose the others.
CORRELATED, UNEVEN = 1.5, 1e4


class Curvature:
    """The loss's Hessian at a point, on axes that `turned` and `restored` lead to and from."""

    def __init__(self, point: Point) -> None:
        self.point = point if point.order == 2 else point.problem.evaluate(point.coefficients, 2)
        self.moments = self.point.moments

    def times(self, direction: np.ndarray) -> np.ndarray:
        return self.point.problem.hessian_product(self.point, direction)

    def turned(self, gradient: np.ndarray) -> np.ndarray:
        return gradient

    def restored(self, step: np.ndarray) -> np.ndarray:
        return step


class Axes:
    """Dense rows in float32, centred and on their principal axes, and the problem on them.

    A plain L2 penalty is the same on any axes, and on these the diagonal is a good preconditioner.
    """

    def __init__(self, problem: Problem) -> None:
        design, fit_intercept = problem.memory, problem.fit_intercept
        matrix, (n_rows, width) = design.block.matrix, design.block.matrix.shape
        sample = matrix.values[:: max(n_rows // (ROWS_PER_COLUMN * width), 1)]
        self.centre, self.turn = sample.mean(axis=0, dtype=float) * fit_intercept, None
        if costs.turning_pays(design.shape):
            sample = (sample - self.centre).astype(np.float32)
            gram = (sample.T @ sample).astype(float)
            variances = gram.diagonal()
            chance = variances @ variances + variances.sum() ** 2 / len(sample)
            if np.vdot(gram, gram) > CORRELATED * chance and variances.max() < UNEVEN * np.median(
                variances
            ):
                self.turn = eigh(gram, driver="evd", check_finite=False)[1]
        self.rows = np.empty((n_rows, width), np.float32)
        narrow = None if self.turn is None else self.turn.astype(np.float32)

        def fill(part: slice) -> None:
            source, out = matrix.values[part], self.rows[part]
            for rows in dense.spans(len(source), width):
                centred = (source[rows] - self.centre).astype(np.float32)
                out[rows] = centred if narrow is None else centred @ narrow

        matrix.each(fill)
        rough = design.with_matrix(replace(matrix, values=self.rows, rough=True))
        self.problem = replace(problem, design=rough, rough=True)

    def from_columns(self, table: np.ndarray, gradient: bool = False) -> np.ndarray:
        """Coefficients, or a gradient, as they are on these axes."""
        W, last = table[:-1], table[-1]
        W, last = (
            (W - np.outer(self.centre, last), last) if gradient else (W, last + self.centre @ W)
        )
        return np.vstack([W if self.turn is None else self.turn.T @ W, last])

    def to_columns(self, coefficients: np.ndarray) -> np.ndarray:
        W = coefficients[:-1] if self.turn is None else self.turn @ coefficients[:-1]
        return np.vstack([W, coefficients[-1] - self.centre @ W])


class Pruned(Curvature):
    """Softmax's, in float32, without the classes that a row has all but ruled out.

    Near the optimum a row has a few classes left, so a product's cost stops growing with their
    number. The gradient stays exact, and so does the optimum.
    """

    def __init__(self, point: Point, axes: Axes) -> None:
        problem, self.axes, design = point.problem, axes, point.problem.memory
        self.problem = problem
        self.unit = point.curvature.max()  # of the masses, to keep them within float32's range
        mean = np.maximum(point.curvature / self.unit / design.shape.n_rows, 1e-17)
        blocks = [block for run in design.runs for block in run]
        starts = np.cumsum([0, *(block.n_rows for block in blocks)])

        def prune(k: int) -> _Part:
            block, X = blocks[k], axes.rows[starts[k] : starts[k + 1]]
            p = block.curvature(problem.C, point.coefficients)
            return _Part(X, p, block.row_weights * (problem.C / self.unit), mean)

        self.count = len(design.runs)
        self.parts = threads.run(prune, range(len(blocks)), self.count)
        self.moments = list(self.unit * sum(part.moments for part in self.parts))
        self.moments[0][-1] = np.maximum(self.moments[0][-1], PRUNING * point.curvature)

    def times(self, direction: np.ndarray) -> np.ndarray:
        size = abs(direction).max() or 1.0
        narrow = np.ascontiguousarray((direction / size).T, np.float32)
        products = threads.run(lambda part: part.times(narrow), self.parts, self.count)
        product = np.multiply(reduce(np.add, products).T, size * self.unit, dtype=float, order="C")
        product[-1] *= self.problem.fit_intercept
        return product

    def turned(self, gradient: np.ndarray) -> np.ndarray:
        return gradient if self.problem.rough else self.axes.from_columns(gradient, gradient=True)

    def restored(self, step: np.ndarray) -> np.ndarray:
        return step if self.problem.rough else self.axes.to_columns(step)


class _Part:
    """A block's rows, with each one's mass cost·p in each class that it keeps."""

    def __init__(self, X: np.ndarray, p: np.ndarray, cost: np.ndarray, mean: np.ndarray) -> None:
        self.X, masses, width = X, np.empty(p.shape, np.float32), X.shape[1]
        counts = core.prune(p, cost, PRUNING * mean, masses)
        pays = costs.pruning_pays(counts.sum() / masses.size, width)
        if not pays:
            counts = core.prune(p, cost, LIGHT_PRUNING * mean, masses)
        self.inverses = (counts > 0) / np.maximum(masses.sum(axis=1), np.float32(1e-30))
        self.moments, self.masses = np.zeros((2, width + 1, p.shape[1])), masses
        self.cells: Matrix | None = None
        if pays:
            cells, indptr = (
                np.flatnonzero(masses > 0),
                np.append(0, np.cumsum(counts, dtype=np.int64)),
            )
            lanes = (cells % p.shape[1]).astype(np.int32)
            self.cells = Matrix.sparse(indptr, lanes, masses.ravel()[cells], p.shape[1])
        for span in dense.spans(len(X), max(width, p.shape[1])):
            rows = span.start + np.flatnonzero(counts[span])
            mass, x = masses[rows], X[rows]
            mass *= np.maximum(1 - mass * self.inverses[rows, None], 0)
            self.moments[0, -1] += mass.sum(axis=0)
            self.moments[0, :-1] += x.T @ mass
            self.moments[1, :-1] += np.square(x, out=x).T @ mass

    def times(self, direction: np.ndarray) -> np.ndarray:
        product = np.zeros(direction.shape, np.float32)
        if self.cells:
            core.add_pruned_product(self.X, self.cells, direction, product)
            return product
        for rows in dense.spans(len(self.X), max(direction.shape)):
            change = self.X[rows] @ direction[:, :-1].T
            change += direction[:, -1]
            core.centre_rows(self.masses[rows], self.inverses[rows], change)
            product[:, :-1] += change.T @ self.X[rows]
            product[:, -1] += change.sum(axis=0)
        return product
