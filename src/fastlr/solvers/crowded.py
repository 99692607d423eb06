"""A preconditioner for tall sparse rows in which some hundreds of columns are met all the time.

Smooth effects and their pairs overlap so much that conjugate gradients need more steps the more
rows there are. Those columns' block of the Hessian is cheap to estimate on a sample, and to invert.
"""

from typing import Any

import numpy as np

from fastlr.data.design import MemoryDesign
from fastlr.kernels import core
from fastlr.objective.problem import Point, Problem

# With fewer rows the block costs more than the passes that it saves.
FEWEST_ROWS, SAMPLE_ROWS = 100_000, 25_000
# The most columns in the block, and the rows of the sample that must have one.
MOST_COLUMNS, FEWEST_ENTRIES = 1000, 30


def suits(problem: Problem) -> bool:
    """A penalty for each column is the mark of terms that overlap."""
    shape, penalty = problem.design.shape, problem.penalty
    tall = isinstance(problem.design, MemoryDesign) and shape.n_rows >= FEWEST_ROWS
    ridged = penalty.smooth and penalty.certifiable and np.ndim(penalty.l2) > 0
    return tall and ridged and problem.fit_intercept and not (shape.dense or shape.softmax)


class Crowded:
    """The centred block of the commonest `columns`, shaped as the lanes' are on average."""

    def __init__(self, point: Point) -> None:
        problem, design = point.problem, point.problem.memory
        sample = design.block.take(
            np.arange(0, design.shape.n_rows, design.shape.n_rows // SAMPLE_ROWS | 1)
        )
        counts = sample.matrix.column_lengths
        self.columns = _commonest(counts, design.fields)
        weights = sample.curvature(problem.C, point.coefficients).mean(axis=1, keepdims=True)
        halves = np.zeros((len(self.columns) + 1, len(self.columns) + 1, 1))
        core.add_gram(sample.matrix.select(self.columns), 1, weights, halves)
        gram = (halves[..., 0] + halves[..., 0].T) / max(weights.sum(), 1e-300)
        gram = gram[:-1, :-1] - np.outer(gram[-1, :-1], gram[-1, :-1])
        rare = np.flatnonzero(counts[self.columns] < FEWEST_ENTRIES)  # the sample underrates some
        gram[rare, rare] += (
            point.moments[-1][self.columns[rare]].sum(axis=1) / point.moments[0][-1].sum()
        )
        roots = problem.penalty.l2[self.columns] ** -0.5
        values, vectors = np.linalg.eigh(roots * gram * roots.T)
        self.values, self.vectors = np.maximum(values, 0)[:, None], roots * vectors

    def solve(self, residual: np.ndarray, totals: Any) -> np.ndarray:
        """`totals` is each lane's curvature, summed over all the rows."""
        return self.vectors @ (self.vectors.T @ residual / (1 + totals * self.values))


def _commonest(counts: np.ndarray, fields: list[slice]) -> np.ndarray:
    """A one-hot field is taken whole or not at all, as `Preconditioner` inverts it whole."""
    ranks = counts.astype(float)
    for field in fields:
        ranks[field] = counts[field].mean()
    least = np.sort(np.append(ranks, np.zeros(MOST_COLUMNS + 1)))[-MOST_COLUMNS - 1]
    return np.flatnonzero(ranks > max(least, FEWEST_ENTRIES))
