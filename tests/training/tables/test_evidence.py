import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastlr.data.block import labelled
from fastlr.data.checks import pack
from fastlr.features.table import _table
from fastlr.training.tables import evidence

RANDOM = np.random.default_rng(0)


def test_probes_find_the_trace_of_the_dense_inverse(monkeypatch):
    monkeypatch.setattr(evidence, "RESIDUAL", 1e-9)
    monkeypatch.setattr(evidence, "MOST_STEPS", 50)
    X = RANDOM.normal(1, 1, size=(60, 4)) @ RANDOM.normal(size=(4, 4))
    variances, coefficients = np.array([0.01, 0.1, 1, 5]), RANDOM.normal(size=(5, 1)) / 3
    curvature = evidence.Curvature(labelled(pack(X), X[:, 0] > 0), coefficients, variances)
    signs = np.kron([[1.0, 1], [1, -1]], [[1, 1], [1, -1]])  # orthogonal, so the trace is exact

    chances = expit(X @ coefficients[:-1, 0] + coefficients[-1])
    h = chances * (1 - chances)
    Z = (X - np.average(X, axis=0, weights=h)) * variances**0.5
    expected = 1 - np.diag(np.linalg.inv(Z.T @ (h[:, None] * Z) + np.eye(4)))
    assert_allclose(curvature.parameters(signs, np.zeros((4, 4))), expected, atol=1e-7)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_pairs_evidence_is_that_of_its_cells(sparse):
    left, right = RANDOM.integers(30, size=(2, 2000), dtype=np.int32)
    rows = np.c_[np.ones(2000), RANDOM.normal(size=2000), RANDOM.random(2000)]
    count, G, H = (np.bincount(left * 30 + right, column) for column in rows.T)
    G, H = G[count >= 2], H[count >= 2]
    expected = [0.5 * (G**2 * t / (1 + t * H) - np.log1p(t * H)).sum() for t in (0.01, 30)]
    sums = _table.cell_sums(left, 30, right, 30, rows, sparse)
    assert_allclose(_table.cell_evidence(sums, np.array([0.01, 30]), 2), expected)
    with pytest.raises(ValueError):
        _table.cell_sums(left, 29, right, 30, rows, sparse)
