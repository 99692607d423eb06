"""A model's logits for a stream of rows, in pieces of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlr.predictor import Predictor
from fastlr.readers.rows import Rows, take

# Rows × classes in one piece. More would spread each class's overhead thinner, but leave the cache.
PIECE_CELLS = 1 << 20


def pieces(predictor: Predictor, rows: Rows, n_jobs: int | None) -> Iterator[tuple[slice, Any]]:
    """Consecutive rows of a batch, and their logits. An empty batch is one empty piece."""
    n_rows = int(rows.present.sum())
    size = max(1, PIECE_CELLS // len(predictor.classes))
    if not n_rows:
        yield slice(0, 0), np.empty((0, predictor.coefficients.shape[1]))
    for start in range(0, n_rows, size):
        part = slice(start, min(start + size, n_rows))
        data = take(rows.data, part) if size < n_rows else rows.data
        yield part, predictor.logits(data, n_jobs=n_jobs)


def one_row(predictor: Predictor, rows: Rows, row: int) -> Any:
    """A copy of one row, in the form that `explain` takes."""
    data = take(rows.data, np.array([row]))
    return data.to_pylist()[0] or "" if predictor.input == "text" else data
