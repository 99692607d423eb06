"""The logistic model that Gaussian naive Bayes amounts to, in closed form."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastlr.solvers.fit import NEVER

# A column that is constant within each class is given this share of its variance over all.
LEAST_VARIANCE = 1e-9


def gaussian_coefficients(
    X: Any, classes: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    """(columns + 1) × classes, from each class's means and each column's pooled variance."""
    shares = weights / weights.sum()
    priors = np.bincount(classes, shares, n_classes)
    members = csr_array((shares, (classes, np.arange(len(shares)))), (n_classes, len(shares)))
    origin = np.zeros(X.shape[1])
    if isinstance(X, np.ndarray):  # moments about a row keep their digits on columns like 7e7 ± 2
        origin += X[shares.argmax()]
        X = X - origin
        sums = members @ X
    else:
        X = X.astype(np.float64, copy=False)
        sums = (members @ X).toarray()
    squares, mean = shares @ (X * X), sums.sum(axis=0)
    means = np.where(priors[:, None] > 0, sums / np.where(priors > 0, priors, 1)[:, None], mean)
    spread = squares - mean**2
    variance = np.maximum(squares - priors @ means**2, LEAST_VARIANCE * spread)
    slopes = (means - mean) / np.where(spread > 1e-12 * squares, variance, np.inf)
    log_priors = np.log(priors, out=np.full(n_classes, NEVER), where=priors > 0)
    intercepts = log_priors - (slopes * ((means + mean) / 2 + origin)).sum(axis=1)
    coefficients = np.vstack([slopes.T, intercepts])
    return coefficients - coefficients.mean(axis=1, keepdims=True)
