"""Paths whose points are solved on a working set, or interpolated, against fits of their own."""

import numpy as np
import pytest
from optimality import Reference, sample
from scipy import sparse
from scipy.special import expit

from fastlr import LogisticRegression, regularization_path
from fastlr.estimators import path
from fastlr.solvers import homotopy
from fastlr.solvers import path as whole

SHAPES = {"tall": (3000, 60, 1.0), "wide": (120, 1500, 1.0), "sparse": (800, 3000, 0.02)}


def assert_certified(X, y, found, tol, weights=None, offset=None, **options):
    assert found.gaps.max() <= tol
    for step in range(1, len(found.Cs), 7):
        given = {"C": found.Cs[step], **options}
        best = LogisticRegression(tol=1e-10, **given).fit(X, y, weights, offset)
        reference = Reference(X, y, sample_weight=weights, offset=offset, **given)
        least = reference.objective(np.append(best.coef_, best.intercept_)[:, None])
        reached = reference.objective(np.append(found.coef(step), found.intercepts[step])[:, None])
        assert 1 - least / reached <= found.gaps[step] + 1e-12


@pytest.fixture
def no_single_fits(monkeypatch):
    monkeypatch.delattr(path.Walk, "to")


def grid(X, y, count=50, span=30):
    return np.geomspace(0.8, span, count) / abs(X.T @ (y - y.mean())).max()


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(("l1_ratio", "tol"), [(1, 1e-4), (0.5, 1e-3), (1, 1e-6)])
def test_every_gap_holds(shape, l1_ratio, tol, no_single_fits):
    X, y = sample(0, *shape)
    found = regularization_path(X, y, grid(X, y), l1_ratio, tol=tol, n_jobs=2)
    assert_certified(X, y, found, tol, l1_ratio=l1_ratio)
    rates = expit(sparse.csr_matrix(X) @ found.coefs.T.toarray() + found.intercepts).mean(axis=0)
    np.testing.assert_allclose(rates, y.mean(), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weights_offsets_factors_and_repeats_in_any_order(shape, fit_intercept, no_single_fits):
    (X, y), random = sample(1, *shape), np.random.default_rng(1)
    weights, offset = random.integers(4, size=len(y)) * 1.0, random.normal(size=len(y))
    options = {"fit_intercept": fit_intercept, "penalty_factor": random.uniform(0.5, 2, shape[1])}
    Cs = random.choice(grid(X, y)[20:], 30)
    found = regularization_path(X, y, Cs, sample_weight=weights, offset=offset, **options)
    assert_certified(X, y, found, 1e-4, weights, offset, l1_ratio=1, **options)


def test_many_points_are_interpolated_and_the_bits_repeat(monkeypatch):
    (X, y), solved = sample(2, *SHAPES["tall"]), []
    monkeypatch.setattr(
        whole, "correct", lambda *given: solved.append(0) or homotopy.correct(*given)
    )
    first, second = (regularization_path(X, y, grid(X, y, 200), n_jobs=2) for _ in range(2))
    assert 0 < len(solved) / 2 < 100
    np.testing.assert_array_equal(first.coefs.toarray(), second.coefs.toarray())


@pytest.mark.parametrize("fault", ["scales", "large means", "near copies"])
def test_what_float32_cannot_solve_is_fitted_singly(fault):
    (X, y), random = sample(3, *SHAPES["tall"]), np.random.default_rng(3)
    Cs = grid(X, y, 9)
    if fault == "scales":
        X *= 10 ** random.uniform(-3, 9, 60)
    elif fault == "large means":
        X += 300
    else:
        X[:, :30] = 1e6 * X[:, 30:] + X[:, :30]
        X[:, 30:] *= 1e6
    assert_certified(X, y, regularization_path(X, y, Cs), 1e-4, l1_ratio=1)
