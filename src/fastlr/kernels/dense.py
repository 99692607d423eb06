"""`core`'s products for dense rows and several lanes, where BLAS is several times faster.

Only fits use them, as only there is BLAS held to the calling thread.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlr.kernels import core

# BLAS first copies its operands, which repays itself from this many lanes and columns.
FEWEST_LANES, FEWEST_COLUMNS = 3, 32
# Cells of the rows, or of their margins, that are multiplied at a time and stay in cache meanwhile.
CELLS, FEWEST_ROWS = 2**17, 256
# Added to what is rounded to float32, whose subnormal numbers are slow.
NOT_SUBNORMAL = 1e-25


def or_core(matrix: Any, lanes: int) -> Any:
    """This module or `core`, whichever is faster."""
    suits = matrix.indptr is None and lanes >= FEWEST_LANES and matrix.n_columns >= FEWEST_COLUMNS
    return sys.modules[__name__] if suits else core


def spans(n_rows: int, width: int) -> Iterator[slice]:
    step = max(CELLS // width, FEWEST_ROWS)
    return (slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step))


def _parts(matrix: Any, lanes: int) -> Iterator[tuple[slice, np.ndarray]]:
    for rows in spans(matrix.n_rows, max(matrix.n_columns, lanes)):
        yield rows, matrix.values[rows].astype(matrix.dtype if matrix.rough else float, copy=False)


def _times(X: np.ndarray, table: np.ndarray) -> np.ndarray:
    return (X @ table[:-1].astype(X.dtype, copy=False)).astype(float, copy=False)


def _add_transposed(X: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    out[-1] += values.sum(axis=0)
    if X.dtype != float:
        values = (values + NOT_SUBNORMAL).astype(X.dtype)
    out[:-1] += X.T @ values


def margins(matrix: Any, coefficients: np.ndarray, offsets: Any, out: np.ndarray) -> None:
    for rows, X in _parts(matrix, out.shape[1]):
        shift = coefficients[-1] if offsets is None else coefficients[-1] + offsets[rows]
        np.add(_times(X, coefficients), shift, out=out[rows])


def add_transposed(matrix: Any, values: np.ndarray, out: np.ndarray) -> None:
    for rows, X in _parts(matrix, out.shape[1]):
        _add_transposed(X, values[rows], out)


def evaluate(
    block: Any,
    C: float,
    coefficients: np.ndarray,
    totals: np.ndarray | None = None,
    gradient: np.ndarray | None = None,
    means: np.ndarray | None = None,
    squares: np.ndarray | None = None,
    *,
    stored: np.ndarray,
) -> None:
    labels = block.without_columns()
    for rows, X in _parts(block.matrix, block.n_lanes):
        part, z = labels[rows], _times(X, coefficients)
        part.offsets = z if part.offsets is None else z + part.offsets
        residuals, curvatures = np.empty(z.shape), None if means is None else np.empty(z.shape)
        by_row: Any = {"stored": stored[rows], "residuals": residuals, "curvatures": curvatures}
        core.evaluate(part, C, coefficients[-1:], totals, **by_row)
        if gradient is not None:
            _add_transposed(X, residuals, gradient)
        if means is not None and curvatures is not None:
            _add_transposed(X, curvatures, means)
        if squares is not None:
            squares[:-1] += (X * X).T @ curvatures


def add_hessian_product(
    block: Any, C: float, stored: np.ndarray, direction: np.ndarray, out: np.ndarray
) -> None:
    moves = direction[:-1].any()  # the gap asks what a move of the intercepts alone does
    for rows, X in _parts(block.matrix, block.n_lanes):
        change = (_times(X, direction) if moves else np.zeros(stored[rows].shape)) + direction[-1]
        core.curve(block, C, rows.start, stored[rows], change)
        _add_transposed(X, change, out)
