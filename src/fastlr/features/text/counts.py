"""Counting, scaling and joining the columns of text matrices."""

from dataclasses import replace

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.features.text import _counts
from fastlr.support import threads


def count_documents(
    matrix: Matrix, rows: np.ndarray, weights: np.ndarray | None, counts: np.ndarray
) -> None:
    """Adds the weight of each of `rows` to the `counts` of its columns."""
    chosen = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)[rows]
    indices = matrix.indices.astype(np.int32, copy=False)
    _counts.count_documents(matrix.indptr, indices, rows, chosen, counts)


def rescaled(matrix: Matrix, scale: np.ndarray, unit_rows: bool) -> Matrix:
    """New values for the same entries: each column scaled, then each row if `unit_rows`."""
    given = np.ones(len(matrix.indices), np.float32) if matrix.values is None else matrix.values
    indices, values = matrix.indices.astype(np.int32, copy=False), np.empty_like(given)

    def scale_rows(rows: slice) -> None:
        _counts.scale_rows(matrix[rows].indptr, indices, given, scale, unit_rows, values)

    matrix.each(scale_rows)
    return replace(matrix, indices=indices, values=values)


def renumber(part: Matrix, numbers: np.ndarray, n_jobs: int | None) -> None:
    """Moves each column `j` to `numbers[j]`, in place."""
    n_threads = threads.count(n_jobs, len(part.indices))
    pieces = np.array_split(part.indices, n_threads)
    threads.run(lambda piece: _counts.renumber(piece, numbers), pieces, n_threads)


def stacked(
    parts: list[Matrix],
    n_columns: int,
    scale: np.ndarray | None,
    unit_rows: bool,
    n_jobs: int | None,
) -> Matrix:
    """The parts' rows as one matrix, scaled as by `rescaled`. Each is freed once it is placed."""
    lengths = np.concatenate([part.lengths for part in parts])
    whole = Matrix.allocate(lengths, n_columns, np.float32, n_jobs)
    starts = np.cumsum([0, *(part.nnz for part in parts)])
    waiting = dict(enumerate(parts))
    parts.clear()

    def place(k: int) -> None:
        part, entries = waiting.pop(k), slice(starts[k], starts[k + 1])
        whole.indices[entries] = part.indices
        _counts.scale_rows(
            part.indptr, part.indices, part.values, scale, unit_rows, whole.values[entries]
        )

    threads.run(place, range(len(waiting)), threads.count(n_jobs, whole.nnz))
    return whole
