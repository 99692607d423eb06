import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastlr.data.matrix import Matrix
from fastlr.features.text.counts import class_counts, rescaled


def random_matrix():
    matrix = sparse.random(2000, 900, 0.2, "csr", np.float32, rng=0)
    return Matrix.sparse(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, 1000)


@pytest.mark.parametrize("weighted", [False, True])
def test_class_counts_match_a_dense_product(weighted):
    matrix, rng = random_matrix(), np.random.default_rng(0)
    classes = rng.integers(-1, 4, 2000)  # class 4 has no rows
    weights = rng.integers(0, 3, 2000) / 2 if weighted else None
    members = (classes == np.arange(5)[:, None]) * (weights if weighted else 1.0)
    expected = members @ (matrix.to_scipy().toarray() != 0)
    counts = class_counts(matrix, classes, 5, weights, n_jobs=2)
    assert_allclose(counts.to_scipy().toarray(), expected)
    assert len(counts.values) == np.count_nonzero(expected)


@pytest.mark.parametrize(
    ("field", "value"), [("indices", -1), ("indices", 1000), ("indptr", 10**9)]
)
def test_indices_out_of_range_are_refused(field, value):
    matrix = random_matrix()
    getattr(matrix, field)[5] = value
    with pytest.raises(ValueError, match="out of range"):
        class_counts(matrix, np.zeros(2000, int), 1)
    with pytest.raises(ValueError, match="out of range"):
        rescaled(matrix, np.ones(1000, np.float32), True, None)
