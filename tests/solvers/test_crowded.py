import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastlr import LogisticRegression
from fastlr.data import passes
from fastlr.solvers import crowded


@pytest.mark.parametrize("n_labels", [1, 3])
def test_overlapping_columns_reach_the_same_optimum_in_fewer_passes(n_labels, monkeypatch):
    random, n = np.random.default_rng(0), 12_000
    x, levels = random.random(n), random.integers(3000, size=n)
    ramps = (x[:, None] - np.linspace(0, 0.9, 40)).clip(0)
    fields = [
        sp.csr_array((np.ones(n), codes, np.arange(n + 1)))
        for codes in (levels, (8 * x).astype(int))
    ]
    X = sp.hstack([*fields, ramps], format="csr")
    Y = np.sin(9 * x[:, None] + np.arange(n_labels)) + random.logistic(size=(n, n_labels)) > 0
    model = LogisticRegression(
        C=10, penalty_factor=random.uniform(1, 9, X.shape[1]), solver="newton", tol=1e-9, n_jobs=1
    )
    products, product = [], passes.hessian_product
    monkeypatch.setattr(
        passes, "hessian_product", lambda *args: products.append(1) or product(*args)
    )
    expected, plain = model.fit(X, Y.squeeze()).coef_, len(products)

    monkeypatch.setattr(crowded, "FEWEST_ROWS", n)
    monkeypatch.setattr(crowded, "SAMPLE_ROWS", n // 3)
    assert_allclose(model.fit(X, Y.squeeze()).coef_, expected, atol=2e-3)
    assert model.gap_ <= 1e-9 and len(products) - plain < plain / 2
