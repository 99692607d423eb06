"""Seeded synthetic data. Labels are drawn from a logistic model with random weights."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.preprocessing import normalize

CLICK_FIELDS = tuple(np.geomspace(4, 500_000, 22).round().astype(int))
PURCHASE_FIELDS = tuple(np.geomspace(8, 600, 36).round().astype(int))
PURCHASE_18_RATES = tuple(np.geomspace(0.14, 0.004, 18))
# The standard deviation of the true logits: 1.5 gives an AUC a little over 0.8.
SIGNAL = 1.5


def _one_hot(fields, rows, rng):
    """A field of `k` values takes value `floor(k**u) - 1` for uniform `u`."""
    codes = (np.array(fields) ** rng.random((rows, len(fields)))).astype(np.int32) - 1
    codes += np.cumsum([0, *fields[:-1]], dtype=np.int32)
    indptr = np.arange(0, codes.size + 1, len(fields))
    return sparse.csr_matrix((np.ones(codes.size), codes.ravel(), indptr), (rows, sum(fields)))


def _intercept(margins, rate):
    return brentq(lambda b: expit(margins + b).mean() - rate, -50, 50)


@cache
def _true_model(fields, rates, seed):
    rng = np.random.default_rng([seed, 0])
    weights = rng.normal(0, SIGNAL / len(fields) ** 0.5, (sum(fields), len(rates)))
    margins = _one_hot(fields, 20_000, rng) @ weights
    return weights, np.array(list(map(_intercept, margins.T, rates)))


def one_hot(fields, rates, rows, seed=0, chunk=0):
    """A one-hot CSR and a 0/1 column of labels per rate.

    `seed` fixes the true model; each `chunk` is an independent sample of rows from it.
    """
    weights, intercepts = _true_model(fields, rates, seed)
    rng = np.random.default_rng([seed, 1, chunk])
    X = _one_hot(fields, rows, rng)
    return X, (rng.random((rows, len(rates))) < expit(X @ weights + intercepts)).astype(np.int8)


def click(rows=2_000_000, seed=0, chunk=0):
    X, Y = one_hot(CLICK_FIELDS, (0.17,), rows, seed, chunk)
    return X, Y.ravel()


def purchase(rows=1_000_000, seed=0, chunk=0):
    X, Y = one_hot(PURCHASE_FIELDS, (0.06,), rows, seed, chunk)
    return X, Y.ravel()


def purchase_18(rows=1_000_000, seed=0, chunk=0):
    return one_hot(PURCHASE_FIELDS, PURCHASE_18_RATES, rows, seed, chunk)


def dense(rows, columns, seed=0):
    """Unit-variance Gaussian columns; neighbours are correlated at 0.5."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((rows, columns + 1))
    X = (noise[:, 1:] + noise[:, :-1]) / 2**0.5
    margins = X @ rng.normal(0, SIGNAL / columns**0.5, columns)
    return X, (rng.random(rows) < expit(margins)).astype(np.int8)


def chained(rows, columns, correlation, seed=0):
    """Gaussian columns, each correlated with the one before, of which 20 matter."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((rows, columns))
    noise[:, 1:] *= (1 - correlation**2) ** 0.5
    X = np.ascontiguousarray(lfilter([1], [1, -correlation], noise))
    margins = X[:, rng.choice(columns, 20, replace=False)] @ rng.normal(0, 1, 20)
    return X, (rng.random(rows) < expit(margins)).astype(np.int8)


def clusters(rows, columns, classes, spread=0.15, seed=0):
    """Unit Gaussians around a centre for each class. Centres lie `spread` from zero a column."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return rng.normal(0, spread, (classes, columns))[y] + rng.standard_normal((rows, columns)), y


def bags(rows, columns, per_row=40, classes=2, tilt=0.0, noise=1.0, seed=0):
    """Rows like tf-idf's: columns with Zipf's frequencies, positive values and unit length.

    `tilt` is taken off the logit of every class but the first; `noise` scales the labels' chance.
    """
    rng = np.random.default_rng(seed)
    indices = (columns ** rng.random(rows * per_row)).astype(np.int32) - 1
    indptr = np.arange(0, len(indices) + 1, per_row)
    X = sparse.csr_matrix((np.log(indices + 2.0), indices, indptr), (rows, columns))
    X.sum_duplicates()
    X = normalize(X)
    logits = X @ rng.normal(0, 2 * SIGNAL, (columns, classes))
    logits -= logits.mean(axis=0) + tilt * (np.arange(classes) > 0)
    return X, np.argmax(logits + noise * rng.gumbel(size=logits.shape), axis=1)
