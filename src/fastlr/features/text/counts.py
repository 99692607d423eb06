"""Counting, scaling and joining the columns of text matrices."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.features.text import _counts
from fastlr.features.text._text import Analyzer, Texts
from fastlr.support import threads


class Scaling(NamedTuple):
    """What turns counted terms into a row's values."""

    columns: np.ndarray | None  # float32, each column's idf or other multiplier; None for ones
    unseen: float  # the multiplier with which a term that has no column counts in a row's length
    unit_rows: bool

    def times(self, other: "Scaling") -> Self:
        columns = other.columns if self.columns is None else self.columns * other.columns
        return self._replace(columns=columns, unseen=self.unseen * other.unseen)


class Part(NamedTuple):
    """Some texts' unscaled rows."""

    matrix: Matrix
    unseen: np.ndarray  # each row's squared values of the terms that have no column

    @classmethod
    def read(cls, analyzer: Analyzer, texts: Texts, span: tuple[int, int], learn: bool) -> Self:
        indptr, columns, values, unseen = analyzer.rows(texts, *span, learn=learn)
        return cls(Matrix.sparse(indptr, columns, values, analyzer.n_columns), unseen)

    def select(self, kept: np.ndarray, n_jobs: int | None) -> "Part":
        """The `kept` columns of a vocabulary that may since have grown. The rest become unseen."""
        whole = replace(self.matrix, n_columns=len(kept), n_jobs=n_jobs)
        chosen = whole.select(np.flatnonzero(kept))
        return Part(chosen, self.unseen + whole.norms - chosen.norms)


def count_documents(
    matrix: Matrix, rows: np.ndarray, weights: np.ndarray | None, counts: np.ndarray
) -> None:
    """Adds the weight of each of `rows` to the `counts` of its columns."""
    chosen = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)[rows]
    indices = matrix.indices.astype(np.int32, copy=False)
    _counts.count_documents(matrix.indptr, indices, rows, chosen, counts)


def rescaled(matrix: Matrix, scaling: Scaling) -> Matrix:
    """New values for the same entries. What a row lacks of unit length is that of unseen terms."""
    given = np.ones(len(matrix.indices), np.float32) if matrix.values is None else matrix.values
    indices, values = matrix.indices.astype(np.int32, copy=False), np.empty_like(given)

    def scale_rows(rows: slice) -> None:
        _counts.scale_rows(matrix[rows].indptr, indices, given, None, scaling, values)

    matrix.each(scale_rows)
    return replace(matrix, indices=indices, values=values)


def summed_keys(matrix: Matrix, keys: np.ndarray) -> np.ndarray:
    """A hash of each row, from keys that are hashes already: a third of `Matrix.hashes`' work."""
    indices, sums = matrix.indices.astype(np.int32, copy=False), np.empty(matrix.n_rows, np.uint64)
    matrix.each(lambda rows: _counts.sum_keys(matrix[rows].indptr, indices, keys, sums[rows]))
    return sums


def renumber(part: Matrix, numbers: np.ndarray, n_jobs: int | None) -> None:
    """Moves each column `j` to `numbers[j]`, in place."""
    n_threads = threads.count(n_jobs, len(part.indices))
    pieces = np.array_split(part.indices, n_threads)
    threads.run(lambda piece: _counts.renumber(piece, numbers), pieces, n_threads)


def stacked(parts: list[Part], n_columns: int, scaling: Scaling, n_jobs: int | None) -> Matrix:
    """The parts' rows, scaled, as one matrix. Each is freed once it is placed."""
    lengths = np.concatenate([part.matrix.lengths for part in parts])
    whole = Matrix.allocate(lengths, n_columns, np.float32, n_jobs)
    starts = np.cumsum([0, *(part.matrix.nnz for part in parts)])
    waiting = dict(enumerate(parts))
    parts.clear()

    def place(k: int) -> None:
        (matrix, unseen), entries = waiting.pop(k), slice(starts[k], starts[k + 1])
        whole.indices[entries] = matrix.indices
        _counts.scale_rows(
            matrix.indptr, matrix.indices, matrix.values, unseen, scaling, whole.values[entries]
        )

    threads.run(place, range(len(waiting)), threads.count(n_jobs, whole.nnz))
    return whole
