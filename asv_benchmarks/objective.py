"""fastlr's fit of a workload, and the objective by which every side's fit is judged."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

import fastlr


class Fit(NamedTuple):
    coef: np.ndarray | sparse.csr_matrix  # a row per class, label or C
    intercept: np.ndarray
    gap: float | None = None  # peers report none
    seconds: float | None = None  # of a peer that is timed in a process of its own


def fit(work, weights=None, **options):
    X, y, C, l1_ratio, kind = work
    if kind == "path":
        path = fastlr.regularization_path(
            X, y, Cs=C, l1_ratio=l1_ratio, sample_weight=weights, **options
        )
        return Fit(path.coefs, path.intercepts, float(np.max(path.gaps)))
    model = fastlr.LogisticRegression(C=C, l1_ratio=l1_ratio, **options).fit(X, y, weights)
    return Fit(model.coef_, model.intercept_, float(model.gap_))


def objectives(work, model, weights=None):
    """The objective in float64, apart from fastlr's own code: one value per label or C."""
    X, y, C, l1_ratio, kind = work
    coef = model.coef.toarray() if sparse.issparse(model.coef) else np.asarray(model.coef, float)
    weights = np.ones(len(y)) if weights is None else weights
    margins = X @ coef.T + model.intercept
    squares = np.einsum("kj,kj->k", coef, coef)
    penalties = (1 - l1_ratio) / 2 * squares + (l1_ratio and l1_ratio * np.abs(coef).sum(axis=1))
    if kind == "softmax":
        losses = logsumexp(margins, axis=1) - margins[np.arange(len(y)), y]
        return np.array([C * (weights @ losses) + penalties.sum()])
    margins *= 1 - 2 * y.reshape(len(y), -1)
    return C * (weights @ np.logaddexp(0, margins)) + penalties
