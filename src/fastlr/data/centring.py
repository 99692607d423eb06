"""Columns like 7e7 ± 2, moved to zero.

A free intercept absorbs the move: the problem is the same, but its moments keep their digits.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.data.block import Block
from fastlr.data.matrix import Matrix
from fastlr.data.passes import Sums

# A column whose spread is below this share of its size loses six digits in every second moment.
FAR_FROM_ZERO = 1e-3


class Shift(NamedTuple):
    levels: np.ndarray  # what is taken off each column

    def centre(self, block: Block) -> Block:
        """The subtraction is exact, as the two numbers are within a factor of two."""
        matrix = block.matrix
        if matrix.values is None:
            return block
        levels = self.levels if matrix.indices is None else self.levels[matrix.indices]
        exact = matrix.dtype if (self.levels.astype(matrix.dtype) == self.levels).all() else float
        values = np.subtract(matrix.values, levels, dtype=exact)
        return replace(block, matrix=replace(matrix, values=values))

    def apply(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients that give the same margins on the centred columns."""
        return np.vstack([coefficients[:-1], coefficients[-1] + self.levels @ coefficients[:-1]])

    def undo(self, coefficients: np.ndarray) -> np.ndarray:
        return Shift(-self.levels).apply(coefficients)


def block_levels(blocks: Iterable[Block], n_columns: int) -> Sums:
    """The sum of the blocks' `far_levels`, how many blocks have each, and how many there are."""
    sums, counts = np.zeros(n_columns), np.zeros(n_columns + 1)
    for matrix in (block.matrix for block in blocks if block.matrix.n_rows):
        columns, levels = far_levels(matrix)
        sums[columns] += levels
        counts[np.append(columns, -1)] += 1
    return sums, counts


def far_levels(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The columns that stay near a level far from zero in every row, and those levels."""
    if matrix.values is None or not matrix.nnz:
        return np.empty(0, int), np.empty(0)
    columns, levels = matrix.row(0)
    for i in matrix.n_rows // 2, matrix.n_rows - 1:
        (others, theirs), row = matrix.row(i), np.zeros(matrix.n_columns, levels.dtype)
        row[others] = theirs
        values = row[columns]
        # Equal small values are most likely indicators, which are well enough as they are.
        near = abs(values - levels) < FAR_FROM_ZERO * abs(levels)
        near &= (values != levels) | (abs(levels) * FAR_FROM_ZERO > 1)
        columns, levels = columns[near], levels[near]
        if not len(columns):
            return columns, levels
    far = matrix.select(columns)
    if far.indptr is None:
        ratios = far.values / levels
        kept = ((ratios > 0.5) & (ratios < 2)).all(axis=0)
    else:
        ratios = far.values / levels[far.indices]
        kept = np.bincount(far.indices, (ratios > 0.5) & (ratios < 2), len(levels)) == far.n_rows
    return columns[kept], levels[kept]
