import numpy as np
import pytest
from scipy import sparse

from fastlr.data.checks import MOST_COLUMNS, pack

X = np.random.default_rng(0).integers(0, 4, (12, 8)) * 1.0
W = np.random.default_rng(1).normal(size=(9, 3))
FORMATS = ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]


def assert_is_X(given):
    matrix = pack(given)
    np.testing.assert_allclose(matrix.margins(W), X @ W[:-1] + W[-1], atol=1e-13)
    np.testing.assert_allclose(matrix.norms, (X**2).sum(axis=1))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize("form", FORMATS)
def test_every_sparse_format(kind, form):
    assert_is_X(kind(X).asformat(form))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f8", "g", "i1", "u2", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_every_dense_type_and_order(dtype, order):
    assert_is_X(X.astype(dtype, order=order))
    assert_is_X(np.repeat(X, 2, axis=1).astype(dtype, order=order)[:, ::2])


def test_unsorted_repeated_and_read_only_entries_are_summed_and_left_alone():
    halves = sparse.csr_matrix(np.hstack([X[:, ::-1], X[:, ::-1]]) / 2)
    given = sparse.csr_matrix((halves.data, 7 - halves.indices % 8, halves.indptr), X.shape)
    before = [array.copy() for array in (given.data, given.indices, given.indptr)]
    for array in given.data, given.indices, given.indptr:
        array.flags.writeable = False
    assert_is_X(given)
    assert all(map(np.array_equal, before, (given.data, given.indices, given.indptr)))


def test_repeated_booleans_and_small_integers_add_up_as_in_a_product():
    for value in True, np.int8(100):
        given = sparse.csr_matrix((np.full(2, value), [1, 1], [0, 2]), (1, 2))
        assert pack(given).margins(np.array([[0], [1.0], [0]])) == given @ np.array([0, 1.0])


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("index", [-1, 12, 2**31 - 1, 2**32 + 1, -(2**32)])
def test_indices_out_of_range(form, index):
    given = sparse.csr_matrix(X).asformat(form)
    dtype = np.int32 if abs(index) < 2**31 else np.int64
    if form == "coo":
        given.coords = tuple(a.astype(dtype) for a in given.coords)
        given.coords[1][3] = index
    else:
        given.indices, given.indptr = given.indices.astype(dtype), given.indptr.astype(dtype)
        given.indices[3] = index
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        pack(given)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(("place", "value"), [(0, -5), (4, 10**6), (4, 0), (-1, 10**6)])
def test_damaged_row_pointers(form, place, value):
    given = sparse.csr_matrix(X).asformat(form)
    given.indptr[place] = value
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        pack(given)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e150, "1e100")])
def test_unusable_values_are_located(convert, value, cause):
    given = X.copy()
    given[5, 2] = value
    with pytest.raises(ValueError, match=f"{cause}.*row 5"):
        pack(convert(given))


def test_too_many_columns_and_complex_values_are_refused():
    with pytest.raises(ValueError, match="limit"):
        pack(sparse.csr_matrix((2, MOST_COLUMNS + 1)))
    with pytest.raises(ValueError, match="real numbers"):
        pack(X * 1j)
