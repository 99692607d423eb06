import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_models import FOLDER
from scipy import sparse, special

import fastlr
from fastlr.features.identity import Identity
from fastlr.predictor import Predictor

KINDS = "binary", "softmax", "ovr", "labels", "lists"
X = np.random.default_rng(0).normal(size=(30, 4))


def predictor(kind, n_classes=3, **fields):
    n_classes = 2 if kind == "binary" else n_classes
    coefficients = np.random.default_rng(1).normal(size=(5, n_classes - (kind == "binary")))
    classes = np.array([f"c{k}" for k in range(n_classes)])
    return Predictor.from_parts(coefficients=coefficients, classes=classes, kind=kind, **fields)


def reference(logits, kind):
    if kind == "softmax":
        return special.softmax(logits, axis=1)
    chances = special.expit(np.hstack([-logits, logits]) if kind == "binary" else logits)
    return chances / chances.sum(axis=1, keepdims=True) if kind == "ovr" else chances


@pytest.mark.parametrize("kind", KINDS)
def test_probabilities_follow_the_definition(kind):
    model, offset = predictor(kind, logit_scale=1.5), np.linspace(-1, 1, 30)
    logits = model.logits(X, offset)
    assert_allclose(
        logits, 1.5 * (X @ model.coefficients[:-1] + model.coefficients[-1]) + offset[:, None]
    )
    assert_allclose(model.probabilities(logits), reference(logits, kind), rtol=1e-12)
    assert_allclose(
        model.task.log_probabilities(logits), np.log(reference(logits, kind)), atol=1e-12
    )


@pytest.mark.parametrize("kind", KINDS)
def test_margins_of_800(kind):
    model = predictor(kind)
    logits = np.array([[800.0, -800, 0], [-800, -801, -802], [800, 801, 802]])
    logits = np.ascontiguousarray(logits[:, : model.coefficients.shape[1]])
    chances, logs = model.probabilities(logits), model.task.log_probabilities(logits)
    assert np.isfinite(logs).all() and logs.min() <= -800
    assert ((chances >= 0) & (chances <= 1)).all()
    assert_allclose(np.exp(logs), chances, atol=1e-12)
    if model.task.exclusive:
        assert_allclose(chances.sum(axis=1), 1)


def test_thresholds_govern_the_labels():
    logits = special.logit([[0.2, 0.5, 0.9], [0.4, 0.1, 0.7]])
    model = predictor("lists")
    assert model.labels(logits) == [["c2"], ["c2"]]
    assert model.with_threshold([0.3, 0.5, 0.8]).labels(logits) == [["c2"], ["c0"]]
    assert predictor("labels", threshold=0.15).labels(logits).tolist() == [[1, 1, 1], [1, 0, 1]]
    assert predictor("binary", threshold=0.3).labels(logits[:, :1].copy()).tolist() == ["c0", "c1"]


@pytest.mark.parametrize(
    "kind, threshold",
    [("binary", 1.5), ("binary", "f1"), ("labels", [0.1, 0.2]), ("softmax", [0.5] * 3)],
)
def test_a_threshold_that_does_not_fit_is_refused(kind, threshold):
    with pytest.raises(ValueError, match="threshold"):
        predictor(kind).with_threshold(threshold)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 3, 99])
def test_top_ranks_by_probability(kind, k):
    model = predictor(kind, n_classes=40)
    logits = model.logits(X)
    chances = reference(logits, kind)
    numbers, best = model.top(logits, k)
    assert_array_equal(numbers, np.argsort(-chances, axis=1)[:, :k])
    assert_allclose(best, -np.sort(-chances, axis=1)[:, :k])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_one_sparse_row_gives_what_it_does_among_many(dtype):
    model, rows = predictor("softmax"), sparse.csr_matrix((3 * X).astype(dtype))
    singly = np.vstack([model.logits(row) for row in rows])
    assert_array_equal(singly, model.logits(rows))


@pytest.mark.parametrize(
    "array, value, message",
    [
        ("indices", 4, "damaged"),
        ("indices", -1, "damaged"),
        ("indptr", 9, "damaged"),
        ("data", np.nan, "NaN"),
    ],
)
def test_one_damaged_row_is_refused(array, value, message):
    row = sparse.csr_matrix(X[:1])
    getattr(row, array)[1] = value
    with pytest.raises(ValueError, match=message):
        predictor("binary").logits(row)


def test_fields_survive_a_file(tmp_path):
    fields = {
        "threshold": 0.25,
        "first_index": 1,
        "label_columns": ["y"],
        "featurizer": Identity(4, list("abcd")),
        "reading": {"header": False},
    }
    model = predictor("binary", **fields)
    model.save(tmp_path / "model")
    back = Predictor.load(tmp_path / "model")
    assert {name: getattr(back, name) for name in fields} == fields
    assert back.logits(X).tobytes() == model.logits(X).tobytes()


def test_prediction_from_a_file_does_without_the_slow_imports():
    script = (
        "import sys; from fastlr.predictor import Predictor, explanations as e;"
        "p = Predictor.load(sys.argv[1]); p.labels(p.logits(['good'])); e.explain(p, 'good');"
        "print([name for name in ('sklearn', 'scipy', 'pandas', 'joblib') if name in sys.modules])"
    )
    command = [sys.executable, "-c", script, FOLDER / "1" / "text.fastlr"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


def test_many_threads_predict_from_one_model():
    model = Predictor.load(FOLDER / "1" / "text.fastlr")
    batches = [[f"good tea {i} 很好 " * (1 + i % 50), "not good"] for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(model.logits, batches)), list(map(model.logits, batches)))


def test_predict_takes_a_matrix_as_lists_dicts_or_a_frame_in_any_order():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    model = fastlr.LogisticRegression().fit(frame, np.where(frame.a > 0, "yes", "no"))
    for data in (frame[["b", "a"]], frame.to_dict("records"), frame.to_numpy().tolist()):
        assert (model.predictor_.predict(data) == model.predict(frame)).all()
        assert (model.predictor_.predict_proba(data) == model.predict_proba(frame)).all()
