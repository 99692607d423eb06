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


def rescaled(matrix: Matrix, scale: np.ndarray, unit_rows: bool, n_jobs: int | None) -> Matrix:
    """New values for the same entries: each column scaled, then each row if `unit_rows`."""
    given = np.ones(len(matrix.indices), np.float32) if matrix.values is None else matrix.values
    indices, values = matrix.indices.astype(np.int32, copy=False), np.empty_like(given)

    def scale_rows(rows: slice) -> None:
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        _counts.scale_rows(indptr, indices, given, scale, unit_rows, values)

    n_threads = threads.count(n_jobs, len(values))
    threads.run(scale_rows, threads.spans(matrix.shape[0], 4 * n_threads), n_threads)
    return replace(matrix, indices=indices, values=values)


def renumber(part: Matrix, numbers: np.ndarray, n_jobs: int | None) -> None:
    """Moves each column `j` to `numbers[j]`, in place."""
    n_threads = threads.count(n_jobs, len(part.indices))
    pieces = np.array_split(part.indices, n_threads)
    threads.run(lambda piece: _counts.renumber(piece, numbers), pieces, n_threads)


def select_columns(parts: list[Matrix], kept: np.ndarray, n_jobs: int | None) -> None:
    """Drops the columns that are not `kept` and renumbers the rest, in place."""
    numbers = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)
    for k, part in enumerate(parts):
        renumber(part, numbers, n_jobs)
        _counts.drop_negative(part.indptr, part.indices, part.values)
        size = part.indptr[-1]
        parts[k] = replace(part, indices=part.indices[:size], values=part.values[:size])


def stacked(
    parts: list[Matrix],
    n_columns: int,
    scale: np.ndarray | None,
    unit_rows: bool,
    n_jobs: int | None,
) -> Matrix:
    """The parts' rows as one matrix, scaled as by `rescaled`. Each is freed once it is placed."""
    starts = np.cumsum([0, *(len(part.indices) for part in parts)], dtype=np.int64)
    indptr = np.concatenate(
        [starts[:1], *(part.indptr[1:] + start for part, start in zip(parts, starts, strict=False))]
    )
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    waiting = dict(enumerate(parts))
    parts.clear()

    def place(k: int) -> None:
        part, entries = waiting.pop(k), slice(starts[k], starts[k + 1])
        indices[entries] = part.indices
        _counts.scale_rows(
            part.indptr, part.indices, part.values, scale, unit_rows, values[entries]
        )

    threads.run(place, range(len(waiting)), threads.count(n_jobs, len(values)))
    return Matrix.sparse(indptr, indices, values, n_columns, n_jobs)
