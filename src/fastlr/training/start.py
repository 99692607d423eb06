"""Rows that live elsewhere, brought into memory: a sample's fit is the start for all of them."""

from dataclasses import replace

import numpy as np

from fastlr.data.design import Design, Shape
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
