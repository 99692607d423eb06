"""A block of labelled rows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.kernels import core


@dataclass(eq=False)
class Block:
    """Rows with their labels. Arrays are C-ordered, checked, and of exactly the types named."""

    matrix: Matrix
    targets: Any  # softmax: each row's lane, int32. Otherwise rows × lanes of 0 or 1, uint8.
    n_lanes: int
    weights: np.ndarray | None = None  # float64
    offsets: np.ndarray | None = None  # rows × lanes, float64
    # The coefficients last evaluated, and the rows' curvature there.
    _memo: tuple[np.ndarray, np.ndarray] | None = field(default=None, init=False, repr=False)

    @property
    def softmax(self) -> bool:
        return bool(self.targets.ndim == 1)

    def __getitem__(self, rows: slice) -> "Block":
        weights, offsets = (None if a is None else a[rows] for a in (self.weights, self.offsets))
        return Block(self.matrix[rows], self.targets[rows], self.n_lanes, weights, offsets)

    def with_lanes(self, lanes: np.ndarray) -> "Block":
        """Only these lanes. Under softmax, rows of the other classes must have no weight."""
        if self.softmax:
            places = np.zeros(self.n_lanes, np.int32)
            places[lanes] = np.arange(len(lanes))
            targets = places[self.targets]
        elif isinstance(self.targets, np.ndarray):
            targets = self.targets.take(lanes, axis=1)
        else:
            targets = self.targets[:, lanes].toarray(order="C")
        offsets = None if self.offsets is None else self.offsets.take(lanes, axis=1)
        return Block(self.matrix, targets, len(lanes), self.weights, offsets)

    def with_margins(self, margins: np.ndarray) -> "Block":
        """No columns, and these margins as offsets: only the intercept is left to fit."""
        matrix = Matrix.without_columns(self.matrix.n_rows, self.matrix.n_jobs)
        return replace(self, matrix=matrix, offsets=margins)

    def frozen(self, coefficients: np.ndarray) -> "Block":
        return self.with_margins(self.matrix.margins(coefficients, self.offsets))

    def evaluate(self, C: float, coefficients: np.ndarray, *sums: np.ndarray | None) -> np.ndarray:
        """Add to the kernel's sums, and return the rows' curvature (for softmax, probabilities)."""
        stored = self._memo[1] if self._memo else np.empty((self.matrix.n_rows, self.n_lanes))
        core.evaluate(self, C, coefficients, *sums, stored=stored)
        self._memo = coefficients, stored
        return stored

    def curvature(self, C: float, coefficients: np.ndarray) -> np.ndarray:
        if self._memo and self._memo[0] is coefficients:
            return self._memo[1]
        return self.evaluate(C, coefficients)

    def weigh(self, values: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return values if self.weights is None else values * self.weights[rows, None]
