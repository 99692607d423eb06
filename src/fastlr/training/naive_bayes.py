"""What naive Bayes lends a logistic model: scales for text columns, and Gaussian coefficients."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastlr.data.matrix import Matrix
from fastlr.solvers.fit import NEVER

# With a rarer class than this out of two, its ratios are mostly noise.
RAREST_CLASS = 0.1
# A column that is constant within each class is given this share of its variance over all.
LEAST_VARIANCE = 1e-9


def column_factors(counts: Matrix, totals: np.ndarray) -> np.ndarray:
    """`1 + r` for each column, and 0 for one that no row holds. After Wang and Manning (2012).

    `counts` is classes × columns, the weight of each class's rows that hold each column; `totals`
    is each class's weight. With π a class's share of all counts and L = ln(1 + count / (K·π)),
    r is |L₁ − L₀| for two classes, and max L − mean L for more.
    """
    n_classes, everything = np.count_nonzero(totals), counts.values.sum()
    highest, total = np.zeros((2, counts.n_columns), np.float32)
    for start, stop in zip(counts.indptr[:-1], counts.indptr[1:], strict=True):
        columns, values = counts.indices[start:stop], counts.values[start:stop]
        if stop > start:
            ratios = np.log1p(values * (everything / n_classes / values.sum()), dtype=np.float32)
            np.maximum.at(highest, columns, ratios)
            np.add.at(total, columns, ratios)
    held = (highest > 0).astype(np.float32)
    if n_classes < 2 or (n_classes == 2 and totals[totals > 0].min() < RAREST_CLASS * totals.sum()):
        return held
    spread = highest - total / np.float32(n_classes)
    return held + (2 * spread if n_classes == 2 else spread)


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
