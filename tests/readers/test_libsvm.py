import gzip
import random
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from fastlr import read
from fastlr.readers import Source


def dense(matrix):
    return matrix.csr.to_scipy().toarray().tolist()


@pytest.mark.parametrize("zero_based", [False, True])
def test_equals_scikit_learn_whole_and_in_batches(tmp_path, small_blocks, zero_based):
    rng = np.random.default_rng(0)
    path = str(tmp_path / "no_extension")
    data = sp.csr_matrix(rng.normal(size=(200, 30)) * (rng.random((200, 30)) < 0.1))
    dump_svmlight_file(data, rng.integers(3, size=200), path, zero_based=zero_based)
    X_peer, y_peer = load_svmlight_file(path)
    X, y = read(path)
    assert X.shape == X_peer.shape and (X_peer != X).nnz == 0
    assert y.tolist() == y_peer.tolist()
    parts = [matrix.csr.to_scipy() for matrix in Source(path).matrices()]
    assert len(parts) > 10 and (sp.vstack(parts) != X_peer).nnz == 0


def test_values_are_rounded_as_python_rounds_them(save):
    rng = random.Random(0)
    texts = ["1.", ".5", "+1E+2", "-0", "1e-400", "4.9e-324", "0." + "0" * 900 + "1e900"]
    texts += ["9007199254740993", "9" * 19, "9" * 20, "1" * 900 + "e-890"]
    for _ in range(10_000):
        value = rng.gauss(0, 1) * 10.0 ** rng.choice([0, 0, rng.randint(-9, 20), 200, -200])
        halfway = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
        texts += [repr(value), f"{value:.6g}", f"{value:.18e}", f"{halfway:.18e}", str(halfway)]
    matrix = read(save("".join(f"1 1:{text}\n" for text in texts), "values"))
    assert matrix.csr.values.tolist() == [float(text) for text in texts]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_bom_comments_qid_and_unsorted_indices(save, pack):
    text = "\ufeff# about 1:2\r\n+1 qid:7 3:0.5\t1:2 # note 9:9\r\n\r\n-1\r\n-1 2:1e0 "
    matrix = read(save(pack(text.encode()), "data"))
    assert dense(matrix) == [[2, 0, 0.5], [0, 0, 0], [0, 1, 0]]
    assert matrix.labels.to_pylist() == ["+1", "-1", "-1"]


@pytest.mark.parametrize(
    "content, y",
    [
        ("1,3 1:1\n 2:1\n2 1:1\n", [[1.0, 3.0], [], [2.0]]),
        ("spam 1:1\nham 2:1\n", ["spam", "ham"]),
        ("1:1 2:1\n1 2:1\n", [np.nan, 1]),
    ],
)
def test_several_worded_or_absent_labels(save, content, y):
    np.testing.assert_equal(list(tuple(read(save(content, "data")))[1]), y)


@pytest.mark.parametrize(
    "train, test, options, row",
    [
        ("1 1:1 3:1", "1 2:5", {}, [0, 5, 0]),
        ("1 1:1 3:1", "1 2:5 9:7", {}, [0, 5, 0]),
        ("1 0:1 2:1", "1 1:5", {}, [0, 5, 0]),
        ("1 1:1 3:1", "1 0:4 3:5", {}, [0, 0, 5]),
        ("1 1:1 3:1", "1 0:4 1:5", {"zero_based": True}, [4, 5, 0]),
        ("1 1:1 3:1", "1 0:4 1:5", {"zero_based": False}, [5, 0, 0]),
    ],
)
def test_a_test_file_aligns_with_the_training_file(save, train, test, options, row):
    trained = read(save(train, "train"))
    model = trained.csr.n_columns, trained.first_index
    source = Source(save(test, "test"), **options)
    assert (
        dense(*source.matrices(*model, whole=True)) == dense(next(source.matrices(*model))) == [row]
    )


def test_a_zero_based_file_for_a_one_based_model(save, small_blocks):
    with pytest.warns(UserWarning, match="zero-based"):
        assert dense(read(save("1 0:4 2:5", "a"), n_columns=3, first_index=1)) == [[4, 0, 5]]
    with pytest.raises(ValueError, match="index 0.*zero_based=True"):
        read(save("1 0:4 1:5", "b"), n_columns=3, first_index=1)
    with pytest.raises(ValueError, match="index 0.*zero_based=True"):
        list(Source(save("1 1:5\n" * 50 + "1 0:4\n", "c")).matrices(3, 1))


@pytest.mark.parametrize(
    "line, message",
    [
        ("1 4000000000:1", "index 4,000,000,000, over the limit"),
        ("1 99999999999999999999999:1", "over the limit"),
        ("1 2:abc", "'2:abc'.*in the line '1 2:abc'"),
        ("1 2:nan", "finite"),
        ("1 2:1e999", "finite"),
        ("1 -2:1", "'-2:1'"),
        ("1 2:", "'2:'"),
        ("1 2:1 2:3", "index 2 twice"),
        ("1 2:1\0", "index:value"),
    ],
)
def test_a_bad_line_is_refused_with_the_cause(save, line, message):
    with pytest.raises(ValueError, match=message):
        read(save(f"1 1:1\n0 2:1\n{line}\n", "data"))
