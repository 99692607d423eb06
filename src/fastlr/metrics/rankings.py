"""Curves of rows that come in batches, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from fastlr.labels.links import sigmoid
from fastlr.metrics.curve import Curve

# Probabilities kept as they are, which take 64 bytes each to rank. More are counted on a grid.
EXACT_CELLS = 1 << 21
# The grid's steps, shared among the classes, and how far it reaches on either side of zero.
GRID_STEPS, GRID_REACH = 1 << 22, 24.0


class Rankings:
    """For each lane, how the probabilities rank the positive rows among the negative ones."""

    def __init__(self, lanes: int) -> None:
        self._lanes, self._steps = lanes, GRID_STEPS // lanes
        self._batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._cells = 0
        self._grid: np.ndarray | None = None  # lanes × steps × (negative, positive)

    @property
    def exact(self) -> bool:
        return self._grid is None

    def add(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        """Each is rows × lanes, but `weights` may be one column for all."""
        self._batches.append((scores, truth, np.broadcast_to(weights, scores.shape)))
        self._cells += scores.size
        if self._cells > EXACT_CELLS:
            if self._grid is None:
                self._grid = np.zeros((self._lanes, self._steps, 2))
            while self._batches:
                self._count(self._grid, *self._batches.pop())

    def _count(
        self, grid: np.ndarray, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray
    ) -> None:
        """Add to a grid for each lane, or to one for them all."""
        with np.errstate(divide="ignore"):
            odds = np.log(scores / (1 - scores))
        steps = ((odds / GRID_REACH + 1) * (self._steps / 2)).clip(0, self._steps - 1).astype(int)
        places = 2 * (steps + self._steps * np.arange(len(grid))) + truth
        np.add.at(grid.reshape(-1), places.ravel("F"), weights.ravel("F"))

    def curves(self) -> Iterator[Curve]:
        if self._grid is not None:
            return map(self._of_counts, self._grid)
        return map(self._exact_curve, range(self._lanes))

    def _exact_curve(self, lane: int) -> Curve:
        scores, truth, weights = (
            np.concatenate([batch[:, lane] for batch in batches])
            for batches in zip(*self._batches, strict=True)
        )
        known = weights > 0
        return Curve.of(scores[known], truth[known], weights[known])

    def pooled(self) -> Curve:
        """One curve of every row's answer for every lane, fine enough to draw."""
        if self._lanes == 1:
            return next(self.curves())
        grid = np.zeros((1, self._steps, 2)) if self._grid is None else self._grid
        for batch in self._batches:
            self._count(grid, *batch)
        return self._of_counts(grid.sum(axis=0))

    def _of_counts(self, counts: np.ndarray) -> Curve:
        steps = np.flatnonzero(counts.any(axis=1))[::-1] if counts.any() else np.zeros(1, int)
        odds = ((steps + 0.5) * (2 / self._steps) - 1) * GRID_REACH
        negatives, positives = counts[steps].cumsum(axis=0).T
        return Curve(sigmoid(odds[:, None])[:, 0], positives, negatives)
