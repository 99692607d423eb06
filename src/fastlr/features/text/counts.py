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
    _counts.count_documents(matrix.indptr, matrix.indices, rows, chosen, counts)


def class_counts(
    matrix: Matrix,
    classes: np.ndarray,
    n_classes: int,
    sample_weight: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> Matrix:
    """Classes × columns: the weight of each class's rows that hold each column.

    Rows of class -1 are left out. The result is sparse, so many classes cost no more memory than
    the matrix does.
    """
    order = np.argsort(classes, kind="stable")
    bounds = np.searchsorted(classes[order], np.arange(n_classes + 1))
    lengths = np.diff(matrix.indptr)

    def count(k: int) -> tuple[np.ndarray, np.ndarray]:
        rows = order[bounds[k] : bounds[k + 1]]
        counts = np.zeros(matrix.n_columns)
        count_documents(matrix, rows, sample_weight, counts)
        return _counts.take_counts(counts, min(int(lengths[rows].sum()), len(counts)))

    counted = threads.run(count, range(n_classes), threads.count(n_jobs, len(matrix.indices)))
    columns, counts = zip(*counted, strict=True)
    indptr = np.cumsum([0, *map(len, columns)], dtype=np.int64)
    return Matrix.sparse(indptr, np.concatenate(columns), np.concatenate(counts), matrix.n_columns)


def rescaled(matrix: Matrix, scale: np.ndarray, unit_rows: bool, n_jobs: int | None) -> Matrix:
    """New values for the same entries: each column scaled, then each row if `unit_rows`."""
    given, values = matrix.values, np.empty_like(matrix.values)

    def scale_rows(rows: slice) -> None:
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        _counts.scale_rows(indptr, matrix.indices, given, scale, unit_rows, values)

    n_threads = threads.count(n_jobs, len(values))
    threads.run(scale_rows, threads.spans(matrix.shape[0], 4 * n_threads), n_threads)
    return replace(matrix, values=values)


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


def copy_keys(matrix: Matrix) -> np.ndarray:
    """A number for each row, equal for copies of one text, so that folds can keep them together.

    A text held out while its copy is trained on would make the model look sure and right. Copies
    have equal sums of values and of columns; the first does not depend on the order of the texts.
    """
    indptr, indices, values = matrix.indptr, matrix.indices, matrix.values
    filled = np.flatnonzero(np.diff(indptr))
    keys = -1.0 - np.arange(len(indptr) - 1, dtype=complex)  # empty texts are no copies
    keys.real[filled] = np.add.reduceat(values, indptr[filled])
    keys.imag[filled] = np.add.reduceat(indices, indptr[filled], dtype=np.int32)
    return keys
