"""Rows that live elsewhere, brought into memory: a sample's fit is the start for all of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastlr.data.design import Design, Shape
from fastlr.data.matrix import Matrix
from fastlr.solvers.fit import NEVER, Settings

# A sample's fit is only a start. A weaker penalty or a closer fit would learn the sample's noise.
SAMPLE_C, SAMPLE_TOL = 1.0, 1e-3


def bytes_to_fit(shape: Shape) -> int:
    per_entry = 4 if shape.ones else 8 if shape.dense else 12
    return shape.nnz * per_entry + shape.n_rows * (16 + 9 * shape.n_lanes)


def loosened(settings: Settings) -> Settings:
    return replace(settings, C=min(settings.C, SAMPLE_C), tol=max(settings.tol, SAMPLE_TOL))


def as_start(coefficients: np.ndarray, design: Design) -> np.ndarray:
    """A sample's coefficients, with the base rate for each label or class that it missed."""
    positive, negative = design.label_weights
    missed = (abs(coefficients[-1]) == -NEVER) & (positive > 0) & (negative > 0)
    coefficients[-1, missed] = np.log(positive[missed] / negative[missed])
    return coefficients


def stacked(parts: Sequence[Matrix], n_jobs: int | None) -> Matrix:
    """One matrix of these whole ones, in the narrowest form that holds them all."""
    lengths, n_columns = np.concatenate([part.lengths for part in parts]), parts[0].n_columns
    if all(part.indptr is None for part in parts):
        values = np.concatenate([part.values for part in parts if part.values is not None])
        return Matrix(len(lengths), n_columns, None, None, values, n_jobs)
    dtypes = {part.dtype for part in parts if part.values is not None}
    whole = Matrix.allocate(lengths, n_columns, np.result_type(*dtypes) if dtypes else None, n_jobs)
    assert whole.indices is not None
    start = 0
    for part in parts:
        entries, start = slice(start, start + part.nnz), start + part.nnz
        dense = part.indices is None
        whole.indices[entries] = np.arange(part.nnz) % n_columns if dense else part.indices
        if whole.values is not None:
            whole.values[entries] = 1 if part.values is None else part.values.ravel()
    return whole
