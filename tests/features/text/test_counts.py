import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastlr.data.design import MemoryDesign
from fastlr.data.matrix import Matrix
from fastlr.features.text import naive_bayes
from fastlr.features.text.counts import Scaling, count_documents, rescaled
from fastlr.labels.task import Task


def random_matrix():
    matrix = sparse.random(2000, 900, 0.2, "csr", np.float32, rng=0)
    return Matrix.sparse(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, 1000)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("counts_per_pass", [1, 2500, 10**6])
def test_naive_bayes_scales_match_the_dense_formula(weighted, counts_per_pass, monkeypatch):
    monkeypatch.setattr(naive_bayes, "COUNTS_PER_PASS", counts_per_pass)
    matrix, rng, task = random_matrix(), np.random.default_rng(0), Task(np.arange(5), softmax=True)
    classes = rng.integers(0, 4, 2000)  # class 4 has no rows
    weights = rng.integers(0, 3, 2000) / 2 if weighted else None
    members = (classes == np.arange(4)[:, None]) * (weights if weighted else 1.0)
    counts = members @ (matrix.to_scipy().toarray() != 0)
    logs = np.log1p(counts / (4 * counts.sum(axis=1, keepdims=True) / counts.sum()))
    design = MemoryDesign(task.block(classes, matrix, weights), n_jobs=2)
    factors, rarest = naive_bayes.column_factors(design, task)
    assert rarest == pytest.approx(1 + 3 / 4 * logs.max(axis=0)[counts.any(axis=0)].min())
    expected = np.where(counts.any(axis=0), 1 + logs.max(axis=0) - logs.mean(axis=0), rarest)
    assert_allclose(factors, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("field", "value"), [("indices", -1), ("indices", 1000), ("indptr", 10**9)]
)
def test_indices_out_of_range_are_refused(field, value):
    matrix = random_matrix()
    getattr(matrix, field)[5] = value
    with pytest.raises(ValueError, match="out of range"):
        count_documents(matrix, np.arange(2000), None, np.zeros(1000))
    with pytest.raises(ValueError, match="out of range"):
        rescaled(matrix, Scaling(np.ones(1000, np.float32), 1.0, True))
