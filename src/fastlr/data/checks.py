"""The user's array, checked and viewed as a `Matrix`. Nothing unchecked gets past this file."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlr.data.matrix import Matrix
from fastlr.kernels import core
from fastlr.support import threads

# Every column costs a few float64 numbers per class whether or not it is used.
MOST_COLUMNS = 2**28
# Past 1e100 a value's products with weights and other values can overflow.
LARGEST_SQUARED_NORM = 1e200
# Cells copied at a time when reordering a dense array, so that both orders stay in cache.
CELLS_PER_COPY = 2**16


def pack(X: Any, n_jobs: int | None = None) -> Matrix:
    """Check a 2-D array or a SciPy sparse matrix, copying only what must change form.

    A `Matrix` is our own, so only its values are looked at.
    """
    if len(X.shape) != 2:
        raise ValueError(f"X must have two dimensions, rows and columns; its shape is {X.shape}")
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"X has {X.shape[1]:,} columns; the limit is {MOST_COLUMNS:,}")
    if isinstance(X, Matrix):
        ones = X.indptr is not None and X.values is not None and core.all_ones(X.values)
        matrix = replace(X, values=None if ones else X.values, n_jobs=n_jobs)
    elif isinstance(X, np.ndarray):
        matrix = Matrix(len(X), X.shape[1], None, None, _c_ordered(np.asarray(X), n_jobs), n_jobs)
    else:
        X = X if X.format == "csr" else _checked_copy(X).tocsr()
        matrix = sparse_rows(X.indptr, X.indices, X.data, X.shape, n_jobs)
    if matrix.values is not None and not matrix.norms.max(initial=0) < LARGEST_SQUARED_NORM:
        row = int(np.argmin(matrix.norms < LARGEST_SQUARED_NORM))
        cause = "NaN" if np.isnan(matrix.norms[row]) else "infinity or a value above 1e100"
        raise ValueError(f"Input X contains {cause}, first in row {row}")
    return matrix


def _float_type(array: np.ndarray) -> type:
    """float32 where it holds every value of the array's type exactly."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {array.dtype}")
    return np.float32 if np.can_cast(array.dtype, np.float32) else np.float64


def _c_ordered(X: np.ndarray, n_jobs: int | None) -> np.ndarray:
    dtype = _float_type(X)
    if X.dtype == dtype and X.flags.c_contiguous and X.flags.aligned:
        return X
    out: np.ndarray = np.empty(X.shape, dtype)

    def copy(rows: slice) -> None:
        step = max(16, CELLS_PER_COPY // max(1, X.shape[1]))
        for start in range(rows.start, rows.stop, step):
            part = slice(start, min(start + step, rows.stop))
            out[part] = X[part]

    count = threads.count(n_jobs, X.size)
    threads.run(copy, threads.spans(len(X), count), count)
    return out


def sparse_rows(
    indptr: Any, indices: Any, values: Any, shape: tuple[int, int], n_jobs: int | None
) -> Matrix:
    """The arrays of a CSR matrix, checked against each other. Repeated columns are added up."""
    (n_rows, n_columns), indptr = shape, np.require(indptr, np.int64, ["C", "A"])
    if (
        indptr.shape != (n_rows + 1,)
        or indptr[0] != 0
        or (indptr[1:] < indptr[:-1]).any()
        or any(a.ndim != 1 or len(a) < indptr[-1] for a in (indices, values))
    ):
        raise ValueError("X is a damaged sparse matrix: its indptr does not fit its other arrays")
    indices = indices[: indptr[-1]]
    if indices.dtype != np.int32:  # clipped first, so that a wild index stays out of range
        narrow = np.empty(len(indices), np.int32)
        indices = np.clip(indices, -1, n_columns, out=narrow, casting="unsafe")
    values = np.require(values[: indptr[-1]], _float_type(values), ["C", "A"])
    matrix = Matrix.sparse(indptr, np.require(indices, None, ["C", "A"]), values, n_columns, n_jobs)

    def survey(rows: slice) -> tuple[bool, bool, bool]:
        ones = core.all_ones(values[indptr[rows.start] : indptr[rows.stop]])
        return *core.check_columns(matrix[rows], True), ones

    in_range, repeats, ones = zip(*matrix.each(survey), strict=True)
    if not all(in_range):
        raise ValueError(f"X is a damaged sparse matrix: an index is outside 0..{n_columns - 1}")
    if any(repeats):
        X = matrix.to_scipy().copy()
        X.sum_duplicates()
        return sparse_rows(X.indptr, X.indices, X.data, shape, n_jobs)
    if all(ones):
        matrix.values = None
    return matrix


def _checked_copy(X: Any) -> Any:
    """A twin that SciPy has checked in full: its conversions trust the indices they get."""
    try:
        if X.format == "coo":
            return type(X)((X.data, X.coords), shape=X.shape)
        if X.format in ("csc", "bsr"):
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
            X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"X is a damaged sparse matrix: {error}") from error
    return X
